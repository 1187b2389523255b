import { randomBytes } from "node:crypto";
import type { Dialect } from "../dialects/dialect.js";
import { storedAs, systemMessagesAs } from "../dialects/index.js";
import { ApiError } from "../errors.js";
import { blankConversation, type Conversation } from "../history/conversation.js";
import { branchTo } from "../history/transcript.js";
import { encode, joinBytes } from "../json/bytes.js";
import { bytesOf, type ParsedRequest, textContent } from "../request/request.js";
import type { Release } from "../store/leases.js";
import type { Store } from "../store/store.js";
import { labelAfter } from "./identify.js";
import type { ClientCall, Services } from "./turn.js";

const MOST_RESTARTS = 1000;

/**
 * Turns a request that holds only new messages into the one that a stateless client would have sent. The
 * conversation stays locked until `release`, so that two such requests never interleave.
 */
export async function withStoredHistory(
  services: Services,
  call: ClientCall,
  sent: ParsedRequest,
): Promise<{ call: ClientCall; release: Release }> {
  const { guard, leaser, settings } = services;
  const { tenant, trusted } = call.caller;
  if (!trusted) throw new ApiError(401, "invalid_api_key", "Stored history needs a Pleat key on this server.");
  if (call.label === undefined)
    throw new ApiError(400, "missing_conversation_id", "x-pleat-history: stored needs an x-conversation-id header.");
  if (!settings.storage.transcripts)
    throw new ApiError(400, "transcripts_off", "This server stores no transcripts, so it has no history to supply.");

  const { label } = call;
  const release = await leaser.lease(tenant, `turn ${label.replace(/~[0-9a-f]{16}$/, "")}`, call.signal);
  try {
    let conversation = await guard.require((store) => newest(store, tenant, label));
    // A `/new` anywhere in the request has given it a seed.
    if (sent.seed !== "") conversation = await guard.require((store) => restart(store, conversation, label));
    const stored = await guard.require((store) => storedItems(store, conversation, call.dialect));
    const systemMessages =
      sent.systemMessages.length > 0 ? sent.systemMessages.map(({ bytes }) => bytes) : stored.systemMessages;
    // Pleat has done the restart, so the command is spent but for its answer.
    const command = sent.command ? [encode(call.dialect.items(textContent("user", commandText(sent)))[0])] : [];
    const body = joinBytes(
      sent.frame[0],
      [...systemMessages, ...stored.messages, ...sent.history.map((message) => bytesOf(sent, message)), ...command],
      sent.frame[1],
    );
    const { "content-encoding": _coding, ...headers } = call.caller.headers;
    return {
      call: {
        ...call,
        caller: { ...call.caller, headers },
        raw: body,
        body,
        label: conversation.id,
        seed: conversation.seed,
      },
      release,
    };
  } catch (error) {
    await release();
    throw error;
  }
}

function commandText({ command }: ParsedRequest): string {
  return `/${command?.name} ${command?.name === "compact" ? (command.focus ?? "") : ""}`;
}

/** The client may go on using an id after `/new`. */
async function newest(store: Store, tenant: string, id: string): Promise<Conversation> {
  let conversation = (await store.conversations.get(tenant, id)) ?? blankConversation(tenant, id);
  for (let hops = 0; conversation.restartedAs !== null && hops < MOST_RESTARTS; hops++) {
    conversation =
      (await store.conversations.get(tenant, conversation.restartedAs)) ??
      blankConversation(tenant, conversation.restartedAs);
  }
  return conversation;
}

/** The new conversation keeps the system prompt, as it would for a stateless client. */
async function restart(store: Store, old: Conversation, label: string): Promise<Conversation> {
  const next = blankConversation(old.tenant, labelAfter(old.id, randomBytes(8).toString("hex")));
  const systemMessages = await store.transcripts.systemMessages(old);
  const empty = { chain: [], dialect: systemMessages?.dialect ?? old.dialect };
  await store.recorder.record({
    ...empty,
    conversation: next,
    changes: { model: old.model },
    systemMessages: systemMessages?.body,
  });
  // The client's own id leads straight to the newest, however many came in between.
  const named = label === old.id ? undefined : await store.conversations.get(old.tenant, label);
  for (const conversation of named ? [old, named] : [old])
    await store.recorder.record({
      ...empty,
      conversation,
      changes: { restartedAs: next.id, updatedAt: conversation.updatedAt },
    });
  return next;
}

/** A conversation's active branch and system messages, as items of `dialect`. */
export async function storedItems(
  store: Store,
  conversation: Conversation,
  dialect: Dialect,
): Promise<{ systemMessages: Buffer[]; messages: Buffer[] }> {
  const branch = branchTo(await store.transcripts.messages(conversation), conversation.head.hash);
  if (branch.some(({ body }) => body === null))
    throw new ApiError(
      409,
      "nothing_stored",
      "This conversation went on while transcripts were off, so its messages are not stored. Send its whole history once.",
    );
  return {
    systemMessages: systemMessagesAs(dialect, await store.transcripts.systemMessages(conversation)),
    messages: storedAs(dialect, branch),
  };
}
