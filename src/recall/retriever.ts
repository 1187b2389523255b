import type { Caches, OwnedCache } from "../caches.js";
import { scaled, shares } from "../heap.js";
import type { Conversation } from "../history/conversation.js";
import type { History } from "../history/message.js";
import { limited, paced } from "../pace.js";
import { fused } from "./meaning/fusion.js";
import type { Meaning } from "./meaning/meaning.js";
import { PassageIndex } from "./passage-index.js";
import type { Passage } from "./passages.js";
import { bestOf, inContext, wordScores } from "./ranking.js";

const INDEX_BYTES = 64 * 1024 * 1024;
/** An index is not weighed while it is built, and building many at once is no quicker. */
const inTurn = limited(shares.buildsAtOnce);

export interface Hit extends Passage {
  score: number;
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

  /** The best passages of the messages before `before`, best first. A `past` question is one of an earlier turn. */
  async search(
    conversation: Conversation,
    history: History,
    query: string,
    { before, most, past }: { before: number; most: number; past?: boolean },
  ): Promise<Hit[]> {
    const index = await this.indexOf(conversation, history, before);
    const words = wordScores(index, before, query);
    const closeness = await this.meaning?.closeness({ conversation, history, index, before }, query, past);
    const scores = inContext(index, before, closeness ? fused(words, closeness) : words);
    return bestOf(scores, most).flatMap((n) => {
      const passage = index.passages[n];
      if (!passage) return [];
      // A later message may have given away a credential that this one holds without a sign.
      const text = passage.role === "user" ? passage.text : index.credentials.mask(passage.text);
      return { ...passage, text, score: scores[n] ?? 0 };
    });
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
