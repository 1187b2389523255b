import { randomBytes } from "node:crypto";
import { blankConversation, type Conversation } from "../history/conversation.js";
import { shortHash } from "../history/identity.js";
import type { History } from "../history/message.js";
import type { ParsedRequest } from "../request/request.js";
import type { Store } from "../store/store.js";
import { routeModel } from "../upstream/target.js";
import { permittedTarget } from "./targets.js";
import type { ClientCall, Services, Turn } from "./turn.js";

/** Requests that share this many messages are one conversation, even where Pleat saw none of them made. */
const SURELY_SHARED = 12;

const hasReply = (history: History, end = history.length) =>
  history.some(({ role }, index) => role === "assistant" && index < end);
const tag = (text: string) => Buffer.from(shortHash(text), "base64url").toString("hex", 0, 8);
const randomId = () => `chat-${randomBytes(8).toString("hex")}`;

/** Works out whose conversation a request continues, and where it goes. */
export async function identify(
  services: Services,
  call: ClientCall,
  request: ParsedRequest,
  waiting: () => void,
): Promise<Turn> {
  const { settings, guard } = services;
  const { history } = request;
  const target = permittedTarget(settings.routes, routeModel(settings.routes, request.fields.model), call);
  const label = call.label === undefined || call.stored ? call.label : labelAfter(call.label, request.seed);
  const found = await guard.attempt((store) =>
    label === undefined ? recognise(store, call.caller.tenant, request) : named(store, call.caller.tenant, label),
  );
  const conversation =
    found?.value ??
    blankConversation(call.caller.tenant, label ?? `chat-${tag(history.slice(0, 2).at(-1)?.hash ?? request.seed)}`);
  const isSideCall =
    conversation.firstMessageHash !== "" &&
    history[0]?.hash !== conversation.firstMessageHash &&
    !hasReply(history) &&
    !request.command;
  const deadline = Date.now() + settings.compaction.timeoutMs;
  return {
    services,
    call,
    request,
    target,
    conversation,
    isSideCall,
    deadline,
    waiting,
    waited: false,
    storeFailed: !found,
  };
}

/** After `/new` the client's label names a new conversation, whether it sends the old label or the new. */
export function labelAfter(label: string, seed: string): string {
  return seed === "" ? label : `${label.replace(/~[0-9a-f]{16}$/, "")}~${tag(seed)}`;
}

async function named(store: Store, tenant: string, id: string): Promise<Conversation> {
  return (await store.conversations.get(tenant, id)) ?? blankConversation(tenant, id);
}

async function recognise(store: Store, tenant: string, { history, seed }: ParsedRequest): Promise<Conversation> {
  const lastReply = history.findLast(({ role }) => role === "assistant");
  const continued = lastReply && (await store.conversations.endingAt(tenant, lastReply.hash));
  if (continued) return continued;
  // An opening message is a new chat, however many others opened the same way.
  const near = history.length > 1 ? await store.conversations.closest(tenant, history) : undefined;
  if (near && continues(history, near.conversation, near.shared)) return near.conversation;

  // An id that follows from the history is the same for requests that arrive together.
  const basis = lastReply ? history.at(-1)?.hash : seed;
  const derived = basis ? await named(store, tenant, `chat-${tag(basis)}`) : undefined;
  return derived && (lastReply || derived.firstMessageHash === "") ? derived : blankConversation(tenant, randomId());
}

/** Sharing a greeting or a set of examples is not enough: the history must go past the other's first request. */
function continues(history: History, other: Conversation, shared: number): boolean {
  if (shared > other.firstRequestLength || shared >= SURELY_SHARED) return true;
  const unanswered = other.lastRequest.hash === history[shared - 1]?.hash && history.length > shared;
  return shared === other.firstRequestLength && (unanswered || hasReply(history, shared));
}
