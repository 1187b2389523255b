import type { Reply } from "../dialects/dialect.js";
import { dialectNamed, replyMessages } from "../dialects/index.js";
import { ApiError } from "../errors.js";
import type { Conversation } from "../history/conversation.js";
import { JsonError, joinList, withMembers } from "../json/bytes.js";
import type { Models } from "../models/models.js";
import type { RequestReader } from "../request/reader.js";
import type { ParsedRequest } from "../request/request.js";
import type { ClientCall, Turn } from "../request/turn.js";
import type { Metrics } from "../telemetry/metrics.js";
import { NO_PARTS } from "../upstream/target.js";
import type { Commands } from "./commands.js";
import type { TurnIdentifier } from "./identify.js";
import type { Mode } from "./mode.js";
import type { PassThrough } from "./passthrough.js";
import type { TurnRecorder } from "./record.js";
import { type ResponseWriter, relay } from "./relay.js";
import { reportOf } from "./report.js";
import type { Attempt } from "./send.js";
import type { StoredHistory } from "./stored-history.js";

/** Each step has been given what it needs in the composition root. */
interface Steps {
  reader: RequestReader;
  storedHistory: StoredHistory;
  identifier: TurnIdentifier;
  commands: Commands;
  mode: Mode;
  recorder: TurnRecorder;
  passThrough: PassThrough;
  models: Models;
  metrics: Metrics;
}

const NOTHING_STORED = "This conversation has no stored messages to compact. Send /compact in the chat.";

/** The way of a request. */
export class Pipeline {
  constructor(private readonly steps: Steps) {}

  async serve(call: ClientCall, writer: ResponseWriter): Promise<void> {
    const { identifier, commands, mode, passThrough } = this.steps;
    const request = call.compaction === "off" && !call.stored ? undefined : await this.#read(call);
    if (!request)
      return passThrough(
        { ...call, method: "POST", path: call.dialect.path, headers: { "x-pleat-action": "none" } },
        writer,
      );

    const [turn, state] = await identifier.identify(call, request, () => keepAlive(turn, writer));
    if (request.command) return commands.answer(turn, state, request.command, writer);

    const attempt = await mode.forward(turn, state);
    await this.#deliver(turn, attempt, writer).finally(attempt.release);
  }

  /** The same, for a request that holds only its new messages. */
  async serveStored(call: ClientCall, writer: ResponseWriter): Promise<void> {
    await this.steps.storedHistory.complete(call, await this.#read(call), (whole) => this.serve(whole, writer));
  }

  /** `/compact` for a conversation as it is stored, with no request from its client. */
  async compactStored(by: Pick<ClientCall, "caller" | "signal" | "log">, conversation: Conversation, focus?: string) {
    const { storedHistory, identifier, commands } = this.steps;
    const { tenant, id: label, model, seed } = conversation;
    const dialect = dialectNamed(conversation.dialect);
    const { system, messages } = await storedHistory.itemsOf(conversation, dialect);
    const body = withMembers(Buffer.from("{}"), { model, [dialect.listKey]: joinList([...system, ...messages]) });
    const options = { label, seed, compaction: "auto", stored: true, arrivedAt: performance.now() } as const;
    const call = { ...by, ...options, caller: { ...by.caller, tenant }, dialect, place: NO_PARTS, raw: body, body };
    const request = await this.#read(call);
    if (!request) throw new ApiError(409, "nothing_stored", NOTHING_STORED);
    const [turn, state] = await identifier.identify(call, { ...request, command: { name: "compact", focus } });
    return commands.compact(turn, state, focus);
  }

  #read({ caller, dialect, body, seed }: ClientCall): Promise<ParsedRequest | undefined> {
    return this.steps.reader.read(caller.tenant, dialect, body, seed).catch((error: unknown) => {
      if (!(error instanceof JsonError)) throw error;
      throw new ApiError(400, "invalid_json", `The request body is not JSON that Pleat accepts: ${error.message}.`);
    });
  }

  /** Relays the answer, and records the turn before it ends. */
  #deliver(turn: Turn, { prepared, answer, calibrate }: Attempt, writer: ResponseWriter): Promise<void> {
    const { mode, recorder, models, metrics } = this.steps;
    const { dialect, fields } = turn.request;
    // A retry that failed has recovered nothing.
    const state = answer.failure ? { ...prepared.state, retry: undefined } : prepared.state;
    const report = reportOf(turn, prepared, state);
    metrics.turn(report);
    if (state.retry) metrics.overflow("recovered");
    if (state.retry?.guessing) models.guess(turn.target, report.window);

    const headers = mode.headers(turn, report);
    const settle = async (reply: Reply | undefined) => {
      calibrate?.(reply?.usage.input);
      // A stored history would otherwise hold a question that the client is about to send again.
      if (!reply && turn.call.stored) return headers;
      const messages = replyMessages(dialect, reply?.items ?? []);
      const stored = await recorder.turn(turn, prepared, report, messages);
      if (reply)
        await mode.engine.afterTurn?.(
          turn,
          messages.map(({ content }) => content),
        );
      return stored ? headers : mode.headers(turn, reportOf(turn, prepared, { ...state, storeFailed: true }));
    };
    const notice = report.switched && !fields.structured ? mode.notice(prepared) : "";
    return relay(answer, writer, { dialect, notice, headers, settle });
  }
}

function keepAlive({ request, conversation }: Turn, writer: ResponseWriter): void {
  if (request.fields.stream) writer.expectWait(request.dialect, { "x-conversation-id": conversation.id });
}
