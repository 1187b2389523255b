// What to change in a call that was refused. Privacy fields are no part of it: such a call fails instead.
import type { Dialect } from "../../dialects/dialect.js";
import type { ModelTokens } from "../../history/tokens.js";
import type { JsonObject } from "../../json/values.js";
import type { ModelQuirks } from "../../models/quirks.js";
import { readErrorBody } from "../../upstream/failure/body.js";
import type { Failure } from "../../upstream/failure/classify.js";
import type { CompactionRequest } from "../request.js";

export interface RefusedCall {
  request: Pick<CompactionRequest, "fields" | "dialect">;
  quirks: ModelQuirks;
  cap: ModelTokens;
  /** The first of these was sent. */
  reasoning: readonly JsonObject[];
  routing: JsonObject;
  /** The names of the output cap that have been sent. */
  triedCaps: readonly unknown[];
}

type Refusal = { status: number; text: string; failure: Failure | undefined };

const UNKNOWN_FIELD =
  /unsupported|not support|unknown|unrecogni[sz]ed|unexpected|not permitted|not allowed|extra_forbidden/;
const NO_SYSTEM_ROLE = /system (?:role|messages?).{0,20}not (?:supported|allowed)|does not support system/;
const REASONING = /reasoning|think|effort|chat_template_kwargs/;
const OTHER_EFFORT = /value|variant|mandatory|disabl|one of|\b(?:none|minimal|low|high|xhigh)\b/;
/** A gateway answers 404 where none of its hosts takes a parameter. */
const BAD_REQUEST = [400, 404, 422];

export const quirksOn = (dialect: Dialect, capField: string = dialect.capFields[0]) => ({ dialect, capField });

export function adjustmentFor(refusal: Refusal, call: RefusedCall): Partial<ModelQuirks> | undefined {
  const { status, failure } = refusal;
  const { request, quirks, reasoning } = call;
  const { dialect, capField } = quirks;
  const { messages, codes, fields } = readErrorBody(refusal.text);
  const said = [...messages, ...codes, ...fields].join(" ");
  const refusing = (options: readonly JsonObject[]) => ({
    refusedReasoning: [...quirks.refusedReasoning, ...options.map((option) => JSON.stringify(option))].slice(-20),
  });
  if (status === 401 || failure?.kind === "rate-limit") return undefined;

  if (capField && said.includes(capField) && UNKNOWN_FIELD.test(said) && failure?.kind !== "output-budget")
    return { capField: dialect.capFields.find((field) => !call.triedCaps.includes(field)) };
  if (failure?.kind === "output-budget") return { mostOutput: Math.floor(Math.min(call.cap, quirks.mostOutput) / 2) };
  if (quirks.takesSystem && NO_SYSTEM_ROLE.test(said)) return { takesSystem: false };
  if (/(?<![a-z])(?:non-?)?stream/.test(said) && !quirks.streams) return { streams: true };
  if (reasoning[0] && REASONING.test(said)) {
    const names = Object.keys(reasoning[0]);
    const sameField = (option: JsonObject) => Object.keys(option).join() === names.join();
    return refusing(OTHER_EFFORT.test(said) ? reasoning.slice(0, 1) : reasoning.filter(sameField));
  }

  const words = new Set(said.split(/[^\w-]+/));
  const namesRouting = Object.keys(call.routing).some((name) => words.has(name.toLowerCase()));
  const wrongRoute = status === 404 || status === 405 || said.includes(request.dialect.path);
  // The client's own route is known to take its privacy fields.
  if (dialect !== request.dialect && (wrongRoute || (namesRouting && status < 500))) return quirksOn(request.dialect);
  if (!BAD_REQUEST.includes(status)) return undefined;

  // It names nothing. So first do without what Pleat added, and then ask as the client does, which works.
  if (reasoning[0]) return refusing(reasoning);
  const like = { dialect: request.dialect, capField: request.fields.outputCap?.field, streams: request.fields.stream };
  return like.dialect === dialect && like.capField === capField && like.streams === quirks.streams ? undefined : like;
}
