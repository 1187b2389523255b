import { MB, scaled } from "../../heap.js";
import type { Conversation } from "../../history/conversation.js";
import { limited, pacer } from "../../pace.js";
import { batches } from "../../store/batches.js";
import type { Store } from "../../store/store.js";
import type { SizedEntry, Words } from "../../store/words.js";
import type { WithStore } from "../eraser.js";
import { type Match, matchIn } from "./matches.js";
import { Query } from "./query.js";
import { isTooLarge, opened, portions } from "./reading.js";
import { type Owners, termsOfMessage, termsOfOwners, termsOfQuery } from "./terms.js";

/** What one search goes through at most: messages that are not indexed yet, candidates, and those of them that it reads. */
const MOST_PENDING = 5000;
const MOST_CANDIDATES = 100_000;
const MOST_READ = 20_000;
const mostBytes = () => Math.max(8 * MB, scaled(64 * MB));
const PORTION_MESSAGES = 100;
const PORTION_BYTES = 256 * 1024;
const SEARCHES_AT_ONCE = 2;

export type SearchRequest = Owners & { query: string; limit: number; offset: number };

export interface SearchResult {
  /** Each conversation once, with its newest match, and the newest of those first. */
  found: { conversation: Conversation; match: Match }[];
  more: boolean;
  /** A bound, or messages that wait to be indexed, may have hidden matches. */
  incomplete: boolean;
}

/** Searches across conversations. It only reads, so it works on a store that is locked or full. */
export class Finder {
  readonly #inTurn = limited(SEARCHES_AT_ONCE);

  constructor(private readonly run: WithStore) {}

  search(request: SearchRequest): Promise<SearchResult> {
    return this.#inTurn(() => this.run((store) => new Search(store, request).result()));
  }
}

/** One search. The index only gives candidates: their stored tenant and text decide. */
class Search {
  readonly #query: Query;
  readonly #terms: number[];
  readonly #pace = pacer();
  /** The keys of the conversations that match, also of those before the page. */
  readonly #matched = new Set<string>();
  readonly #page: { key: string; match: Match }[] = [];
  #incomplete = false;

  constructor(
    private readonly store: Store,
    private readonly request: SearchRequest,
  ) {
    this.#query = new Query(request.query);
    this.#terms = termsOfQuery(this.#query.parts.join(" "));
  }

  get #more(): boolean {
    return this.#matched.size > this.request.offset + this.request.limit;
  }

  async result(): Promise<SearchResult> {
    const { words, conversations } = this.store;
    if (this.#terms.length > 0) {
      // In this order, a message that is indexed meanwhile is not missed.
      await this.#check(this.#pending(words), (text) => hasTerms(text, this.#terms));
      if (!this.#more) await this.#check(this.#candidates(words), () => true);
    }
    const found: SearchResult["found"] = [];
    for (const { key, match } of this.#page) {
      const conversation = await conversations.byKey(key);
      if (conversation) found.push({ conversation, match });
    }
    return { found, more: this.#more, incomplete: this.#incomplete };
  }

  async *#pending(words: Words): AsyncGenerator<SizedEntry[]> {
    const entries = await words.pending("newest", MOST_PENDING);
    this.#incomplete ||= entries.length === MOST_PENDING;
    yield entries;
  }

  /** Few at first, since a common word soon fills the page. Then many, since PostgreSQL may sort them all each time. */
  async *#candidates(words: Words): AsyncGenerator<SizedEntry[]> {
    const terms = [...this.#terms, ...termsOfOwners(this.request)];
    let below = Number.MAX_SAFE_INTEGER;
    for (let seen = 0, most = 400; seen < MOST_CANDIDATES; seen += most, most = 10_000) {
      const ids = await words.holding(terms, below, most);
      for (const batch of batches(ids)) yield await words.entries(batch);
      if (ids.length < most) return;
      below = ids.at(-1) ?? 0;
    }
    this.#incomplete = true;
  }

  /** Reads these until the page is full or a bound is reached. */
  async #check(lists: AsyncIterable<SizedEntry[]>, accepts: (text: string) => boolean): Promise<void> {
    let [messages, bytes] = [0, 0];
    for await (const list of lists) {
      await this.#pace();
      const own = list.filter(({ tenant }) => belongsTo(this.request, tenant));
      for (const portion of portions(own, PORTION_MESSAGES, PORTION_BYTES)) {
        const unread = portion.filter((entry) => !this.#matched.has(entry.conversation) && !isTooLarge(entry));
        if (unread.length > 0 && (messages >= MOST_READ || bytes >= mostBytes())) {
          this.#incomplete = true;
          return;
        }
        messages += unread.length;
        for (const entry of unread) bytes += entry.bytes;
        await this.#read(unread, accepts);
        if (this.#more) return;
      }
    }
  }

  async #read(entries: SizedEntry[], accepts: (text: string) => boolean): Promise<void> {
    for (const stored of await this.store.words.read(entries)) {
      await this.#pace();
      const read = this.#matched.has(stored.conversation) ? undefined : opened(stored);
      if (!read || !this.#query.isIn(read.text) || !accepts(read.text)) continue;
      this.#matched.add(stored.conversation);
      if (this.#more) return;
      const match = this.#matched.size > this.request.offset && matchIn(read.message, read.text, this.#query);
      if (match) this.#page.push({ key: stored.conversation, match });
    }
  }
}

/** Whether the index would find it, so that results do not change once it is in there. */
function hasTerms(text: string, terms: readonly number[]): boolean {
  const held = termsOfMessage(text, "");
  return terms.every((term) => held.has(term));
}

function belongsTo({ tenant, account }: Owners, owner: string): boolean {
  return (tenant === undefined || owner === tenant) && (!account || `${owner}/`.startsWith(`${account}/`));
}
