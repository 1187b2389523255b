import type { Reply } from "./dialect.js";

/** Such as z.ai's `model_context_window_exceeded` and Mistral's `model_length`. */
const NAMES_WINDOW = /context|^model_length$|(?:prompt|input).*(?:too_l|exceed|limit)|max_(?:prompt|input)/i;
const NAMES_LENGTH = /^(?:length|max_(?:output_)?tokens)$/i;

/** Why a reply holds nothing, from the reason that it ends with and the tokens that were generated unseen. */
export function blankCause(reason: string, generated: number): Reply["blank"] {
  if (NAMES_WINDOW.test(reason)) return "window";
  if (NAMES_LENGTH.test(reason)) return generated > 0 ? undefined : "length";
  return reason === "" || reason === "stop" ? "unexplained" : undefined;
}
