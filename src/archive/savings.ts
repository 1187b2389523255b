import type { Routes } from "../config/settings.js";
import type { Conversation } from "../history/conversation.js";
import { costOf, NOMINAL_PRICE, priceOf } from "../models/prices.js";
import type { Totals } from "../store/conversations.js";
import { routeModel } from "../upstream/target.js";

/** Against sending every history whole, with prompt caching on both sides, and after paying for summaries. */
export interface Savings {
  turns: number;
  tokensNotSent: number;
  summaryTokens: number;
  /** Of the cost of prompts. Below 0 while summaries and broken caches have cost more than folding has saved. */
  share: number;
  /** Where the model's price is known. */
  dollars: number | undefined;
}

export function savingsOf({ model, spent }: Conversation, totals: Totals | undefined, routes: Routes): Savings {
  const { turns = 0, received = 0, sent = 0, cacheable = 0, cacheableUnchanged = 0 } = totals ?? {};
  const known = priceOf(routeModel(routes, model));
  const price = known ?? NOMINAL_PRICE;
  const unchanged = costOf(price, { read: received, cached: cacheableUnchanged, written: 0 });
  const saved = unchanged - costOf(price, { read: sent + spent.input, cached: cacheable, written: spent.output });
  return {
    turns,
    tokensNotSent: received - sent,
    summaryTokens: spent.input + spent.output,
    share: unchanged > 0 ? saved / unchanged : 0,
    dollars: known && saved,
  };
}
