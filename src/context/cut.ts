import { groupStarts, prefillStart } from "../history/groups.js";
import { type CountedHistory, mediaTokens, tokensBetween } from "../history/message.js";
import { wordsOf } from "../history/origins.js";
import type { EstimatedTokens } from "../history/tokens.js";
import { requestAt } from "../history/turns.js";

/**
 * Where to cut so that the tail takes at most `keep` tokens, never before `floor`. The newest group stays
 * whatever its size, and a prefill is part of the group that it answers. A turn is split only where no user message
 * starts a tail of half the size or more.
 */
export function findCut(history: CountedHistory, floor: number, keep: number): number {
  const end = prefillStart(history);
  const starts = groupStarts(history).filter((start) => start >= floor && start < end);
  const fitting: { start: number; tokens: number }[] = [];
  let tokens = 0;
  for (const start of starts.reverse()) {
    tokens += tokensBetween(history, start, fitting.at(-1)?.start);
    if (tokens > keep && fitting.length > 0) break;
    fitting.push({ start, tokens });
  }
  const longest = fitting.at(-1);
  if (!longest) return floor;
  const atUser = fitting.findLast(({ start }) => history[start]?.role === "user");
  return atUser && atUser.tokens * 2 >= longest.tokens ? atUser.start : longest.start;
}

/** The size of the person's words in the turn that `cut` splits. */
export function requestTokens(history: CountedHistory, cut: number): EstimatedTokens {
  return requestAt(history, cut).reduce((sum, at) => {
    const message = history[at];
    if (!message) return sum;
    return sum + ((message.tokens - mediaTokens(message)) * wordsOf(message).length) / Math.max(1, message.text.length);
  }, 0);
}
