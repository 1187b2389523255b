import type { ModelRef, Price } from "../config/settings.js";
import { cataloguePrice } from "./catalogue.js";
import { modelSettings } from "./models.js";

/** For a model with no known price. Only its ratios mean anything. */
export const NOMINAL_PRICE: Price = { input: 1, cacheRead: 0.1, output: 4 };

/** From the config, else the catalogue. A free model has none to compare by. */
export function priceOf(ref: ModelRef): Price | undefined {
  const price = modelSettings(ref).cost ?? cataloguePrice(ref.model, ref.upstream.provider?.id);
  return price?.input ? price : undefined;
}

/** `cached` is the part of `read` that the provider's prompt cache serves. */
export function costOf(price: Price, { read, cached, written }: Record<"read" | "cached" | "written", number>): number {
  return ((read - cached) * price.input + cached * price.cacheRead + written * price.output) / 1e6;
}
