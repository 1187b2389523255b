import { Credentials } from "../history/credentials.js";
import type { History, Message } from "../history/message.js";
import { termsOf } from "../history/terms.js";
import { detached, isQuestion, sentencesOf } from "../history/text.js";
import { type Passage, passagesOf } from "./passages.js";

/** What the messages up to and with one of them add up to. */
export interface Totals {
  hash: string;
  passages: number;
  terms: number;
  /** Characters of the person's, and of the assistant's. */
  said: number;
  answered: number;
}

/** Once half of the room is taken, a long message gets this many, so that it leaves some to those that follow. */
const OPENING_PASSAGES = 20;
/** BM25's two constants. A term counts once in a passage. */
export const [K1, B] = [1.2, 0.75];
const NOTHING: Totals = { hash: "", passages: 0, terms: 0, said: 0, answered: 0 };

/** Which passages hold each term. It grows with its conversation, so each message is read once. */
export class PassageIndex {
  readonly passages: Passage[] = [];
  /** Each passage's message and role again. A search reads them for all passages, which is far quicker from a list. */
  readonly places: number[] = [];
  readonly roles: Passage["role"][] = [];
  /** How many terms each passage has, and how much of it is questions. */
  readonly lengths: number[] = [];
  readonly asking: number[] = [];
  readonly credentials = new Credentials();
  readonly #holders = new Map<string, number[]>();
  readonly #totals: Totals[] = [];
  #bytes = 1;

  /** What comes once it has taken `mostBytes` is not searched. */
  constructor(private readonly mostBytes = Number.POSITIVE_INFINITY) {}

  /** In messages. */
  get length(): number {
    return this.#totals.length;
  }

  get bytes(): number {
    return this.#bytes + this.credentials.bytes;
  }

  totals(before: number): Totals {
    return this.#totals[Math.min(before, this.length) - 1] ?? NOTHING;
  }

  /** Whether what it holds of the messages up to `before` comes from this history. */
  serves(history: History, before: number): boolean {
    const shared = Math.min(before, this.length);
    return shared === 0 || this.totals(shared).hash === history[shared - 1]?.hash;
  }

  /** The passages that hold the term, in order. */
  holders(term: string): readonly number[] {
    return this.#holders.get(term) ?? [];
  }

  /** Adds the messages, and yields after each small step. */
  *adding(messages: readonly Message[]): Generator<void> {
    for (const message of messages) {
      const totals = { ...this.totals(this.length), hash: message.hash };
      const first = totals.passages;
      for (const batch of passagesOf(message, this.length, this.credentials)) {
        for (const passage of batch) {
          const share = totals.passages - first < OPENING_PASSAGES ? 1 : 0.5;
          if (this.bytes < this.mostBytes * share) this.#add(passage, totals);
        }
        yield;
      }
      this.#totals.push(totals);
      this.#bytes += 80;
    }
  }

  #add(passage: Passage, totals: Totals): void {
    const [terms, n] = [termsOf(passage.text), this.passages.length];
    for (const term of terms) {
      const holders = this.#holders.get(term);
      if (holders) holders.push(n);
      else {
        this.#holders.set(detached(term), [n]);
        this.#bytes += 120;
      }
    }
    this.passages.push(passage);
    this.places.push(passage.at);
    this.roles.push(passage.role);
    this.lengths.push(terms.size);
    this.asking.push(shareAsking(passage.text));
    this.#bytes += 100 + Buffer.byteLength(passage.text) + terms.size * 10;
    totals.passages++;
    totals.terms += terms.size;
    if (passage.role === "user") totals.said += passage.text.length;
    if (passage.role === "assistant") totals.answered += passage.text.length;
  }
}

function shareAsking(text: string): number {
  return sentencesOf(text).filter(isQuestion).join(" ").length / text.length;
}

/** How many of the ascending numbers are below `end`. */
export function countBelow(numbers: readonly number[], end: number): number {
  let [low, high] = [0, numbers.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((numbers[middle] ?? end) < end) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** An index as if it ended `before` a message, so that a search gives the same however far the index has grown. */
export class Prefix {
  /** In passages. */
  readonly size: number;
  /** How many characters the assistant wrote for each of the person's. */
  readonly answeredPerSaid: number;
  /** What BM25 divides a term's weight by, for each passage. */
  readonly damping: Float64Array;

  constructor(
    readonly index: PassageIndex,
    readonly before: number,
  ) {
    const { passages, terms, said, answered } = index.totals(before);
    this.size = passages;
    this.answeredPerSaid = answered / Math.max(1, said);
    this.damping = new Float64Array(passages);
    for (let n = 0; n < passages; n++)
      this.damping[n] = 1 + K1 * (1 - B + B * ((index.lengths[n] ?? 0) / (terms / passages)));
  }

  passage(n: number): Passage {
    const passage = this.index.passages[n];
    if (!passage) throw new RangeError(`There is no passage ${n}.`);
    return passage;
  }

  asking(n: number): number {
    return this.index.asking[n] ?? 0;
  }

  /** How many passages hold the term. */
  holding(term: string): number {
    return countBelow(this.index.holders(term), this.size);
  }

  /** A term's inverse document frequency, and none for one that no passage holds. */
  rarity(term: string): number {
    const holders = this.holding(term);
    return holders > 0 ? this.rarityOf(holders) : 0;
  }

  rarityOf(holders: number): number {
    return Math.log(1 + Math.max(0.5, this.size - holders + 0.5) / (holders + 0.5));
  }
}
