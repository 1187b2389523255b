import type { Price } from "../config/settings.js";
import { costOf } from "../models/prices.js";
import { type Part, tokensOf } from "./meter.js";
import { PrefixCache } from "./prefix-cache.js";

/** One column of the scorecard. */
export interface Score {
  failedTurns: number;
  /** Of those that a recorded reply took from earlier messages. `share` is `null` where there were none. */
  identifiers: { needed: number; kept: number; share: number | null };
  tokensSent: number;
  summaryTokens: number;
  /** Those of `summaryTokens` that the prompt cache serves. */
  summaryTokensCached: number;
  /** Of `tokensSent`. */
  cacheableShare: number;
  cost: number;
  turnsWaited: number;
}

/** Adds up what one way of handling a conversation sends, turn by turn. */
export class Tally {
  readonly #cache = new PrefixCache();
  readonly #own = { read: 0, cached: 0 };
  readonly #sums = { failed: 0, needed: 0, kept: 0, sent: 0, cached: 0, written: 0 };

  add(prompt: readonly Part[], answered: boolean, needed: readonly string[], replyTokens: number): void {
    const sums = this.#sums;
    sums.sent += tokensOf(prompt);
    sums.cached += this.#cache.read(prompt);
    sums.written += replyTokens;
    sums.needed += needed.length;
    if (answered) sums.kept += needed.filter((id) => prompt.findLast(({ text }) => text.includes(id))).length;
    else sums.failed++;
  }

  /** A call for a summary or notes that goes to the turns' own model, and so shares their cache. */
  addOwnCall(prompt: readonly Part[]): void {
    this.#own.read += tokensOf(prompt);
    this.#own.cached += this.#cache.read(prompt);
  }

  /** `more` is what Pleat's own calls wrote, and what they read at another model. */
  score(price: Price, more = { input: 0, output: 0 }, turnsWaited = 0): Score {
    const own = { ...this.#own, read: this.#own.read + more.input };
    const { failed, needed, kept, sent, cached, written } = this.#sums;
    return {
      failedTurns: failed,
      identifiers: { needed, kept, share: needed > 0 ? kept / needed : null },
      tokensSent: sent,
      summaryTokens: own.read + more.output,
      summaryTokensCached: own.cached,
      cacheableShare: sent > 0 ? cached / sent : 0,
      cost: costOf(price, { read: sent + own.read, cached: cached + own.cached, written: written + more.output }),
      turnsWaited,
    };
  }
}

/** Runs of five or more that are a path with a file extension, or mix letters and digits. Not Pleat's own rule, on purpose. */
export function identifiersIn(text: string): string[] {
  const runs = text.replace(/\\[nrt]/g, " ").match(/[\w@./-]{5,200}/g) ?? [];
  const trimmed = runs.map((run) => run.replace(/\.+$/, ""));
  return [...new Set(trimmed)].filter((run) => /\/.*\.[a-z]\w*$/i.test(run) || (/\d/.test(run) && /[a-z]/i.test(run)));
}
