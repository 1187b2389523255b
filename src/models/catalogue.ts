import { createRequire } from "node:module";
import type { PriceCalculation, TieredPrices } from "@pydantic/genai-prices";
import { genericProvider, providerNamed, providers } from "../../providers/index.js";
import type { Price } from "../config/settings.js";

const require = createRequire(import.meta.url);

/** The name comes from the client, and the look-up runs patterns over it. */
const LONGEST_NAME = 256;

const mayBeListed = (model: string, providerId = "") =>
  model.length <= LONGEST_NAME && !providerNamed(providerId)?.selfHosted;

/** Reads only the data in the package: it goes online through `updatePrices`, which Pleat never calls. */
function lookUp(model: string, providerId: string | undefined): PriceCalculation | undefined {
  const provider = providerId === undefined ? undefined : providerNamed(providerId);
  if (!mayBeListed(model, providerId)) return undefined;

  if (providerId !== undefined && provider !== genericProvider) {
    const own = find(model, provider?.catalogueId ?? provider?.id ?? providerId);
    // Hosts serve one model with different limits and prices, so another's entry would mislead.
    if (provider || own) return own ?? find(withoutPrefix(model), provider?.catalogueId ?? provider?.id);
  }
  // A gateway. `name:tag` is how local models are written, and the catalogue would match it by prefix.
  const name = hostedName(model);
  return name.includes(":") ? undefined : find(name, undefined);
}

const withoutPrefix = (model: string) => model.slice(model.lastIndexOf("/") + 1);

/** Clouds write a region and a vendor before a name, and a version after it: `us.vendor.name-v1:0`. */
const hostedName = (model: string) =>
  withoutPrefix(model).replace(/^(?:[a-z-]+\.){1,2}([a-z].*?)(?:-v1(?::\d)?)?$/, "$1");

function find(model: string, providerId: string | undefined): PriceCalculation | undefined {
  // Loaded here, since that is slow, and a local model or a window that is set never gets this far.
  const { calcPrice }: typeof import("@pydantic/genai-prices") = require("@pydantic/genai-prices");
  return calcPrice({}, model, { providerId }) ?? undefined;
}

const MODEL_WINDOWS = providers.flatMap(({ modelWindows }) => modelWindows ?? []);

/** The input that a hosted model accepts, as far as the catalogue knows. */
export function catalogueWindow(model: string, providerId: string | undefined): number | undefined {
  if (!mayBeListed(model, providerId)) return undefined;
  const name = hostedName(model)
    .toLowerCase()
    .replace(/[:@].*/, "")
    .replaceAll(".", "-");
  const corrected = MODEL_WINDOWS.find(([names]) => names.test(name));
  if (corrected) return corrected[1];

  const entry = lookUp(model, providerId)?.model;
  const published = entry?.context_window;
  if (!entry || !published) return undefined;
  const owner = providers.find(({ inputLimits }) => inputLimits?.models.test(entry.id));
  return owner?.inputLimits?.byWindow[published] ?? published;
}

/** Dollars per million tokens, at the lowest tier. With no cache discount, a cache read costs as much as input. */
export function cataloguePrice(model: string, providerId: string | undefined): Price | undefined {
  const prices = lookUp(model, providerId)?.model_price;
  const input = basePrice(prices?.input_mtok);
  if (!prices || input === undefined) return undefined;
  const [output = 0, cacheRead = input, cacheWrite] = [
    prices.output_mtok,
    prices.cache_read_mtok,
    prices.cache_write_mtok,
  ].map(basePrice);
  return { input, output, cacheRead, cacheWrite };
}

const basePrice = (price: number | TieredPrices | undefined) => (typeof price === "object" ? price.base : price);
