import type { Price } from "../config/settings.js";
import { costOf } from "../models/prices.js";
import { type Part, tokensOf } from "./meter.js";

/** One column of the scorecard. */
export interface Score {
  failedTurns: number;
  /** Of those that a recorded reply took from earlier messages. `share` is `null` where there were none. */
  identifiers: { needed: number; kept: number; share: number | null };
  tokensSent: number;
  summaryTokens: number;
  cacheableShare: number;
  cost: number;
  turnsWaited: number;
}

/** Adds up what one way of handling a conversation sends, turn by turn. */
export class Tally {
  #previous: readonly Part[] = [];
  readonly #sums = { failed: 0, needed: 0, kept: 0, sent: 0, cached: 0, written: 0 };

  add(prompt: readonly Part[], answered: boolean, needed: readonly string[], replyTokens: number): void {
    const sums = this.#sums;
    const changed = prompt.findIndex((part, at) => part.json !== this.#previous[at]?.json);
    sums.sent += tokensOf(prompt);
    sums.cached += tokensOf(changed < 0 ? prompt : prompt.slice(0, changed));
    sums.written += replyTokens;
    sums.needed += needed.length;
    if (answered) sums.kept += needed.filter((id) => prompt.findLast(({ text }) => text.includes(id))).length;
    else sums.failed++;
    this.#previous = prompt;
  }

  score(price: Price, summaries = { input: 0, output: 0 }, turnsWaited = 0): Score {
    const { failed, needed, kept, sent, cached, written } = this.#sums;
    return {
      failedTurns: failed,
      identifiers: { needed, kept, share: needed > 0 ? kept / needed : null },
      tokensSent: sent,
      summaryTokens: summaries.input + summaries.output,
      cacheableShare: sent > 0 ? cached / sent : 0,
      cost: costOf(price, { read: sent + summaries.input, cached, written: written + summaries.output }),
      turnsWaited,
    };
  }
}

/** What most chat apps do: keep the system messages, and as many of the newest as fit. */
export function dropOldest(fixed: readonly Part[], history: readonly Part[], room: number): Part[] {
  let from = history.length;
  for (let left = room - tokensOf(fixed); from > 0; from--) {
    left -= history[from - 1]?.tokens ?? 0;
    if (left < 0) break;
  }
  while (history[from]?.role === "tool") from++;
  // The newest group goes whatever its size.
  if (from === history.length) from = history.findLastIndex(({ role }) => role !== "tool");
  return [...fixed, ...history.slice(Math.max(0, from))];
}

/** Runs of five or more that are a path with a file extension, or mix letters and digits. Not Pleat's own rule, on purpose. */
export function identifiersIn(text: string): string[] {
  const runs = text.replace(/\\[nrt]/g, " ").match(/[\w@./-]{5,200}/g) ?? [];
  const trimmed = runs.map((run) => run.replace(/\.+$/, ""));
  return [...new Set(trimmed)].filter((run) => /\/.*\.[a-z]\w*$/i.test(run) || (/\d/.test(run) && /[a-z]/i.test(run)));
}
