import { ANYONE, type Caches, type OwnedCache, tenantKey } from "../caches.js";
import type { Settings } from "../config/settings.js";
import type { TurnState } from "../engine/engine.js";
import { blankConversation, type Conversation, clientIdOf } from "../history/conversation.js";
import { hasReply } from "../history/origins.js";
import type { ParsedRequest } from "../request/request.js";
import type { ClientCall, Turn } from "../request/turn.js";
import type { StoreGuard } from "../store/guard.js";
import type { Store } from "../store/store.js";
import { isProvisional } from "../tenants.js";
import { permittedTarget } from "../upstream/target.js";
import { recognise, tag } from "./recognise.js";

/** Works out whose conversation a request continues, and where it goes. */
export class TurnIdentifier {
  /** The ids that were given while the store was down, by the hash of the request. */
  readonly #interimIds: OwnedCache<string>;

  constructor(
    private readonly guard: StoreGuard,
    private readonly caches: Caches,
    private readonly settings: Settings,
  ) {
    this.#interimIds = caches.create({ maxSize: 10_000, sizeCalculation: () => 1 });
  }

  async identify(call: ClientCall, request: ParsedRequest, onWait = () => {}): Promise<[Turn, TurnState]> {
    const [{ history, seed, fields }, { tenant }] = [request, call.caller];
    const target = { loading: fields.loading, ...permittedTarget(this.settings.routes, fields.model, call) };
    const label = call.label === undefined ? undefined : labelAfter(call.label, seed);
    const lookUp = (store: Store) =>
      label === undefined ? recognise(store, tenant, request) : storedOrBlank(store, tenant, label);
    const found = call.conversation ?? (await this.guard.attempt(lookUp))?.value;
    const conversation = found ?? this.#withoutStore(tenant, label, request);
    this.caches.assignBody(request.items, conversation);
    const opensOtherwise = conversation.firstMessageHash !== "" && history[0]?.hash !== conversation.firstMessageHash;
    // An app may ask for a title before its first turn. That turn is the one with tools.
    const takesOver = conversation.lastRequest.length === 1 && fields.tools !== "" && !fields.structured;
    const isSideCall = opensOtherwise && !takesOver && !hasReply(history) && !request.command && !call.stored;
    const deadline = Date.now() + this.settings.compaction.timeoutMs;
    return [{ call, request, target, conversation, isSideCall, deadline, onWait }, { storeFailed: !found }];
  }

  #withoutStore(tenant: string, label: string | undefined, { history, seed }: ParsedRequest): Conversation {
    // No erasure will name a provisional tenant, so what is cached for it goes with any.
    const familyKey = isProvisional(tenant) ? ANYONE.key : undefined;
    // Only the time can tell it from a conversation that was erased.
    const blank = (id: string) => ({ ...blankConversation(tenant, id), familyKey, epoch: Date.now() });
    if (label !== undefined) return blank(label);
    const asked = history.at(-1)?.hash ?? seed;
    const before = history.findLast(({ role }, at) => role !== "assistant" && history[at + 1]?.role === "assistant");
    const conversation = blank(this.#interimIds.get(tenantKey(tenant, before?.hash ?? "")) ?? `chat-${tag(asked)}`);
    // Many people's chats open with the same message.
    if (before) this.#interimIds.set(tenantKey(tenant, asked), conversation.id, conversation);
    return conversation;
  }
}

/** After `/new` the client's label names a new conversation, whether it sends the old label or the new. */
export function labelAfter(label: string, seed: string): string {
  return seed === "" ? label : `${clientIdOf(label)}~${tag(seed)}`;
}

export function storedOrBlank(store: Store, tenant: string, id: string): Promise<Conversation> {
  return store.conversations.getOrBlank(tenant, id);
}
