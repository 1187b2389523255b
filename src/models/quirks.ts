import type { Dialect } from "../dialects/dialect.js";
import type { EstimatedTokens, ModelTokens } from "../history/tokens.js";

/** How a model wants a call of Pleat's own, as its answers have shown. */
export interface ModelQuirks {
  dialect: Dialect;
  /** `undefined` where it takes no output cap. */
  capField: string | undefined;
  mostOutput: ModelTokens;
  takesSystem: boolean;
  streams: boolean;
  /** The ways of setting its reasoning that it refused, as JSON. */
  refusedReasoning: readonly string[];
  /** How often it has spent the whole cap on reasoning. */
  overthought: number;
  /** The largest call, with its answer, that its rate limit lets through. */
  largestCall: EstimatedTokens;
  /** When its `retry-after` ends. */
  busyUntil: number;
}
