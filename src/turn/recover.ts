import { isStaleReasoning } from "../../providers/index.js";
import { isWhole, tailOf } from "../context/view.js";
import type { Engine, Prepared } from "../engine/engine.js";
import { TooLongError } from "../errors.js";
import { within } from "../history/groups.js";
import { tokensBetween } from "../history/message.js";
import { type EstimatedTokens, toModelTokens } from "../history/tokens.js";
import type { Models } from "../models/models.js";
import type { Turn } from "../request/turn.js";
import type { Metrics } from "../telemetry/metrics.js";
import { learnFromRecovery, retryAfter } from "./refusals.js";
import { type Attempt, outputCapFor, type TurnSender } from "./send.js";

/** Gets a turn answered, with less and less for as long as the upstream refuses its size. */
export class Recovery {
  constructor(private readonly deps: { engine: Engine; sender: TurnSender; models: Models; metrics: Metrics }) {}

  async sendUntilItFits(turn: Turn, prepared: Prepared, refused = 0): Promise<Attempt> {
    const { size, limits } = prepared;
    if (limits.silent && size * limits.ratio > limits.window) throw cannotFit(turn, prepared, false);

    const sent = await this.deps.sender.send(turn, prepared);
    const attempt = { ...sent, retries: refused + (sent.retries ?? 0) };
    if (!attempt.answer.failure) {
      learnFromRecovery(this.deps.models, turn, prepared);
      return attempt;
    }

    const smaller = (await this.#withoutThinking(turn, attempt)) ?? (await this.#prepareSmaller(turn, attempt));
    if (!smaller) return this.#giveUp(turn, attempt);
    attempt.answer.cancel();
    return this.sendUntilItFits(turn, smaller, attempt.retries + 1);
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
      return { ...attempt, prepared: { ...prepared, state }, answer: { ...answer, failure: undefined } };
    }
    answer.cancel();
    this.deps.metrics.overflow("failed");
    throw cannotFit(turn, { ...prepared, limits: await this.deps.models.limits(turn.target) }, true);
  }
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
  return new TooLongError(message, toModelTokens(size, limits.ratio), limits.window);
}
