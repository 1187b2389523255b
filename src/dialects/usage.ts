import type { Usage } from "../history/turn-record.js";
import { asObject, type JsonObject } from "../json/values.js";

const figure = (...given: unknown[]) => given.find((value): value is number => typeof value === "number" && value >= 0);

/** What a `usage` says of the prompt cache, by any provider's names. Saying 0 is not the same as saying nothing. */
export function cacheUsage(usage: JsonObject): Pick<Usage, "cached" | "cacheWritten"> {
  const details = asObject(usage.prompt_tokens_details ?? usage.input_tokens_details);
  const { cache_read_input_tokens, prompt_cache_hit_tokens, cached_tokens, cache_creation_input_tokens } = usage;
  return {
    cached: figure(cache_read_input_tokens, prompt_cache_hit_tokens, details.cached_tokens, cached_tokens),
    cacheWritten: figure(cache_creation_input_tokens, details.cache_write_tokens),
  };
}
