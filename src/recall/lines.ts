// Turns hits into the quotes that go in front of a question.
import { recallText, SPEAKERS } from "../context/markup.js";
import { type CountedHistory, type CountedMessage, mediaTokens } from "../history/message.js";
import type { EstimatedTokens } from "../history/tokens.js";
import type { Hit } from "./retriever.js";

const FRAME_TOKENS = 45;
/** A line's number and speaker. */
const LINE_TOKENS = 6;

/** The quotes in front of the message at `before`. */
export interface Quotes {
  before: number;
  text: string;
  tokens: EstimatedTokens;
  passages: readonly string[];
}

export const tokensIn = (all: readonly { tokens: number }[]) => all.reduce((sum, { tokens }) => sum + tokens, 0);

/** Goes by its message's own count, which spares counting each passage. */
function costOf(text: string, message: CountedMessage | undefined): EstimatedTokens {
  if (!message) return Number.POSITIVE_INFINITY;
  const chars = message.calls.reduce((sum, call) => sum + call.arguments.length, message.text.length);
  const perChar = (message.tokens - mediaTokens(message) - 4) / (chars + (message.reasoning?.length ?? 0));
  return LINE_TOKENS + Math.ceil(text.length * perChar);
}

/** The best `hits` that fit in `room`, each once, and without those that `isShown` already. */
export function choose(
  hits: readonly Hit[],
  history: CountedHistory,
  room: EstimatedTokens,
  isShown: (text: string) => boolean = () => false,
): (Hit & { tokens: EstimatedTokens })[] {
  let left = room - FRAME_TOKENS;
  const taken = new Set<string>();
  return hits.flatMap((hit) => {
    const tokens = costOf(hit.text, history[hit.at]);
    if (tokens > left || taken.has(hit.text) || isShown(hit.text)) return [];
    taken.add(hit.text);
    left -= tokens;
    return { ...hit, tokens };
  });
}

/** Oldest first, with a line for each message. */
export function quotesOf(before: number, chosen: ReturnType<typeof choose>): Quotes[] {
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
