// What a refusal teaches about a model, and what to try next.
import { imagesIn, liveImages } from "../context/images.js";
import { tailOf } from "../context/view.js";
import type { Prepared, RetryState } from "../engine/engine.js";
import { within } from "../history/groups.js";
import { isGuessed, type Models } from "../models/models.js";
import type { Turn } from "../request/turn.js";
import { type Attempt, outputCapFor } from "./send.js";

/** How much of a refused view the next may be, by refusal. The steps steepen, as there are only three. */
export const SHRINK = [0.75, 0.5, 0.35] as const;
/** The same for its images, where the refusal does not say how many are allowed. */
const FEWER_IMAGES = [0.5, 0.35, 0.2];
/** How much larger than its estimate a prompt may be, before the model's ratio is known. */
const ESTIMATE_ERROR = 1.5;
/** The statuses that an overflow comes with, where its wording is not known. */
const SIZE_STATUSES = new Set([400, 413, 422, 500]);

const messagesSent = ({ view, shown }: Prepared) => [...within(shown, view.pinned), ...tailOf(view, shown)];

/** Learns from a refusal of the request's size. Gives `undefined` for any other answer. */
export function learnFromRefusal(models: Models, turn: Turn, { prepared, answer: { failure } }: Attempt) {
  const { size } = prepared;
  const outputCap = outputCapFor(turn, prepared);
  const collides = failure?.kind === "output-budget" && failure.limit !== undefined && outputCap !== undefined;
  if (failure?.kind !== "overflow" && !collides) return undefined;
  // The estimate of an image, or of an item that Pleat cannot read, is too rough to calibrate on.
  const rough = messagesSent(prepared).some(({ media, pin }) => media.length > 0 || pin);
  const estimate = rough ? 0 : size;
  const counted = models.learnFrom(turn.target, { countsOutput: collides, ...failure }, estimate);
  return { failure, outputCap, estimate, counted };
}

/** A cap that had to be lowered blindly stays low for a while, or every turn would be refused once. */
export function learnFromRecovery(models: Models, turn: Turn, { state: { retry } }: Prepared): void {
  if (retry?.outputCap && !retry.ceiling) models.profile(turn.target).acceptedCap.set(retry.outputCap);
}

/** The state for another try, or `undefined` where none would help. */
export async function retryAfter(models: Models, turn: Turn, attempt: Attempt): Promise<RetryState | undefined> {
  const { prepared, answer } = attempt;
  const { size, state } = prepared;
  const refusal = learnFromRefusal(models, turn, attempt);
  const refusals = (state.retry?.refusals ?? 0) + 1;
  const shrink = SHRINK[refusals - 1];
  if (shrink === undefined) return undefined;
  if (answer.failure?.kind === "image-count") return withFewerImages(models, turn, prepared, answer.failure.most);
  if (!refusal) return refusals === 1 && likelyTooLarge(attempt) ? { refusals } : undefined;

  const { failure, outputCap, estimate, counted } = refusal;
  const { window, ratio } = await models.limits(turn.target);
  const prompt = size * ratio;
  const next = { ...state.retry, refusals, onlyImages: false };
  const inTokens = failure.kind !== "overflow" || failure.unit === "tokens";

  // Where what is now known of the model explains the refusal, planning again is enough.
  const asked = prompt + (turn.request.fields.outputCap?.tokens ?? 0);
  const explained = prompt + (outputCap ?? 0) > window && (failure.limit ?? asked) >= window;
  // The prompt alone fits, so the cap was counted, whether or not the refusal says so.
  if (inTokens && explained && prompt <= window) models.profile(turn.target).countsOutput = true;
  if (inTokens && explained && (refusals === 1 || counted)) return next;
  if (failure.kind === "output-budget")
    return refusals > 1 && outputCap ? { ...next, outputCap: Math.floor(outputCap * shrink) } : undefined;

  // With no count of its own, the refusal still shows that the prompt reached the limit.
  const reached = (failure.limit ?? 0) - (failure.countsOutput ? (outputCap ?? 0) : 0);
  if (failure.limit && !counted) models.learnFrom(turn.target, { promptTokens: reached }, estimate);

  // A large cap is the likelier cause and the cheaper cure.
  if (inTokens && outputCap && (failure.countsOutput || !failure.limit)) {
    const nearlyExplained = outputCap > window / 4 && prompt * ESTIMATE_ERROR + outputCap > window;
    if (nearlyExplained) return { ...next, outputCap: Math.ceil(outputCap / 2) };
    if (!failure.limit && outputCap > prompt * 2) return { ...next, outputCap: Math.ceil(outputCap / 4) };
  }
  return { ...next, ceiling: size * shrink, guessing: inTokens && failure.limit === undefined && !failure.doubtful };
}

/** A view that is past a known window by the estimate was likely refused for that, whatever the words. */
function likelyTooLarge({ prepared: { size, budget, limits }, answer: { failure, status } }: Attempt): boolean {
  return failure?.kind === "other" && SIZE_STATUSES.has(status) && size > budget.limit && !isGuessed(limits);
}

/** Learns how many images a request may hold, and nothing about its window. */
function withFewerImages(models: Models, turn: Turn, prepared: Prepared, stated?: number): RetryState | undefined {
  const { size, state, history } = prepared;
  const earlier = state.retry?.refusals ?? 0;
  const share = FEWER_IMAGES[earlier] ?? 0;
  const messages = messagesSent(prepared);
  const [sent, live] = [imagesIn(messages), liveImages(history)];
  const guess = Math.max(1, live, Math.floor(sent * share));
  // A limit that the view seems to keep counts more than Pleat does, such as the pages of documents.
  const most = stated !== undefined && stated < sent ? stated : guess;
  const next = { onlyImages: true, ...state.retry, refusals: earlier + 1 };
  if (most < sent) models.profile(turn.target).mostImages.set(most);
  if (most < live) return undefined;
  if (most < sent) return next;
  // What Pleat cannot count or edit, such as the screenshots of a computer tool, can still be folded.
  const hidden = messages.some(({ opaque, media }) => opaque || media.some(({ kind }) => kind !== "image"));
  return hidden ? { ...next, ceiling: size * share } : undefined;
}
