import type { Caches, OwnedCache } from "../caches.js";
import { scaled, shares } from "../heap.js";
import type { Conversation } from "../history/conversation.js";
import type { History } from "../history/message.js";
import { limited, paced } from "../pace.js";
import { fused } from "./meaning/fusion.js";
import type { Meaning } from "./meaning/meaning.js";
import { PassageIndex, Prefix } from "./passage-index.js";
import type { Passage } from "./passages.js";
import { bestOf, ranked, weighedTerms, wordScores } from "./ranking.js";
import { withSequels } from "./sequels.js";

const INDEX_BYTES = 64 * 1024 * 1024;
/** An index is not weighed while it is built, and building many at once is no quicker. */
const inTurn = limited(shares.buildsAtOnce);

export interface Hit extends Passage {
  /** Its place among all passages. */
  n: number;
}

export interface Match {
  prefix: Prefix;
  query: string;
  /** Each passage's likeness in meaning to the query, where a model has told it. */
  closeness: Float32Array | undefined;
}

/** A passage that scores less than this much of the best one is noise. */
const LEAST_SHARE = 0.05;

/** The `most` best passages, best first. The `plain` ones that match best by themselves lead, whoever said them. */
export function hitsOf({ prefix, query, closeness }: Match, most: number, plain = 2): Hit[] {
  const asked = weighedTerms(query);
  const words = wordScores(prefix, asked.keys(), (term) => asked.get(term) ?? 0);
  const own = closeness ? fused(words, closeness) : words;
  const scores = ranked(prefix, asked, own);
  const best = bestOf(scores, most);
  const least = (scores[best[0] ?? 0] ?? 0) * LEAST_SHARE;
  const good = best.filter((n) => (scores[n] ?? 0) >= least);
  const leading = bestOf(
    own.map((score, n) => score * (1 - prefix.asking(n) / 2)),
    plain,
  );
  return withSequels(prefix, [...new Set([...leading, ...good])])
    .slice(0, most)
    .map((n) => {
      const { at, role, text } = prefix.passage(n);
      // A later message may have given away a credential that this one holds without a sign.
      return { n, at, role, text: role === "user" ? text : prefix.index.credentials.mask(text) };
    });
}

/** Finds the passages of a history that bear on a question, for quotes and for the tools that a model calls. */
export class Retriever {
  readonly #indexes: OwnedCache<{ index: PassageIndex; ready: Promise<void> }>;

  constructor(
    caches: Caches,
    private readonly meaning?: Meaning,
  ) {
    this.#indexes = caches.create({
      maxSize: INDEX_BYTES,
      sizeCalculation: ({ index }) => Math.min(index.bytes, scaled(INDEX_BYTES)),
    });
  }

  /** The best passages of the messages before `before`, best first. */
  async search(
    conversation: Conversation,
    history: History,
    query: string,
    { before, most }: { before: number; most: number },
  ): Promise<Hit[]> {
    return hitsOf(await this.match(conversation, history, query, { before }), most, Math.ceil(most / 2));
  }

  /** The first, cheap half of a search. A `past` question is one of an earlier turn. */
  async match(
    conversation: Conversation,
    history: History,
    query: string,
    { before, past }: { before: number; past?: boolean },
  ): Promise<Match> {
    const index = await this.indexOf(conversation, history, before);
    const closeness = await this.meaning?.closeness({ conversation, history, index, before }, query, past);
    return { prefix: new Prefix(index, before), query, closeness };
  }

  /** Starts on the vectors of the messages before `before`, where there is a model for them. */
  prepare(conversation: Conversation, history: History, before: number): void {
    const indexing = () => this.indexOf(conversation, history, before);
    void this.meaning?.prepare(conversation, async () => ({ conversation, history, before, index: await indexing() }));
  }

  async indexOf(conversation: Conversation, history: History, before: number): Promise<PassageIndex> {
    const cacheKey = conversation.key;
    let known = this.#indexes.get(cacheKey);
    while (known) {
      await known.ready;
      if (known === this.#indexes.get(cacheKey)) break;
      known = this.#indexes.get(cacheKey);
    }
    const index = known?.index.serves(history, before) ? known.index : new PassageIndex(scaled(INDEX_BYTES));
    if (index.length >= before) return index;
    const ready = inTurn(() => paced(index.adding(history.slice(index.length, before)), () => {}));
    // Cached now for other requests to wait on, and again afterwards so that its new size counts.
    this.#indexes.set(cacheKey, { index, ready }, conversation);
    await ready;
    if (this.#indexes.get(cacheKey)?.index === index) this.#indexes.set(cacheKey, { index, ready }, conversation);
    return index;
  }
}
