import { exchanges, user } from "../support/histories.js";
import { configWith, rig } from "../support/pleat.js";
import { sendJson } from "../support/upstream.js";

export const WINDOW = 4000;

/** A history that `WINDOW` folds with one summary call. */
export const long = (seed = 0) => [...exchanges(16, 200, seed), user("And now?")];

/** A Pleat in which a `long` turn waits for its summary. */
export const folding = (script = {}, { pleat, ...config } = {}, window = WINDOW) =>
  rig({ window, script, config: { ...config, pleat: { compactAhead: false, ...pleat } } });

/** The same with no memory flush, so that each call is the summary's. */
export const summarising = (script = {}, compaction = {}, window = WINDOW) =>
  folding(script, configWith({ memoryFlush: { enabled: false }, ...compaction }), window);

export const ownCalls = (upstream) => upstream.requests.filter(({ purpose }) => purpose);

/** Refuses each call of Pleat's own for which `why` gives a message. */
export const refusing = (why, status = 400, headers = {}) => ({
  intercept(request, response) {
    const message = request.purpose && why(request.body, request);
    return message && sendJson(response, status, { error: { message } }, headers);
  },
});

/** What a call holds beside its model, text and cap. */
export function extrasOf({ body }) {
  const { model, messages, input, instructions, max_tokens, max_output_tokens, ...extras } = body;
  return extras;
}
