import { Credentials, credentialsIn } from "../history/credentials.js";
import { hasPrefix } from "../history/identity.js";
import type { History, Message } from "../history/message.js";
import { bySpeaker, isFromPerson, withSpans, wordsOf } from "../history/origins.js";
import { termsOf } from "../history/terms.js";
import { detached, headAndEnd, sentencesOf, sliceText } from "../history/text.js";

/** How much of a message is searched, and of a question. */
const INDEXED_CHARS = 20_000;
const QUESTION_CHARS = 1000;
const QUOTE_CHARS = 320;
const MOST_QUOTES = 5;

export interface Quote {
  index: number;
  role: Message["role"];
  text: string;
}

/** A message's text by speaker. A frame is left out, unless it was only guessed to be one. */
function searchedIn(message: Message): Pick<Message, "role" | "text">[] {
  const framed = message.spans?.some(({ apart }) => apart);
  const said = bySpeaker(
    framed ? withSpans(message, (text, { apart, doubt }) => (apart && !doubt ? "" : text)) : message,
  );
  const calls = message.calls.map((call) => call.arguments);
  const parts = calls.length > 0 ? [{ role: message.role, text: [message.text, ...calls].join("\n") }] : said;
  let left = INDEXED_CHARS;
  return parts.map(({ role, text }) => {
    const searched = sliceText(text, 0, left);
    left -= searched.length;
    return { role, text: searched };
  });
}

/** Which messages hold each term. It grows with its conversation, so each message is read once. */
export class RecallIndex {
  readonly #postings = new Map<string, number[]>();
  readonly #lengths: number[] = [];
  readonly #credentials = new Credentials();
  #hash = "";
  #entries = 0;

  /** Messages that come once it has taken `mostBytes` are not searched. */
  constructor(private readonly mostBytes = Number.POSITIVE_INFINITY) {}

  get length(): number {
    return this.#lengths.length;
  }

  get bytes(): number {
    return 1 + this.#entries * 10 + this.#postings.size * 120 + this.#credentials.bytes;
  }

  /** Whether all that it holds comes from this history. */
  covers(history: History): boolean {
    return this.length === 0 || hasPrefix(history, this.length, this.#hash);
  }

  add(message: Message): void {
    this.#credentials.learn(credentialsIn(message));
    const terms = termsOf((this.bytes < this.mostBytes ? searchedIn(message) : []).map(({ text }) => text).join("\n"));
    for (const term of terms) {
      const postings = this.#postings.get(term);
      if (postings) postings.push(this.length);
      else this.#postings.set(detached(term), [this.length]);
    }
    this.#lengths.push(terms.size);
    this.#entries += terms.size;
    this.#hash = message.hash;
  }

  /** Passages before `cut` that share rare terms with the question, best first. */
  search(history: History, cut: number, question: string): Quote[] {
    const { weights, needed } = this.#weigh(question);
    const scores = new Map<number, number>();
    for (const [term, weight] of weights) {
      for (const index of this.#postings.get(term) ?? [])
        if (index < cut) scores.set(index, (scores.get(index) ?? 0) + weight);
    }
    // A long message matches by chance more often, and the user's own words are the likeliest source.
    const rank = (index: number, score: number) =>
      (score * (history[index] && isFromPerson(history[index]) ? 1.3 : 1)) / Math.log(50 + (this.#lengths[index] ?? 0));
    return [...scores]
      .filter(([, score]) => score >= needed)
      .map(([index, score]) => ({ index, rank: rank(index, score) }))
      .sort((a, b) => b.rank - a.rank || b.index - a.index)
      .slice(0, MOST_QUOTES + 2)
      .flatMap(({ index }) => {
        const message = history[index];
        if (!message || wordsOf(message) === question) return [];
        const [best] = searchedIn(this.#credentials.quotable(message))
          .map(({ role, text }) => ({ role, ...bestPassage(text, weights) }))
          .sort((a, b) => b.score - a.score);
        return best && best.score >= needed ? [{ index, role: best.role, text: best.text }] : [];
      })
      .slice(0, MOST_QUOTES);
  }

  /** A match needs the weight of one rare term, and a fair part of the question's. */
  #weigh(question: string): { weights: Map<string, number>; needed: number } {
    const ends = headAndEnd(question, QUESTION_CHARS);
    const rarity = (holders: number) => Math.log(1 + this.length / holders);
    const common = Math.min(200, Math.max(6, this.length * 0.1));
    const weights = new Map<string, number>();
    let total = 0;
    for (const term of termsOf(ends)) {
      const holders = this.#postings.get(term)?.length ?? 0;
      if (holders > common) continue;
      total += rarity(Math.max(1, holders));
      if (holders > 0) weights.set(term, rarity(holders));
    }
    return { weights, needed: Math.max(rarity(Math.max(4, common / 4)), total * 0.15) };
  }
}

/** The run of sentences, no longer than a quote, that holds the most weight. */
function bestPassage(text: string, weights: ReadonlyMap<string, number>): { text: string; score: number } {
  const pieces = (text.length <= QUOTE_CHARS ? [text] : sentencesOf(text)).flatMap((sentence) =>
    Array.from({ length: Math.ceil(sentence.length / QUOTE_CHARS) }, (_, at) =>
      sliceText(sentence, at * QUOTE_CHARS, (at + 1) * QUOTE_CHARS),
    ),
  );
  const hits = pieces.map((piece) => [...termsOf(piece)].filter((term) => weights.has(term)));
  let best = { text: "", score: 0 };
  for (const [start, first] of hits.entries()) {
    if (first.length === 0) continue;
    let [end, length] = [start + 1, pieces[start]?.length ?? 0];
    while (end < pieces.length && length + (pieces[end]?.length ?? 0) <= QUOTE_CHARS)
      length += pieces[end++]?.length ?? 0;
    const score = [...new Set(hits.slice(start, end).flat())].reduce((sum, term) => sum + (weights.get(term) ?? 0), 0);
    if (score > best.score) best = { text: pieces.slice(start, end).join(" "), score };
  }
  return best;
}
