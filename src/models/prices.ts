import type { ModelRef, Price } from "../config/settings.js";
import { cataloguePrice } from "./catalogue.js";
import { modelSettings } from "./models.js";

/** For a model with no known price. Only its ratios mean anything. */
export const NOMINAL_PRICE: Price = { input: 1, cacheRead: 0.1, output: 4 };
export const FREE: Price = { input: 0, cacheRead: 0, output: 0 };

/** From the config, else the catalogue. A free model has none to compare by. */
export function priceOf(ref: ModelRef): Price | undefined {
  const price = modelSettings(ref).cost ?? cataloguePrice(ref.model, ref.upstream.provider?.id);
  return price?.input ? price : undefined;
}

/** Whether a model with no price is known to cost nothing. */
export const isFree = (ref: ModelRef) => Boolean(modelSettings(ref).cost ?? ref.upstream.provider?.selfHosted);

/** `cached` and `cacheWritten` are the parts of `read` that came from the provider's prompt cache, and went into it. */
export type Tokens = Record<"read" | "cached" | "written", number> & { cacheWritten?: number | undefined };

export function costOf(price: Price, { read, cached, cacheWritten = 0, written }: Tokens): number {
  const surcharge = cacheWritten * ((price.cacheWrite || price.input) - price.input);
  return ((read - cached) * price.input + cached * price.cacheRead + surcharge + written * price.output) / 1e6;
}
