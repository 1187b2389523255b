import { randomBytes } from "node:crypto";
import type { Dialect } from "../dialects/dialect.js";
import { bodyOf, storedAs, systemMessagesAs } from "../dialects/index.js";
import { ApiError } from "../errors.js";
import { blankConversation, type Conversation, conversationKey } from "../history/conversation.js";
import { textContent } from "../history/message.js";
import { latestHistory } from "../history/transcript.js";
import { encode } from "../json/bytes.js";
import { footprintOfStored } from "../request/footprint.js";
import type { Claim } from "../request/memory.js";
import { bytesOf, type ParsedRequest, systemItemsOf } from "../request/request.js";
import type { ClientCall } from "../request/turn.js";
import type { StoreGuard } from "../store/guard.js";
import type { Leaser } from "../store/leases.js";
import type { Store } from "../store/store.js";
import { labelAfter, storedOrBlank } from "./identify.js";

const MOST_RESTARTS = 1000;
const NOT_STORED =
  "This conversation went on while transcripts were off, so its messages are not stored. Send its whole history once.";

/** Supplies the history for requests that hold only new messages. */
export class StoredHistory {
  constructor(
    private readonly guard: StoreGuard,
    private readonly leaser: Leaser,
    private readonly transcripts: boolean,
  ) {}

  /** Runs `serve` on what a stateless client would have sent. Two such requests never interleave. */
  async complete(call: ClientCall, sent: ParsedRequest | undefined, serve: (whole: ClientCall) => Promise<void>) {
    const { dialect, label, caller } = call;
    const needs = (code: string, what: string) => new ApiError(400, code, `x-pleat-history: stored needs ${what}.`);
    if (!sent) throw needs("invalid_request", `a list of new messages in "${dialect.listKey}"`);
    if (!caller.trusted) throw new ApiError(401, "invalid_api_key", "Stored history needs a Pleat key on this server.");
    if (label === undefined) throw needs("missing_conversation_id", "an x-conversation-id header");
    if (!this.transcripts)
      throw new ApiError(400, "transcripts_off", "This server stores no transcripts, so it has no history to supply.");

    const release = await this.leaser.lease(caller.tenant, `turn ${label.replace(/~[0-9a-f]{16}$/, "")}`, call.signal);
    try {
      const found = await this.guard.require((store) => this.#newest(store, caller.tenant, label));
      // A `/new` anywhere in the request has given it a seed.
      const conversation = sent.seed === "" ? found : await this.#restart(found, label, call.signal);
      const stored = await this.itemsOf(conversation, dialect, call.claim);
      const own = systemItemsOf(sent);
      // The restart is done, so the command is there only to be answered.
      const command = sent.command ? dialect.items(textContent("user", commandText(sent))).map(encode) : [];
      const messages = [...stored.messages, ...sent.history.map((message) => bytesOf(sent, message)), ...command];
      const body = bodyOf(dialect, sent.envelope, own.length > 0 ? own : stored.system, messages);
      const { "content-encoding": _coding, ...headers } = caller.headers;
      const { id, seed } = conversation;
      await serve({ ...call, caller: { ...caller, headers }, raw: body, body, label: id, seed, conversation });
    } finally {
      await release();
    }
  }

  /** A conversation's system messages and active branch, as items of `dialect`. */
  async itemsOf(conversation: Conversation, dialect: Dialect, claim: Claim) {
    claim.grow(footprintOfStored(await this.guard.require(({ transcripts }) => transcripts.size(conversation))));
    return this.guard.require(async ({ transcripts }) => {
      const system = systemMessagesAs(dialect, await transcripts.systemMessages(conversation));
      // No wait comes between the rows and their Buffers, so one request at a time holds rows.
      const branch = latestHistory(await transcripts.messages(conversation), conversation);
      if (branch.some(({ body }) => body === null)) throw new ApiError(409, "nothing_stored", NOT_STORED);
      // The marks of all earlier requests together would be too many.
      const unmarked = (items: Buffer[]) => (dialect.unmarked ? items.map(dialect.unmarked) : items);
      return { system: unmarked(system), messages: unmarked(storedAs(dialect, branch)) };
    });
  }

  /** The client may go on using an id after `/new`. */
  async #newest(store: Store, tenant: string, id: string, hops = 0): Promise<Conversation> {
    await this.guard.catchUp(conversationKey(tenant, id));
    const conversation = await storedOrBlank(store, tenant, id);
    const next = hops < MOST_RESTARTS ? conversation.restartedAs : null;
    return next === null ? conversation : this.#newest(store, tenant, next, hops + 1);
  }

  async #restart(old: Conversation, label: string, signal: AbortSignal): Promise<Conversation> {
    const next = blankConversation(old.tenant, labelAfter(old.id, randomBytes(8).toString("hex")));
    await this.guard.insist((store) => restart(store, old, next, label), signal);
    return next;
  }
}

function commandText({ command }: ParsedRequest): string {
  return `/${command?.name} ${command?.name === "compact" ? (command.focus ?? "") : ""}`;
}

/** The new conversation keeps the system prompt, as it would for a stateless client. */
async function restart(store: Store, old: Conversation, next: Conversation, label: string): Promise<void> {
  const system = await store.transcripts.systemMessages(old);
  const record = (conversation: Conversation, changes: Partial<Conversation>, systemMessages?: string) =>
    store.recorder.record({
      conversation,
      changes,
      systemMessages,
      chain: [],
      dialect: system?.dialect ?? old.dialect,
    });
  await record(next, { model: old.model }, system?.body);
  // The client's own id leads straight to the newest, however many came in between.
  const named = label === old.id ? undefined : await store.conversations.get(old.tenant, label);
  for (const earlier of named ? [old, named] : [old])
    await record(earlier, { restartedAs: next.id, updatedAt: earlier.updatedAt });
}
