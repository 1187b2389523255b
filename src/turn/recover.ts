import { ApiError } from "../errors.js";
import { tokensBetween } from "../history/message.js";
import type { Failure } from "../upstream/failure/classify.js";
import type { Prepared, RetryState, Turn } from "./turn.js";

/** One sending of a turn. */
export interface Try {
  prepared: Prepared;
  outputCap: number | undefined;
}

/** How much of a refused view the next may be, by refusal. The steps steepen, as there are only three. */
const SHRINK = [0.75, 0.5, 0.35];

/** Learns from a refusal, and gives the pressure for another try, or `undefined` where none would help. */
export async function retryAfter(
  turn: Turn,
  tried: Try,
  failure: Failure | undefined,
  before: RetryState | undefined,
): Promise<RetryState | undefined> {
  const { models, settings } = turn.services;
  const { target, request } = turn;
  const { prepared, outputCap } = tried;
  const collides = failure?.kind === "output-budget" && failure.limit !== undefined && outputCap !== undefined;
  if (failure?.kind !== "overflow" && !collides) return undefined;

  // The estimate of an image, or of an item that Pleat cannot read, is too rough to calibrate on.
  const { pinned, tail } = prepared.view;
  const estimate = [...pinned, ...tail].some(({ media, pin }) => media.length > 0 || pin) ? 0 : prepared.size;
  const counted = models.learnFrom(target, { countsOutput: collides, ...failure }, estimate);
  const refusals = (before?.refusals ?? 0) + 1;
  const shrink = SHRINK[refusals - 1];
  if (shrink === undefined || settings.features.observeOnly) return undefined;

  const { window, ratio } = await models.limits(target);
  const prompt = prepared.size * ratio;
  const next = { guessing: false, ceiling: undefined, outputCap: undefined, ...before, refusals };
  const inTokens = failure.kind !== "overflow" || failure.unit === "tokens";

  // Where what is now known of the model explains the refusal, planning again is enough.
  const asked = prompt + (request.fields.outputCap?.tokens ?? 0);
  const explained = prompt + (outputCap ?? 0) > window && (failure.limit ?? asked) >= window;
  if (inTokens && explained && (refusals === 1 || counted)) return next;
  if (failure.kind === "output-budget")
    return refusals > 1 && outputCap ? { ...next, outputCap: Math.floor(outputCap * shrink) } : undefined;

  // Where the cap is most of what was asked for, it is the likelier cause and the cheaper cure.
  if (inTokens && !failure.limit && outputCap && outputCap > prompt * 2)
    return { ...next, outputCap: Math.ceil(outputCap / 4) };
  // The prompt must have been at the limit at the least.
  if (failure.limit && !counted)
    models.learnFrom(target, { promptTokens: failure.limit - (failure.countsOutput ? (outputCap ?? 0) : 0) }, estimate);
  return { ...next, ceiling: prepared.size * shrink, guessing: inTokens && failure.limit === undefined };
}

/** Whether a retry asks for less than the try before it, and by as much as its pressure demands. */
export function isSmaller(next: Try, last: Try, { ceiling }: RetryState): boolean {
  if (next.prepared.size > (ceiling ?? Number.POSITIVE_INFINITY) || next.prepared.size > last.prepared.size)
    return false;
  return next.prepared.size < last.prepared.size || (next.outputCap ?? 0) < (last.outputCap ?? 0);
}

/** Says what fills the window. */
export function cannotFit(
  { request }: Turn,
  { view, size, budget, limits, checkpoint }: Prepared,
  refused: boolean,
): ApiError {
  const tokens = (estimate: number) => Math.round(estimate * limits.ratio).toLocaleString("en");
  const fixed = request.systemTokens + request.toolTokens;
  const parts = [
    `${tokens(request.systemTokens)} in the system prompt`,
    `${tokens(request.toolTokens)} in tool definitions`,
    ...(checkpoint ? [`${tokens(checkpoint.tokens)} in the summary of earlier messages`] : []),
    `${tokens(size - budget.fixed - (checkpoint?.tokens ?? 0))} in ${view.tail.length + view.pinned.length} kept of ${request.history.length} messages`,
  ];
  const window =
    limits.source === "default"
      ? "the model's context window"
      : `the model's context window of ${limits.window.toLocaleString("en")} tokens`;
  const verdict = refused ? "The upstream refused it" : "The upstream would cut it without notice";
  const advice =
    fixed > tokensBetween(view.pinned, 0) && fixed * 2 > size
      ? "Shorten the system prompt or send fewer tools"
      : "Shorten the latest messages";
  const message = `This request does not fit ${window}. ${verdict}, and Pleat cannot make it smaller. It takes about ${tokens(size)} tokens: ${parts.join(", ")}. ${advice}, or use a model with a larger window.`;
  return new ApiError(400, "context_length_exceeded", message);
}
