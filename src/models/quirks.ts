import type { Dialect } from "../dialects/dialect.js";
import type { ModelTokens } from "../history/tokens.js";

/** How a model wants a call of Pleat's own, as its refusals have shown. */
export interface ModelQuirks {
  dialect: Dialect;
  capField: string;
  mostOutput: ModelTokens;
  takesSystem: boolean;
}
