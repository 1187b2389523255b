import { type Part, tokensOf } from "./meter.js";

/**
 * What a careful client does without Pleat. When the history passes its room, it drops the oldest messages down to half
 * of that. Until the next time, its prompt only grows, and so stays cached.
 */
export class BatchDropper {
  #from = 0;

  constructor(private readonly room: number) {}

  /** What is sent of a history, which must extend the one before. */
  keep(history: readonly Part[]): Part[] {
    if (tokensOf(history.slice(this.#from)) > this.room) this.#from = startOfNewest(history, this.room / 2);
    return history.slice(this.#from);
  }
}

/** Where the newest groups that fit begin. A group is a message with its tool results. */
function startOfNewest(history: readonly Part[], room: number): number {
  let from = history.length;
  for (let left = room; from > 0; from--) {
    left -= history[from - 1]?.tokens ?? 0;
    if (left < 0) break;
  }
  while (history[from]?.role === "tool") from++;
  // The newest group goes whatever its size.
  if (from === history.length) from = history.findLastIndex(({ role }) => role !== "tool");
  return Math.max(0, from);
}
