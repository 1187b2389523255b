// Sorts a request's fields into those that shape its own answer, and those that say where its text may go.
import { asCount, asObject, asText, isObject, type JsonObject } from "../json/values.js";

const anyOf = (words: string) => new Set(words.split(/\s+/));

/** Each gateway has its own names for privacy, so it is the shaping fields that are listed, and all others are kept. */
const SHAPING_NAMES = anyOf(`model models route messages input instructions system prompt documents files
  conversation previous_response_id n best_of seed random_seed echo suffix text include prediction background audio
  modalities verbosity truncation transforms plugins moderation usage debug service_tier speed options keep_alive
  context_management cache_control cache_prompt cached_content prompt_cache_key prompt_cache_options
  prompt_mode safe_prompt safety_settings generation_config add_generation_prompt continue_final_message raw
  min_p min_keep n_keep n_probs n_predict id_slot priority deferred data_sources`);
const SHAPING_WORDS = anyOf(`tool tools function functions mcp format schema grammar regex ebnf guided structured
  output outputs stream streaming stop eos temperature temp top typical tfs penalty penalize repeat bias logprobs sample sampler
  samplers sampling mirostat dynatemp dry xtc beam tokens num reasoning thinking think effort template search web
  citation citations image images video return`);
/** Outweighs a shaping word, as in `search_data_retention`. */
const PRIVATE_WORDS = anyOf(`privacy private retention zdr train training log logs logging store region regions
  residency geo pii redact redaction`);
/** Holds fields of both kinds, for the model behind a gateway. */
const WRAPPER = /^extra_body$|_(?:options|parameters|params)$/;
const SECRET_WORDS = anyOf("key apikey secret token password credential credentials authorization byok");
const REASONING_WORDS = anyOf("reasoning thinking think template");

const wordsOf = (name: string) => name.split(/[^a-zA-Z\d]+|(?<=[a-z])(?=[A-Z])/).map((word) => word.toLowerCase());
const hasWord = (name: string, words: ReadonlySet<string>) => wordsOf(name).some((word) => words.has(word));

function withoutShaping(fields: JsonObject, wrapped: boolean): JsonObject {
  const kept = Object.entries(fields).flatMap(([name, value]): [string, unknown][] => {
    const plain = wordsOf(name).join("_");
    if (hasWord(name, PRIVATE_WORDS)) return [[name, value]];
    if (SHAPING_NAMES.has(plain) || hasWord(name, SHAPING_WORDS)) return [];
    if (!isObject(value) || !(wrapped || WRAPPER.test(plain))) return [[name, value]];
    // Vercel's wrapper has one more level, by provider.
    const inner = withoutShaping(value, plain === "provider_options" || plain === "extra_body");
    return Object.keys(inner).length > 0 ? [[name, inner]] : [];
  });
  return Object.fromEntries(kept);
}

/** The fields that may limit who sees, logs or keeps the request's text. */
export function routingIn(request: JsonObject): JsonObject {
  const routing = withoutShaping(request, false);
  // These ask for more to be kept, not less. OpenAI takes plain labels only for a reply that it stores.
  const isLabel = ([name, value]: [string, unknown]) => typeof value === "string" && !hasWord(name, PRIVATE_WORDS);
  if (routing.store === true && Object.entries(asObject(routing.metadata)).every(isLabel)) {
    delete routing.store;
    delete routing.metadata;
  }
  if (routing.prompt_cache_retention === "24h") delete routing.prompt_cache_retention;
  return routing;
}

/** Of the shaping fields, those that are part of the prompt or lead to its cache. */
const PROMPT_NAMES = anyOf(`messages input instructions system text verbosity output_config
  context_management service_tier speed id_slot prompt_mode safe_prompt`);
const PROMPT_WORDS = anyOf("tool tools function functions cache cached effort");

const inPrompt = (name: string) =>
  PROMPT_NAMES.has(name) || hasWord(name, PROMPT_WORDS) || hasWord(name, REASONING_WORDS);

/** The changes that leave of a request only its prompt. */
export function notInPrompt(request: JsonObject): JsonObject {
  return Object.fromEntries(Object.keys(request).flatMap((name) => (inPrompt(name) ? [] : [[name, undefined]])));
}

/** The members of the prompt that may hold text. */
export function readByModel(request: JsonObject): JsonObject {
  const holdsText = ([name, value]: [string, unknown]) =>
    inPrompt(name) && !wordsOf(name).includes("cache") && (typeof value === "string" || typeof value === "object");
  return Object.fromEntries(Object.entries(request).filter(holdsText));
}

/** The tokens that a request sets aside for reasoning, or 0. */
export function thinkingBudgetIn(request: JsonObject): number {
  const budgets = Object.entries(reasoningIn(request).members)
    .flatMap((member) => (isObject(member[1]) ? Object.entries(member[1]) : [member]))
    .map(([name, value]) => (/budget|tokens/i.test(name) && asCount(value)) || 0);
  return Math.max(0, ...budgets);
}

/** Routing fields as JSON for the store, without the keys that some gateways take in the body. */
export function storedRouting(routing: JsonObject = {}): string {
  return JSON.stringify(routing, (name, value: unknown) => (hasWord(name, SECRET_WORDS) ? undefined : value));
}

export function reasoningIn(request: JsonObject): { effort: string; members: JsonObject } {
  const members = Object.fromEntries(Object.entries(request).filter(([name]) => hasWord(name, REASONING_WORDS)));
  return { effort: asText(request.reasoning_effort ?? asObject(request.reasoning).effort), members };
}
