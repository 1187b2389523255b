import { isStaleReasoning } from "../../providers/index.js";
import { imagesIn, liveImages } from "../context/images.js";
import { isWhole, tailOf } from "../context/view.js";
import type { Engine, Prepared, RetryState } from "../engine/engine.js";
import { ApiError } from "../errors.js";
import { within } from "../history/groups.js";
import { tokensBetween } from "../history/message.js";
import { type EstimatedTokens, toModelTokens } from "../history/tokens.js";
import { isGuessed, type Models } from "../models/models.js";
import type { Turn } from "../request/turn.js";
import type { Metrics } from "../telemetry/metrics.js";
import { type Attempt, outputCapFor, type TurnSender } from "./send.js";

/** How much of a refused view the next may be, by refusal. The steps steepen, as there are only three. */
const SHRINK = [0.75, 0.5, 0.35];
/** The same for its images, where the refusal does not say how many are allowed. */
const FEWER_IMAGES = [0.5, 0.35, 0.2];
/** The statuses that an overflow comes with, where its wording is not known. */
const SIZE_STATUSES = new Set([400, 413, 422, 500]);

/** Gets a turn answered, with less and less for as long as the upstream refuses its size. */
export class Recovery {
  constructor(private readonly deps: { engine: Engine; sender: TurnSender; models: Models; metrics: Metrics }) {}

  async sendUntilItFits(turn: Turn, prepared: Prepared): Promise<Attempt> {
    const { size, limits } = prepared;
    if (limits.silent && size * limits.ratio > limits.window) throw cannotFit(turn, prepared, false);

    const attempt = await this.deps.sender.send(turn, prepared);
    if (!attempt.answer.failure) return attempt;

    const smaller = (await this.#withoutThinking(turn, attempt)) ?? (await this.#prepareSmaller(turn, attempt));
    if (!smaller) return this.#giveUp(turn, attempt);
    attempt.answer.cancel();
    return this.sendUntilItFits(turn, smaller);
  }

  /** Thinking may have been made under a view that was not recorded. In a chat that Pleat never changed, it is the client's affair. */
  async #withoutThinking(turn: Turn, { prepared, answer }: Attempt): Promise<Prepared | undefined> {
    const { view, history, state } = prepared;
    const { changes, thinkingFrom } = turn.conversation.lastView;
    const changed = !isWhole(view, history) || changes !== "" || thinkingFrom > 0;
    const kept = history.some(({ bound }, at) => bound && at >= view.thinkingFrom);
    if (!changed || !kept || !isStaleReasoning(answer.text)) return undefined;
    return this.deps.engine.prepare(turn, { ...state, thinkingRefused: true });
  }

  /** A view that asks for less than the refused one, and by as much as the refusal demands. */
  async #prepareSmaller(turn: Turn, attempt: Attempt): Promise<Prepared | undefined> {
    const retry = await retryAfter(this.deps.models, turn, attempt);
    if (!retry) return undefined;
    turn.call.log.info(
      { conversation: turn.conversation.key },
      `context overflow detected (attempt ${retry.refusals}/3)`,
    );
    const last = attempt.prepared;
    const next = await this.deps.engine.prepare(turn, { ...last.state, retry });
    if (next.size > Math.min(last.size, retry.ceiling ?? Infinity)) return undefined;
    return next.size < last.size || (outputCapFor(turn, next) ?? 0) < (outputCapFor(turn, last) ?? 0)
      ? next
      : undefined;
  }

  /** An overflow that stays becomes Pleat's own error. Any other failure is the client's to see as it came. */
  async #giveUp(turn: Turn, attempt: Attempt): Promise<Attempt> {
    const { prepared, answer } = attempt;
    if (answer.failure?.kind !== "overflow") return attempt;
    if (answer.failure.inferred) {
      // Sending less did not help, so the reply may be empty for a reason of its own, and teaches no window.
      const state = { ...prepared.state, retry: undefined };
      return { prepared: { ...prepared, state }, answer: { ...answer, failure: undefined } };
    }
    answer.cancel();
    this.deps.metrics.overflow("failed");
    throw cannotFit(turn, { ...prepared, limits: await this.deps.models.limits(turn.target) }, true);
  }
}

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

/** The state for another try, or `undefined` where none would help. */
async function retryAfter(models: Models, turn: Turn, attempt: Attempt): Promise<RetryState | undefined> {
  const { size, state, budget } = attempt.prepared;
  const { failure: heard, status } = attempt.answer;
  const refusal = learnFromRefusal(models, turn, attempt);
  const refusals = (state.retry?.refusals ?? 0) + 1;
  const shrink = SHRINK[refusals - 1];
  if (shrink === undefined) return undefined;
  if (heard?.kind === "image-count") return retryWithFewerImages(models, turn, attempt.prepared, heard.most, refusals);
  // A view that is past a known window by the estimate was likely refused for that, whatever the words.
  const likely = heard?.kind === "other" && SIZE_STATUSES.has(status) && size > budget.limit;
  if (!refusal) return likely && refusals === 1 && !isGuessed(attempt.prepared.limits) ? { refusals } : undefined;

  const { failure, outputCap, estimate, counted } = refusal;
  const { window, ratio } = await models.limits(turn.target);
  const prompt = size * ratio;
  const next = { ...state.retry, refusals, onlyImages: false };
  const inTokens = failure.kind !== "overflow" || failure.unit === "tokens";

  // Where what is now known of the model explains the refusal, planning again is enough.
  const asked = prompt + (turn.request.fields.outputCap?.tokens ?? 0);
  const explained = prompt + (outputCap ?? 0) > window && (failure.limit ?? asked) >= window;
  if (inTokens && explained && (refusals === 1 || counted)) return next;
  if (failure.kind === "output-budget")
    return refusals > 1 && outputCap ? { ...next, outputCap: Math.floor(outputCap * shrink) } : undefined;

  // Where the cap is most of what was asked for, it is the likelier cause and the cheaper cure.
  if (inTokens && !failure.limit && outputCap && outputCap > prompt * 2)
    return { ...next, outputCap: Math.ceil(outputCap / 4) };
  // With no count of its own, the refusal still shows that the prompt reached the limit.
  const reached = (failure.limit ?? 0) - (failure.countsOutput ? (outputCap ?? 0) : 0);
  if (failure.limit && !counted) models.learnFrom(turn.target, { promptTokens: reached }, estimate);
  return { ...next, ceiling: size * shrink, guessing: inTokens && failure.limit === undefined };
}

/** Learns how many images a request may hold, and nothing about its window. */
function retryWithFewerImages(
  models: Models,
  turn: Turn,
  prepared: Prepared,
  stated: number | undefined,
  refusals: number,
) {
  const { size, state, history } = prepared;
  const messages = messagesSent(prepared);
  const [sent, live] = [imagesIn(messages), liveImages(history)];
  const guess = Math.max(1, live, Math.floor(sent * (FEWER_IMAGES[refusals - 1] ?? 0)));
  // A limit that the view seems to keep counts more than Pleat does, such as the pages of documents.
  const most = stated !== undefined && stated < sent ? stated : guess;
  const next: RetryState = { onlyImages: true, ...state.retry, refusals };
  if (most < sent) models.profile(turn.target).mostImages.set(most);
  if (most < live) return undefined;
  if (most < sent) return next;
  // What Pleat cannot count or edit, such as the screenshots of a computer tool, can still be folded.
  const hidden = messages.some(({ opaque, media }) => opaque || media.some(({ kind }) => kind !== "image"));
  return hidden ? { ...next, ceiling: size * (FEWER_IMAGES[refusals - 1] ?? 0) } : undefined;
}

/** Says what fills the window. */
function cannotFit({ request }: Turn, { view, shown, size, budget, limits, checkpoint }: Prepared, refused: boolean) {
  const tokens = (estimate: EstimatedTokens) => toModelTokens(estimate, limits.ratio).toLocaleString("en");
  const pinned = within(shown, view.pinned);
  const kept = `${tailOf(view, shown).length + pinned.length} kept of ${request.history.length} messages`;
  const parts = [
    `${tokens(request.systemTokens)} in the system prompt`,
    `${tokens(request.toolTokens)} in tool definitions`,
    ...(checkpoint ? [`${tokens(checkpoint.tokens)} in the summary of earlier messages`] : []),
    `${tokens(size - budget.fixed - (checkpoint?.tokens ?? 0))} in ${kept}`,
  ];
  const window = limits.source === "default" ? "" : ` of ${limits.window.toLocaleString("en")} tokens`;
  const verdict = refused ? "The upstream refused it" : "The upstream would cut it without notice";
  const mostlyFixed = budget.fixed > tokensBetween(pinned, 0) && budget.fixed * 2 > size;
  const advice = mostlyFixed ? "Shorten the system prompt or send fewer tools" : "Shorten the latest messages";
  const message = `This request does not fit the model's context window${window}. ${verdict}, and Pleat cannot make it smaller. It takes about ${tokens(size)} tokens: ${parts.join(", ")}. ${advice}, or use a model with a larger window.`;
  return new ApiError(400, "context_length_exceeded", message);
}
