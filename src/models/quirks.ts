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

/** How a model takes a request for a summary at the end of a view. */
export interface FollowUpQuirks {
  /** In a row. */
  failures: number;
  /** After a view that ends in these roles, it wants a reply where that is unusual, or none where it is usual. */
  contrary?: readonly string[];
  /** It reasons unasked, and needs room for that. */
  reasons?: true;
}
