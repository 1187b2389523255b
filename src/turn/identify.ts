import { randomBytes } from "node:crypto";
import { ANYONE, type Caches } from "../caches.js";
import type { Settings } from "../config/settings.js";
import type { TurnState } from "../engine/engine.js";
import { blankConversation, type Conversation, clientIdOf } from "../history/conversation.js";
import { shortHash } from "../history/identity.js";
import type { History } from "../history/message.js";
import type { ParsedRequest } from "../request/request.js";
import type { ClientCall, Turn } from "../request/turn.js";
import type { StoreGuard } from "../store/guard.js";
import type { Store } from "../store/store.js";
import { isProvisional } from "../tenants.js";
import { permittedTarget } from "../upstream/target.js";

/** Requests that share this many messages are one conversation, even where Pleat saw none of them made. */
const SURELY_SHARED = 12;

const hasReply = (history: History, end = history.length) =>
  history.some(({ role }, index) => role === "assistant" && index < end);
const tag = (text: string) => Buffer.from(shortHash(text), "base64url").toString("hex", 0, 8);
const randomId = () => `chat-${randomBytes(8).toString("hex")}`;

/** Works out whose conversation a request continues, and where it goes. */
export class TurnIdentifier {
  constructor(
    private readonly guard: StoreGuard,
    private readonly caches: Caches,
    private readonly settings: Settings,
  ) {}

  async identify(call: ClientCall, request: ParsedRequest, onWait = () => {}): Promise<[Turn, TurnState]> {
    const [{ history, seed, fields }, { tenant }] = [request, call.caller];
    const target = permittedTarget(this.settings.routes, fields.model, call);
    const label = call.label === undefined || call.stored ? call.label : labelAfter(call.label, seed);
    const find = (store: Store) =>
      label === undefined ? recognise(store, tenant, request) : storedOrBlank(store, tenant, label);
    const found = call.stored ? { value: await this.guard.require(find) } : await this.guard.attempt(find);
    // Without the store, only the time can tell it from a conversation that was erased.
    const conversation = found?.value ?? {
      ...blankConversation(tenant, label ?? `chat-${tag(history.slice(0, 2).at(-1)?.hash ?? seed)}`),
      epoch: Date.now(),
      // No erasure will name a provisional tenant, so what is cached for it goes with any.
      familyKey: isProvisional(tenant) ? ANYONE.key : undefined,
    };
    this.caches.assignBody(request.items, conversation);
    const opensOtherwise = conversation.firstMessageHash !== "" && history[0]?.hash !== conversation.firstMessageHash;
    const isSideCall = opensOtherwise && !hasReply(history) && !request.command && !call.stored;
    const deadline = Date.now() + this.settings.compaction.timeoutMs;
    return [{ call, request, target, conversation, isSideCall, deadline, onWait }, { storeFailed: !found }];
  }
}

/** After `/new` the client's label names a new conversation, whether it sends the old label or the new. */
export function labelAfter(label: string, seed: string): string {
  return seed === "" ? label : `${clientIdOf(label)}~${tag(seed)}`;
}

export function storedOrBlank(store: Store, tenant: string, id: string): Promise<Conversation> {
  return store.conversations.getOrBlank(tenant, id);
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
  const derived = basis ? await storedOrBlank(store, tenant, `chat-${tag(basis)}`) : undefined;
  return derived && (lastReply || derived.firstMessageHash === "") ? derived : blankConversation(tenant, randomId());
}

/** Sharing a greeting or a set of examples is not enough: the history must go past the other's first request. */
function continues(history: History, other: Conversation, shared: number): boolean {
  if (shared > other.firstRequestLength || shared >= SURELY_SHARED) return true;
  const unanswered = other.lastRequest.hash === history[shared - 1]?.hash && history.length > shared;
  return shared === other.firstRequestLength && (unanswered || hasReply(history, shared));
}
