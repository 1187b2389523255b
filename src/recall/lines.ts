// Turns hits into the quotes that go in front of a question.
import { recallText, SPEAKERS } from "../context/markup.js";
import type { Count, EstimatedTokens } from "../history/tokens.js";
import type { Hit } from "./retriever.js";

export const FRAME_TOKENS = 45;
/** A line's number and speaker. */
const LINE_TOKENS = 6;
/** Hardly any text has more, so passages past this many bytes for each token of room need not be counted. */
const MOST_BYTES_PER_TOKEN = 6;

export type Line = Hit & { tokens: EstimatedTokens };

/** The quotes in front of the message at `before`. */
export interface Quotes {
  before: number;
  text: string;
  tokens: EstimatedTokens;
  passages: readonly string[];
}

export const tokensIn = (all: readonly { tokens: number }[]) => all.reduce((sum, { tokens }) => sum + tokens, 0);

/** The first of the `hits` that could fit in `room` and are `wanted`, each text once, with their sizes. */
export async function linesOf(
  hits: readonly Hit[],
  room: EstimatedTokens,
  wanted: (hit: Hit) => boolean,
  count: Count,
): Promise<Line[]> {
  const taken = new Map<string, Hit>();
  let left = room * MOST_BYTES_PER_TOKEN;
  for (const hit of hits) {
    if (left < 0) break;
    if (taken.has(hit.text) || !wanted(hit)) continue;
    taken.set(hit.text, hit);
    left -= Buffer.byteLength(hit.text);
  }
  const sizes = await count([...taken.keys()]);
  return [...taken.values()].map((hit, n) => ({ tokens: LINE_TOKENS + (sizes[n] ?? 0), ...hit }));
}

/** The best of the lines that fit in `room` together. */
export function within(lines: readonly Line[], room: EstimatedTokens): Line[] {
  let left = room - FRAME_TOKENS;
  return lines.filter(({ tokens }) => {
    if (tokens > left) return false;
    left -= tokens;
    return true;
  });
}

/** Oldest first, with a line for each message. */
export function quotesOf(before: number, chosen: readonly Line[]): Quotes[] {
  if (chosen.length === 0) return [];
  const lines: string[] = [];
  let last: Hit | undefined;
  for (const hit of chosen.toSorted((a, b) => a.n - b.n)) {
    const goesOn = last?.at === hit.at && last.role === hit.role;
    const lead = goesOn ? lines.pop() + (last?.n === hit.n - 1 ? "" : " …") : `#${hit.at + 1} ${SPEAKERS[hit.role]}:`;
    lines.push(`${lead} ${hit.text}`);
    last = hit;
  }
  const passages = chosen.map(({ text }) => text);
  return [{ before, text: recallText(lines), tokens: FRAME_TOKENS + tokensIn(chosen), passages }];
}
