import { type Caches, type OwnedCache, tenantKey } from "../caches.js";
import type { Conversation } from "../history/conversation.js";
import { chain, fingerprintOf, hasPrefix } from "../history/identity.js";
import type { Content } from "../history/message.js";
import type { ParsedRequest } from "../request/request.js";
import type { Turn } from "../request/turn.js";
import type { ContextEngine, Session } from "./api.js";
import { agentMessagesOf } from "./assembly.js";

/** Tells an engine of each message once, although the client resends them all. */
export class Feed {
  readonly #told: OwnedCache<Set<string>>;

  constructor(
    private readonly engine: ContextEngine,
    private readonly caches: Caches,
  ) {
    this.#told = caches.create({ max: 2000 });
  }

  /** Called before a turn, and after it with the `reply`. An engine that has `afterTurn` hears only then. */
  async tell(session: Session, { conversation, request }: Turn, reply?: readonly Content[], tokenBudget = 0) {
    const { engine } = this;
    if (this.caches.isErased(conversation)) return;
    const told = await this.#toldOf(session, conversation, request);
    if (engine.afterTurn && !reply) return;

    const hashes = request.history.map(({ hash }) => hash);
    for (const content of reply ?? []) hashes.push(chain(hashes.at(-1) ?? request.seed, fingerprintOf(content)));
    const known = hashes.findLastIndex((hash) => told.has(hash)) + 1;
    for (const hash of hashes.slice(known)) told.add(hash);
    const messages = agentMessagesOf(request, [...request.history, ...(reply ?? [])], (_, at) => request.history[at]);
    if (engine.afterTurn) await engine.afterTurn({ ...session, messages, prePromptMessageCount: known, tokenBudget });
    else if (!engine.ingestBatch)
      for (const message of messages.slice(known)) await engine.ingest?.({ ...session, message });
    else if (known < messages.length) await engine.ingestBatch({ ...session, messages: messages.slice(known) });
  }

  async #toldOf(session: Session, conversation: Conversation, { history }: ParsedRequest): Promise<Set<string>> {
    const { tenant, head } = conversation;
    const key = tenantKey(tenant, session.sessionId);
    const known = this.#told.get(key);
    if (known) return known;
    // What was stored before a restart was told then.
    const told = new Set(
      hasPrefix(history, head.length, head.hash) ? history.slice(0, head.length).map(({ hash }) => hash) : [],
    );
    this.#told.set(key, told, conversation);
    await this.engine.bootstrap?.(session);
    return told;
  }
}
