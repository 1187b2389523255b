import { bodyOf, dialectNamed } from "../dialects/index.js";
import { ApiError } from "../errors.js";
import type { Conversation } from "../history/conversation.js";
import { JsonError, withMembers } from "../json/bytes.js";
import { asObject, parseJson } from "../json/values.js";
import { Claim } from "../request/memory.js";
import type { RequestReader } from "../request/reader.js";
import { renderView } from "../request/render.js";
import type { ParsedRequest, Unread } from "../request/request.js";
import type { ClientCall, Turn } from "../request/turn.js";
import { usualPlace } from "../upstream/target.js";
import type { Commands } from "./commands.js";
import type { Delivery } from "./deliver.js";
import type { TurnIdentifier } from "./identify.js";
import type { Mode } from "./mode.js";
import { type PassThrough, unread } from "./passthrough.js";
import type { ResponseWriter } from "./relay.js";
import type { StoredHistory } from "./stored-history.js";

/** Each step has been given what it needs in the composition root. */
interface Steps {
  reader: RequestReader;
  storedHistory: StoredHistory;
  identifier: TurnIdentifier;
  commands: Commands;
  mode: Mode;
  delivery: Delivery;
  passThrough: PassThrough;
}

type Requester = Pick<ClientCall, "caller" | "signal" | "log">;

const NOTHING_STORED = "This conversation has no stored messages to compact. Send /compact in the chat.";

/** The way of a request. */
export class Pipeline {
  constructor(private readonly steps: Steps) {}

  async serve(call: ClientCall, writer: ResponseWriter): Promise<void> {
    const { identifier, commands, mode, delivery, passThrough } = this.steps;
    if (call.compaction === "off" && !call.stored) return passThrough(call, writer, { "x-pleat-action": "none" });
    const request = await this.#read(call);
    const wanted = request === "provider-history" && mode.folds && call.dialect.historyWanted?.(call.caller.headers);
    if (wanted) throw wanted;
    if (typeof request === "string") return passThrough(call, writer, unread(request, call.log));

    const [turn, state] = await identifier.identify(call, request, () => keepAlive(turn, writer));
    if (request.command) return commands.answer(turn, state, request.command, writer);

    const attempt = await mode.forward(turn, state);
    await delivery.deliver(turn, attempt, writer).finally(attempt.release);
  }

  /** The same, for a request that holds only its new messages. */
  async serveStored(call: ClientCall, writer: ResponseWriter): Promise<void> {
    const sent = await this.#read(call);
    await this.steps.storedHistory.complete(call, typeof sent === "string" ? undefined : sent, (whole) =>
      this.serve(whole, writer),
    );
  }

  /** A request for the provider to compact the messages in it. Commands and stored history are for turns only. */
  async serveCompaction(sent: ClientCall, writer: ResponseWriter): Promise<void> {
    const { identifier, mode, delivery, passThrough } = this.steps;
    const call = { ...sent, stored: false };
    if (call.compaction === "off") return passThrough(call, writer, { "x-pleat-action": "none" });
    const request = await this.#read(call);
    if (typeof request === "string") return passThrough(call, writer, unread(request, call.log));
    if (request.history.length === 0) return passThrough(call, writer, unread("no-messages", call.log));

    const [turn, state] = await identifier.identify(call, { ...request, command: undefined });
    const attempt = await mode.forward(turn, state);
    await delivery.deliverUnrecorded(turn, attempt, writer).finally(attempt.release);
  }

  /** A request to count a turn's tokens. It gets the view as it stands, and neither makes nor stores anything. */
  async serveCount(call: ClientCall, writer: ResponseWriter): Promise<void> {
    const { identifier, storedHistory, mode, passThrough } = this.steps;
    const request = await this.#read(call);
    if (typeof request === "string") return passThrough(call, writer);
    // A `/new` would restart the stored conversation, and nothing stored counts after it.
    if (call.stored && !call.conversation && request.seed === "")
      return storedHistory.complete(call, request, (whole) => this.serveCount(whole, writer));
    // Agents count single files too, and finding a window may load a model.
    if (!mode.folds || call.compaction === "off" || request.history.length < 2) return passThrough(call, writer);

    const [turn, state] = await identifier.identify(call, { ...request, command: undefined });
    const { view, checkpoint } = await (mode.engine.preview?.(turn, state) ?? mode.engine.inspect(turn, state));
    const headers = { "x-pleat-action": checkpoint ? "reused" : "none" };
    return passThrough({ ...call, rewritten: renderView(request, view, checkpoint) }, writer, headers);
  }

  /** `/compact` for a conversation as it is stored, with no request from its client. */
  compactStored(by: Requester, conversation: Conversation, focus?: string) {
    const claim = new Claim();
    return this.#compactStored({ claim, ...by }, conversation, focus).finally(() => claim.release());
  }

  async #compactStored(by: Requester & { claim: Claim }, conversation: Conversation, focus?: string) {
    const { storedHistory, identifier, commands } = this.steps;
    const { tenant, id: label, model, seed } = conversation;
    const dialect = dialectNamed(conversation.dialect);
    const { system, messages } = await storedHistory.itemsOf(conversation, dialect, by.claim);
    const listed = bodyOf(dialect, [Buffer.from(`{"${dialect.listKey}":[`), Buffer.from("]}")], system, messages);
    const body = withMembers(listed, { ...asObject(parseJson(conversation.routing)), model });
    const options = {
      label,
      seed,
      conversation,
      compaction: "auto",
      stored: true,
      arrivedAt: performance.now(),
    } as const;
    const route = { dialect, api: dialect.api, method: "POST", path: dialect.path, place: usualPlace(dialect.api) };
    const call = { ...by, ...options, ...route, caller: { ...by.caller, tenant }, raw: body, body };
    const request = await this.#read(call);
    if (typeof request === "string") throw new ApiError(409, "nothing_stored", NOTHING_STORED);
    const [turn, state] = await identifier.identify(call, { ...request, command: { name: "compact", focus } });
    return commands.compact(turn, state, focus);
  }

  #read({ caller, dialect, body, seed, claim }: ClientCall): Promise<ParsedRequest | Unread> {
    return this.steps.reader.read(caller.tenant, dialect, body, seed, claim).catch((error: unknown) => {
      if (!(error instanceof JsonError)) throw error;
      throw new ApiError(400, "invalid_json", `The request body is not JSON that Pleat accepts: ${error.message}.`);
    });
  }
}

function keepAlive({ request, conversation }: Turn, writer: ResponseWriter): void {
  if (request.fields.stream) writer.expectWait(request.dialect, { "x-conversation-id": conversation.id });
}
