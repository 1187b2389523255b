import type { Price, Routes } from "../config/settings.js";
import type { Conversation } from "../history/conversation.js";
import type { CalledModel, OwnCall, TurnFigures } from "../history/turn-record.js";
import { costOf, FREE, isFree, NOMINAL_PRICE, priceOf, type Tokens } from "../models/prices.js";
import { routeModel } from "../upstream/target.js";

/** Against sending every history whole, with prompt caching on both sides, and after paying for Pleat's own calls. */
export interface Savings {
  turns: number;
  tokensNotSent: number;
  /** What Pleat's own calls have read and written. */
  ownTokens: number;
  /** Of the cost of prompts, unless they are free. Below 0 while summaries and broken caches have cost more than folding has saved. */
  share: number | undefined;
  /** Where the price of a turn's model is known. */
  dollars: number | undefined;
  /** The models that `dollars` leaves out for want of a price. */
  unpriced: string[];
}

/** What is stored of a conversation's costs. */
export interface Spending {
  conversation: Pick<Conversation, "model" | "spent">;
  turns: readonly TurnFigures[];
  calls: readonly OwnCall[];
}

/** A call's tokens as it went, and had there been no Pleat. Without `by` it is from before models were recorded. */
type Line = { by: CalledModel | undefined; actual: Tokens; whole?: Tokens };

/** Providers cache in blocks, of up to about this size. */
const FEW_TOKENS = 256;

export function savingsOf({ conversation, turns, calls }: Spending, routes: Routes): Savings {
  const { spent } = conversation;
  const own: Line[] = [
    { by: undefined, actual: { read: spent.input, cached: 0, written: spent.output } },
    ...calls.map(({ usage: { input = 0, cached = 0, cacheWritten, output = 0 }, ...by }) => ({
      by,
      actual: { read: input, cached: Math.min(cached, input), cacheWritten, written: output },
    })),
  ].filter(({ actual }) => actual.read + actual.written > 0);
  const prices = new Prices(routes, conversation.model);
  const lines = [...linesOf(turns), ...own].map((line) => ({ price: prices.of(line.by), ...line }));
  const known = lines.some(({ whole, price }) => whole && price) && lines.some(({ price }) => price && price !== FREE);
  const sum = (side: "actual" | "whole") =>
    lines.reduce((total, { price, [side]: tokens }) => {
      return tokens ? total + costOf(known ? (price ?? FREE) : NOMINAL_PRICE, tokens) : total;
    }, 0);
  const [whole, actual] = [sum("whole"), sum("actual")];
  return {
    turns: turns.length,
    tokensNotSent: turns.reduce((total, { received, sent }) => total + received - sent, 0),
    ownTokens: own.reduce((total, { actual }) => total + actual.read + actual.written, 0),
    share: whole > 0 ? (whole - actual) / whole : undefined,
    dollars: known ? whole - actual : undefined,
    unpriced: known ? [...prices.unknown] : [],
  };
}

/** Replies are left out, since they would have cost the same. */
function linesOf(turns: readonly TurnFigures[]): Line[] {
  /** Whether the provider's cache serves the history, as far as it has said. */
  let serving = true;
  return turns.map(({ received, sent, cacheable, cacheableUnchanged, facts }) => {
    // An observed turn's usage is not of the view that its figures are of.
    const usage = facts?.observed ? undefined : facts?.usage;
    const read = usage?.input ?? sent;
    const cached = Math.min(usage?.cached ?? cacheable, read);
    // Some clients have only their system text and tools cached, so only a turn that repeats more than those tells.
    const fixed = facts ? facts.parts.system + facts.parts.tools : 0;
    const tells = cacheable > fixed + FEW_TOKENS;
    if (tells) serving = cached >= (cacheable + fixed) / 2;
    const leftOut = Math.max(received - sent, -read);
    // What the cache missed of this prompt, it would have missed of the whole.
    const wouldServe = tells ? cacheableUnchanged + cached - cacheable : Math.max(cached, cacheableUnchanged);
    const wholeRead = read + leftOut;
    const wholeCached = Math.max(0, Math.min(serving && leftOut !== 0 ? wouldServe : cached, wholeRead));
    // A client that pays to have its history cached would have paid for all that the cache lacked.
    const { cacheWritten = 0 } = usage ?? {};
    const moreWritten = cacheWritten > (read - cached) * 0.9 ? wholeRead - wholeCached - (read - cached) : 0;
    return {
      by: facts,
      actual: { read, cached, cacheWritten, written: 0 },
      whole: {
        read: wholeRead,
        cached: wholeCached,
        cacheWritten: Math.max(0, cacheWritten + moreWritten),
        written: 0,
      },
    };
  });
}

/** Looks each model's price up once. */
class Prices {
  readonly unknown = new Set<string>();
  readonly #known = new Map<string, Price | undefined>();

  constructor(
    private readonly routes: Routes,
    private readonly latestModel: string,
  ) {}

  of(by: CalledModel | undefined): Price | undefined {
    const key = by ? `${by.upstream}\n${by.model}` : "";
    if (this.#known.has(key)) return this.#known.get(key);
    const { homes, configured, aliases, primary, fallbacks } = this.routes;
    const named = [primary ?? [], ...fallbacks, ...aliases.values()].flat().map(({ upstream }) => upstream);
    const upstream = [...configured.values(), ...Object.values(homes), ...named].find(({ id }) => id === by?.upstream);
    const ref = by && upstream ? { upstream, model: by.model } : routeModel(this.routes, by?.model ?? this.latestModel);
    const price = priceOf(ref) ?? (isFree(ref) ? FREE : undefined);
    if (!price) this.unknown.add(ref.model);
    this.#known.set(key, price);
    return price;
  }
}
