import { providers } from "../../../providers/index.js";
import type { ModelTokens } from "../../history/tokens.js";
import { type ErrorBody, readErrorBody } from "./body.js";
import { type Figures, readFigures } from "./figures.js";
import { mostImagesIn, tooManyImages } from "./images.js";
import * as wording from "./wordings.js";

/**
 * What an upstream's error means. `limit` is only ever a token window, and `promptTokens` is the
 * upstream's real count of messages and tools.
 */
export type Failure =
  | {
      kind: "overflow";
      /** `size` is a cap on bytes, characters or items. */
      unit: "tokens" | "size";
      limit?: ModelTokens;
      promptTokens?: ModelTokens;
      /** The error shows that the output cap was added to the input. */
      countsOutput: boolean;
      /** No error said so: an empty reply looked like it. */
      inferred?: boolean;
      /** Nor does any figure bear it out. It is worth a smaller try, but teaches no window. */
      doubtful?: boolean;
    }
  /** Too many images for one request. `most` is the number allowed. */
  | { kind: "image-count"; most?: number }
  /** With a `limit`, the output cap collides with the window. Without, it is past the model's own cap. */
  | { kind: "output-budget"; limit?: ModelTokens; promptTokens?: ModelTokens }
  | { kind: "rate-limit" }
  | { kind: "other" };

const ownCodes = new Set(providers.flatMap(({ overflow }) => overflow?.codes ?? []));
const ownWordings = providers.flatMap(({ overflow }) => overflow?.wordings ?? []);

/** An output cap that takes this much of the window leaves no room that compacting could use. */
const FILLS_WINDOW = 0.95;

/** Classifies an HTTP error body, a 200 JSON error body, or the data of an SSE error frame. */
export function classify(status: number, body: string): Failure {
  const said = readErrorBody(body);
  const signs = readSigns(status, said);
  if (signs.unpaid) return { kind: "other" };
  if (signs.throttled) return { kind: "rate-limit" };
  if (signs.crowded) return { kind: "image-count", most: mostImagesIn(said.messages) };
  if (signs.unrelated) return { kind: "other" };

  const figures = readFigures(said, ownWordings);
  if (signs.outputAlone) return { kind: "output-budget", ...(figures.window && { limit: figures.window }) };
  if (!signs.tooBig) return { kind: "other" };
  return signs.sized ? { kind: "overflow", unit: "size", countsOutput: false } : tokenFailure(figures, signs.summed);
}

function readSigns(status: number, said: ErrorBody) {
  const { messages, codes, fields } = said;
  const says = (pattern: RegExp) => messages.some((message) => pattern.test(message));
  const coded = (pattern: RegExp) => codes.some((code) => pattern.test(code));
  const shows = (pattern: RegExp) => says(pattern) || coded(pattern);
  const hasStatus = (code: number) => status === code || codes.includes(String(code));

  // Gateways wrap an overflow in any status and boilerplate, so a sure sign outweighs a weak one against it.
  const sure =
    says(wording.windowExceeded) ||
    coded(wording.windowCode) ||
    ownWordings.some(says) ||
    codes.some((code) => ownCodes.has(code));
  const quotaSigns = [hasStatus(429) || coded(wording.rateLimit), says(wording.rateLimit)];
  const summed = says(wording.sumOfBoth);
  const outputTooBig =
    !says(wording.outputCapTooSmall) &&
    (says(wording.outputCapTooBig) ||
      (fields.some((field) => wording.outputCapField.test(field)) && says(wording.outOfRange)));
  const inputTooBig = sure || coded(wording.tooBigCode) || says(wording.inputTooBig);
  const elsewhere =
    status === 401 ||
    says(wording.billing) ||
    says(wording.anotherSubject) ||
    (!outputTooBig && blamesAnotherField(said));

  return {
    unpaid: hasStatus(402),
    throttled: sure ? quotaSigns.every(Boolean) : quotaSigns.some(Boolean),
    crowded: shows(tooManyImages) && !says(wording.mentionsTokens) && status !== 401 && !says(wording.billing),
    unrelated: says(wording.cannotLoad) || (elsewhere && !sure),
    outputAlone: outputTooBig && !summed && !(inputTooBig && says(wording.mentionsInput)),
    tooBig: inputTooBig || (summed && outputTooBig) || status === 413,
    sized: !shows(wording.mentionsTokens) && (status === 413 || shows(wording.sizeUnit)),
    summed,
  };
}

function blamesAnotherField({ fields, messages }: ErrorBody): boolean {
  const named = messages.flatMap((message) => /\binvalid ([\w.[\]]{1,100}): (?:string|array)/.exec(message)?.[1] ?? []);
  const blamed = [...fields, ...named].filter(Boolean);
  if (blamed.length > 0 && !blamed.some((field) => wording.historyField.test(field))) return true;
  // A maximum of nothing is a rule about the field's type.
  return messages.some((message) => /maximum length [01]\b/.test(message));
}

function tokenFailure({ limit, input, output }: Figures, sum: boolean): Failure {
  const known = { ...(limit && { limit }), ...(input && { promptTokens: input }) };
  // Where a sum is stated without its input, the figure beside the output cap may be the total.
  const inputFits = limit && (input === undefined ? !sum : input < limit);
  if (inputFits && output && output >= limit * FILLS_WINDOW) {
    return { kind: "output-budget", ...known };
  }
  return { kind: "overflow", unit: "tokens", ...known, countsOutput: sum || output !== undefined };
}
