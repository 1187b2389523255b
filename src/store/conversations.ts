import { sql } from "kysely";
import {
  blankConversation,
  type Conversation,
  clientIdOf,
  conversationKey,
  familyKeyOf,
} from "../history/conversation.js";
import { decodeConversation } from "./codec.js";
import { compiled } from "./compiled.js";
import { lastErasure } from "./erasures.js";
import type { ConversationRow, Database } from "./schema.js";

/** Of the conversations that are alike in some way, only this many of the newest are looked at. */
const MOST_HOLDERS = 8;
const MOST_MARKED = 2;

/** With no tenant or account, everyone's. An account is a tenant with all its scopes. */
export type ConversationFilter = Partial<Record<"tenant" | "account" | "id", string>> &
  Partial<Record<"idleSince" | "limit" | "offset", number>>;

export class Conversations {
  readonly #byKey = compiled(({ key }: { key: string }) =>
    this.db.selectFrom("conversations").selectAll().where("key", "=", key),
  );
  readonly #endingAt = compiled(({ tenant, hash }: { tenant: string; hash: string }) =>
    this.#newest(tenant, 1).where("head", "=", hash),
  );
  readonly #marked = compiled(({ tenant, mark }: { tenant: string; mark: string }) =>
    this.#newest(tenant, MOST_MARKED).where("mark", "=", mark),
  );
  readonly #askedWith = compiled(({ tenant, core }: { tenant: string; core: string }) =>
    this.#newest(tenant, MOST_HOLDERS).where("core", "=", core),
  );
  readonly #holding = compiled(({ tenant, hash }: { tenant: string; hash: string }) => {
    const newest = this.db
      .selectFrom("entries")
      .select("conversation")
      .where("hash", "=", hash)
      .where("tenant", "=", tenant)
      .orderBy("createdAt", "desc")
      .limit(sql.lit(MOST_HOLDERS));
    return this.db.selectFrom("conversations").selectAll().where("key", "in", newest);
  });

  readonly #lastErasure: ReturnType<typeof lastErasure>;

  constructor(private readonly db: Database) {
    this.#lastErasure = lastErasure(db);
  }

  get(tenant: string, id: string): Promise<Conversation | undefined> {
    return this.byKey(conversationKey(tenant, id));
  }

  /** The conversation to write to: the stored one, or a blank one that begins after the id's erasures so far. */
  async getOrBlank(tenant: string, id: string): Promise<Conversation> {
    const stored = await this.get(tenant, id);
    if (stored?.firstMessageHash) return stored;
    const familyKey = id === clientIdOf(id) ? undefined : familyKeyOf(tenant, id);
    const erasedAt = await this.#lastErasure(this.db, { key: conversationKey(tenant, id), familyKey });
    const conversation = stored ?? blankConversation(tenant, id);
    return { ...conversation, familyKey, epoch: Math.max(conversation.epoch, erasedAt) };
  }

  async byKey(key: string): Promise<Conversation | undefined> {
    return (await this.#byKey(this.db, { key })).rows.map(decodeConversation)[0];
  }

  /** Most recently active first. */
  async list(filter: ConversationFilter): Promise<Conversation[]> {
    let query = this.db.selectFrom("conversations").selectAll().orderBy("updatedAt", "desc").orderBy("key");
    if (filter.tenant !== undefined) query = query.where("tenant", "=", filter.tenant);
    const scoped = filter.account && `${filter.account}/`;
    if (scoped) query = query.where(sql`substr(tenant || '/', 1, ${sql.lit(scoped.length)})`, "=", scoped);
    if (filter.id !== undefined) query = query.where("id", "=", filter.id);
    if (filter.idleSince !== undefined) query = query.where("updatedAt", "<", filter.idleSince);
    if (filter.limit !== undefined) query = query.limit(filter.limit).offset(filter.offset ?? 0);
    return (await query.execute()).map(decodeConversation);
  }

  /** The conversation of a client's id and all that `/new` started under it, oldest first. */
  async family(tenant: string | undefined, clientId: string): Promise<Conversation[]> {
    const start = sql`substr(id || '~', 1, ${sql.lit([...clientId].length + 1)})`;
    let query = this.db.selectFrom("conversations").selectAll().where(start, "=", `${clientId}~`).orderBy("createdAt");
    if (tenant !== undefined) query = query.where("tenant", "=", tenant);
    return (await query.execute()).map(decodeConversation).filter(({ id }) => clientIdOf(id) === clientId);
  }

  /** The conversation whose active branch ends at this message. Of several, the most recently active. */
  async endingAt(tenant: string, hash: string): Promise<Conversation | undefined> {
    return (await this.#endingAt(this.db, { tenant, hash })).rows.map(decodeConversation)[0];
  }

  /** The few most recently active conversations that have one of these for their `replyMark`. */
  async marked(tenant: string, marks: readonly string[]): Promise<Conversation[]> {
    const rows = [];
    for (const mark of marks) rows.push(...(await this.#marked(this.db, { tenant, mark })).rows);
    return rows.map(decodeConversation);
  }

  /** The few most recently active conversations whose latest request had this `requestCore`. */
  async askedWith(tenant: string, core: string): Promise<Conversation[]> {
    return (await this.#askedWith(this.db, { tenant, core })).rows.map(decodeConversation);
  }

  /** The conversation that shares the longest prefix with a chain, that prefix's length, and whether it `alone` does. */
  async closest(
    tenant: string,
    chain: readonly { hash: string }[],
  ): Promise<{ conversation: Conversation; shared: number; alone: boolean } | undefined> {
    // Whoever holds a message holds all before it. The search starts at the end, and takes ever longer strides.
    let [shared, unknown, holders] = [0, chain.length + 1, [] as ConversationRow[]];
    for (let stride = 1; unknown - shared > 1; stride *= 2) {
      const tried = Math.max(unknown - stride, (shared + unknown) >> 1);
      const { rows } = await this.#holding(this.db, { tenant, hash: chain[tried - 1]?.hash ?? "" });
      if (rows.length > 0) [shared, holders] = [tried, rows];
      else unknown = tried;
    }
    holders.sort((a, b) => b.updatedAt - a.updatedAt);
    const row = holders.find(({ asked }) => asked === chain[shared - 1]?.hash) ?? holders[0];
    return row && { conversation: decodeConversation(row), shared, alone: holders.length === 1 };
  }

  #newest(tenant: string, most: number) {
    return this.db
      .selectFrom("conversations")
      .selectAll()
      .where("tenant", "=", tenant)
      .orderBy("updatedAt", "desc")
      .limit(sql.lit(most));
  }
}
