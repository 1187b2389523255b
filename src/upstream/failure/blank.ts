import type { Reply } from "../../dialects/dialect.js";
import type { ModelTokens } from "../../history/tokens.js";
import type { Failure } from "./classify.js";

/** What Pleat believed as it sent a request. */
export interface Sent {
  prompt: ModelTokens;
  window: ModelTokens;
  /** Nothing but a guess stands behind the window. */
  unsure: boolean;
  /** The server is known to overflow without an error. */
  silent: boolean;
}

/** A server that cuts a prompt to its window leaves a few tokens free. */
const FULL = 0.98;
/** A count this far below the estimate is of a prompt that was cut. */
const CUT = 0.9;
/** A smaller prompt overflows no window that is in use. */
const SMALLEST_OVERFLOW = 2000;

/** The overflow that an empty reply gives away, by its finish reason or its size. An honest one gives `undefined`. */
export function overflowBehind({ blank, usage: { input } }: Reply, sent: Sent): Failure | undefined {
  if (!blank) return undefined;
  const { prompt, window, unsure, silent } = sent;
  // With no count there is only the estimate, and on a silent server nothing else would show that it is too low.
  const full = input ? input >= window * FULL : prompt >= (silent ? window / 2 : window);
  // It reached a length before its first token. Only the window can have been that length.
  const stalled =
    blank === "length" && input !== undefined && input >= SMALLEST_OVERFLOW && (unsure || input < prompt * CUT);
  if (blank !== "window" && !full && !stalled) return undefined;
  // The count may be of a prompt that was cut, so it can only raise the estimate.
  const figures = input &&
    full && { ...(!unsure && { limit: window }), ...(input > prompt && { promptTokens: input }) };
  const inferred = blank !== "window";
  const doubtful = inferred && !input && prompt < window;
  return { kind: "overflow", unit: "tokens", countsOutput: false, inferred, doubtful, ...figures };
}
