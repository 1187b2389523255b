import { type Budget, budgetFor } from "../context/budget.js";
import { clipMessages } from "../context/clip.js";
import { countedText, type Message, sizeOf, tokensBetween } from "../history/message.js";
import type { ModelLimits } from "../models/models.js";
import type { Count } from "../tokens/counter.js";
import type { RetryState, Turn } from "../turn/turn.js";

const CLIP_PASSES = 3;

export async function budgetOf(
  { services, request, target }: Turn,
  retry?: RetryState,
): Promise<{ budget: Budget; limits: ModelLimits }> {
  const limits = await services.models.limits(target, request.history);
  const { reserveTokens, keepRecentTokens, maxHistoryShare } = services.settings.compaction;
  const budget = budgetFor({
    window: limits.window,
    ratio: limits.ratio,
    silent: limits.silent,
    reserveTokens,
    keepRecentTokens,
    maxHistoryShare,
    outputCap: retry?.outputCap ?? request.fields.outputCap?.tokens,
    fixed: request.systemTokens + request.toolTokens,
    ceiling: retry?.ceiling,
  });
  return { budget, limits };
}

/** Clips a tail to `room` tokens. Clipping goes by length, so the result is counted and clipped again if need be. */
export async function clipTail(count: Count, tail: readonly Message[], room: number): Promise<Message[]> {
  let clipped = [...tail];
  for (let pass = 0, aim = room; pass < CLIP_PASSES; pass++) {
    const shortened = clipMessages(tail, aim);
    const changed = shortened.filter((message, index) => message !== tail[index]);
    const counts = await count(changed.map(countedText));
    changed.forEach((message, index) => {
      message.tokens = sizeOf(message, counts[index] ?? 0);
    });
    clipped = shortened;
    if (tokensBetween(clipped, 0) <= room) break;
    aim *= (room / tokensBetween(clipped, 0)) * 0.95;
  }
  return clipped;
}
