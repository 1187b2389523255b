import { EventEmitter } from "node:events";
import type { Reply } from "../dialects/dialect.js";
import { replyMessages } from "../dialects/index.js";
import type { Content } from "../history/message.js";
import type { Models } from "../models/models.js";
import { withoutTrigger } from "../request/provider-compaction.js";
import type { Turn } from "../request/turn.js";
import type { Metrics } from "../telemetry/metrics.js";
import type { Mode } from "./mode.js";
import type { TurnRecorder } from "./record.js";
import { SHRINK } from "./refusals.js";
import { type ResponseWriter, relay } from "./relay.js";
import { relayStored } from "./relay-stored.js";
import { type Report, reportOf } from "./report.js";
import type { Attempt } from "./send.js";

/** Relays an answer with Pleat's report on it, and records the turn before it ends. */
export class Delivery {
  /** A turn that the upstream refused is `answered` with no report. */
  readonly events = new EventEmitter<{ answered: [Turn, Report | undefined]; replied: [readonly Content[]] }>();

  constructor(private readonly deps: { mode: Mode; recorder: TurnRecorder; models: Models; metrics: Metrics }) {}

  deliver(turn: Turn, attempt: Attempt, writer: ResponseWriter): Promise<void> {
    const { mode, recorder, models } = this.deps;
    const { prepared, answer, calibrate } = attempt;
    const { dialect, fields } = turn.request;
    const { state, report } = this.#report(turn, attempt);
    if (state.retry?.guessing && !answer.reply?.blank) models.guess(turn.target, report.window);

    const headers = mode.headers(turn, report);
    const settle = async (reply: Reply | undefined) => {
      calibrate?.(reply?.usage.input);
      // A stream that had begun cannot be tried again, but the client's next try can be smaller.
      if (reply?.blank === "window") models.guess(turn.target, prepared.size * prepared.limits.ratio * SHRINK[0]);
      // A stored history would otherwise hold a question that the client is about to send again.
      if (!reply && turn.call.stored) return headers;
      const messages = replyMessages(dialect, reply);
      this.events.emit(
        "replied",
        messages.map(({ content }) => content),
      );
      const remembered = withoutTrigger(turn);
      const stored = await recorder.turn(remembered, attempt, report, messages, reply?.usage);
      if (reply) await mode.engine.afterTurn?.(remembered, messages);
      return stored ? headers : mode.headers(turn, reportOf(turn, prepared, { ...state, storeFailed: true }));
    };
    const notice = report.switched && !fields.structured ? mode.notice(prepared) : "";
    return (turn.call.stored ? relayStored : relay)(answer, writer, { dialect, notice, headers, settle });
  }

  /** For an answer that is no reply. It gets no notice, and leaves the conversation and the model's profile as they are. */
  deliverUnrecorded(turn: Turn, attempt: Attempt, writer: ResponseWriter): Promise<void> {
    const headers = this.deps.mode.headers(turn, this.#report(turn, attempt).report);
    const options = { dialect: turn.request.dialect, notice: "", headers, settle: async () => headers };
    return relay(attempt.answer, writer, options);
  }

  #report(turn: Turn, { prepared, answer }: Attempt) {
    // A retry that failed has recovered nothing.
    const state = answer.failure ? { ...prepared.state, retry: undefined } : prepared.state;
    const report = reportOf(turn, prepared, state);
    this.deps.metrics.turn(report);
    this.events.emit("answered", turn, answer.failure ? undefined : report);
    if (state.retry) this.deps.metrics.overflow("recovered");
    return { state, report };
  }
}
