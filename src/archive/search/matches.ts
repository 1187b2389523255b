import { sliceText } from "../../history/text.js";
import type { TranscriptMessage } from "../../history/transcript.js";
import { Query, type Range } from "./query.js";
import { insideWord, normalised, searchedText } from "./text.js";

const CONTEXT_CHARS = 80;
/** How much of that is given up for an excerpt to end at white space. */
const SLACK_CHARS = 30;

export interface Match {
  message: TranscriptMessage;
  /** The words around the best hit. */
  before: string;
  hit: string;
  after: string;
  /** What to highlight in `before + hit + after`. */
  marks: Range[];
}

/** The messages that hold every word and quoted phrase of the query, in any case. */
export function searchMessages(messages: readonly TranscriptMessage[], query: string): Match[] {
  const parsed = new Query(query);
  return messages.flatMap((message) => matchIn(message, searchedText(message), parsed) ?? []);
}

/** What to highlight in a text: the whole query wherever it stands, or else its words and phrases. In order. */
export function hitsIn(text: string, query: string): Range[] {
  const { text: normal, offsetOf } = normalised(text);
  return new Query(query).hitsIn(normal).map(({ from, to }) => ({ from: offsetOf(from), to: offsetOf(to) }));
}

/** `text` is the message's `searchedText`. */
export function matchIn(message: TranscriptMessage, text: string, query: Query): Match | undefined {
  const best = query.bestIn(text);
  if (!best) return undefined;
  const [start, end] = [edgeOf(text, best.from, -1), edgeOf(text, best.to, 1)];
  const line = (from: number, to: number) => sliceText(text, from, to).replace(/\s+/g, " ");
  const before = (start > 0 ? "…" : "") + line(start, best.from).trimStart();
  const after = line(best.to, end).trimEnd() + (end < text.length ? "…" : "");
  const hit = line(best.from, best.to);
  return { message, before, hit, after, marks: query.hitsIn(before + hit + after) };
}

/** Where an excerpt ends on one side of its hit: at white space, or else between words, unless one word fills it. */
function edgeOf(text: string, hit: number, side: 1 | -1): number {
  const furthest = hit + side * CONTEXT_CHARS;
  if (furthest <= 0 || furthest >= text.length) return side < 0 ? 0 : text.length;
  for (let back = 0; back <= SLACK_CHARS; back++)
    if (/\s/.test(text.charAt(furthest - side * back))) return furthest - side * back;
  for (let back = 0; back <= CONTEXT_CHARS; back++)
    if (!insideWord(text, furthest - side * back)) return furthest - side * back;
  return furthest;
}
