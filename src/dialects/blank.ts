import { asCount, asObject, type JsonObject } from "../json/values.js";
import type { Reply } from "./dialect.js";

/** Such as z.ai's `model_context_window_exceeded` and Mistral's `model_length`. */
const NAMES_WINDOW = /context|^model_length$|(?:prompt|input).*(?:too_l|exceed|limit)|max_(?:prompt|input)/i;
const NAMES_LENGTH = /^(?:length|max_(?:output_)?tokens)$/i;

/** Whether a value is only structure and blank space. */
export function holdsNothing(value: unknown, depth = 0): boolean {
  if (typeof value === "string") return value.trim() === "";
  if (typeof value !== "object" || value === null) return !value;
  return depth < 4 && Object.entries(value).every(([key, inner]) => key === "type" || holdsNothing(inner, depth + 1));
}

/** What the model wrote, seen or not. Some providers count thinking only in the total, or only in the details. */
export function generatedTokens(usage: JsonObject, input: number | undefined, outputKey: string): number {
  const beyondInput = input ? (asCount(usage.total_tokens) ?? input) - input : 0;
  return asCount(usage[outputKey]) ?? asCount(asObject(usage[`${outputKey}_details`]).reasoning_tokens) ?? beyondInput;
}

/** Why a reply holds nothing, from the reason that it ends with and the tokens that were generated unseen. */
export function blankCause(reason: string, generated: number): Reply["blank"] {
  if (NAMES_WINDOW.test(reason)) return "window";
  if (NAMES_LENGTH.test(reason)) return generated > 0 ? undefined : "length";
  return reason === "" || reason === "stop" ? "unexplained" : undefined;
}
