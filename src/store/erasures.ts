import { randomUUID } from "node:crypto";
import { sql } from "kysely";
import type { Erasure, Owner } from "../caches.js";
import { blankConversation, type Conversation, familyKeyOf } from "../history/conversation.js";
import { encodeConversation, readFor } from "./codec.js";
import { compiled } from "./compiled.js";
import type { Database } from "./schema.js";
import type { Transact } from "./transactions.js";

/** How long a replica may be cut off and still hear of an erasure. */
const KEPT_MS = 7 * 86_400_000;

export type StoredErasure = Erasure & { id: string; tenant: string };

/** Gives when a conversation's id was last erased, or 0. It is later than the `epoch` of all that was erased. */
export function lastErasure(database: Database) {
  const latest = compiled(({ key, familyKey }: Record<"key" | "familyKey", string>) =>
    database
      .selectFrom("erasures")
      .select(({ fn }) => fn.max("at").as("at"))
      .where("conversation", "in", [key, familyKey]),
  );
  return async (db: Database, { key, familyKey = key }: Omit<Owner, "epoch">): Promise<number> =>
    (await latest(db, { key, familyKey })).rows[0]?.at ?? 0;
}

export class Erasures {
  readonly #lastErasure: ReturnType<typeof lastErasure>;

  constructor(
    private readonly db: Database,
    private readonly transact: Transact,
    private readonly shared: boolean,
  ) {
    this.#lastErasure = lastErasure(db);
  }

  /**
   * Removes a conversation with its vectors, and every message, checkpoint and preamble that no other conversation holds.
   * A summary that has read its system text goes in any case.
   * Its id goes on leading to `restartedAs`, with no moment at which it leads nowhere.
   */
  erase({ key, tenant, id }: Conversation, restartedAs?: string): Promise<StoredErasure> {
    return this.transact(tenant, "erasing", async (db) => {
      const uses = db.selectFrom("preamble_uses").select("key");
      const othersUses = uses.where("tenant", "=", tenant).where("conversation", "<>", key);
      // First, since its uses go with its row.
      await db
        .deleteFrom("preambles")
        .where("tenant", "=", tenant)
        .where("key", "in", uses.where("conversation", "=", key))
        .where(({ not, exists }) => not(exists(othersUses.where("key", "=", sql.ref<string>("preambles.key")))))
        .execute();
      const row = await db.deleteFrom("conversations").where("key", "=", key).returning("epoch").executeTakeFirst();
      const own = db.selectFrom("entries").where("conversation", "=", key);
      const heldElsewhere = (column: "hash" | "content", held: "checkpoints.hash" | "contents.key") =>
        sql<boolean>`exists (select 1 from entries other where other.${sql.ref(column)} = ${sql.ref(held)}
          and other.tenant = ${tenant} and other.conversation <> ${key})`;
      const removed = await db
        .deleteFrom("checkpoints")
        .where("hash", "in", own.select("hash"))
        .where("tenant", "=", tenant)
        .where((where) =>
          where.or([
            where("boundTo", "=", id),
            where("body", "like", readFor(key)),
            where.not(heldElsewhere("hash", "checkpoints.hash")),
          ]),
        )
        .returning("id")
        .execute();
      await db
        .deleteFrom("contents")
        .where("key", "in", own.select("content"))
        .where("tenant", "=", tenant)
        .where((where) => where.not(heldElsewhere("content", "contents.key")))
        .execute();
      for (const table of ["entries", "leads", "items", "turns", "imports"] as const) {
        await db.deleteFrom(table).where("conversation", "=", key).execute();
      }
      const checkpoints = removed.map((checkpoint) => checkpoint.id);
      const erasure = await this.#announce(db, tenant, { key, epoch: row?.epoch ?? 0 }, checkpoints);
      const forward =
        restartedAs && encodeConversation({ ...blankConversation(tenant, id), epoch: erasure.at, restartedAs });
      if (forward) await db.insertInto("conversations").values(forward).execute();
      return erasure;
    });
  }

  /** Erases what `/new` has started under an id and is not stored yet, since its first turn is still under way. */
  eraseUnstoredSuccessors(tenant: string, id: string): Promise<StoredErasure> {
    const family = { key: familyKeyOf(tenant, id), epoch: 0 };
    return this.transact(tenant, "erasing", (db) => this.#announce(db, tenant, family, []));
  }

  /** Whether a conversation has been erased since it was read. */
  async covers(conversation: Conversation): Promise<boolean> {
    return (await this.#lastErasure(this.db, conversation)) > conversation.epoch;
  }

  async tenantOf(key: string): Promise<string | undefined> {
    return (await this.db.selectFrom("erasures").select("tenant").where("conversation", "=", key).executeTakeFirst())
      ?.tenant;
  }

  async since(time: number): Promise<StoredErasure[]> {
    const rows = await this.db.selectFrom("erasures").selectAll().where("at", ">=", time).execute();
    return rows.map(({ conversation: key, checkpoints, ...row }) => ({
      ...row,
      key,
      checkpoints: JSON.parse(checkpoints),
    }));
  }

  /**
   * SQLite keeps the old pages for as long as a reader that began before an erasure goes on. This overwrites
   * them and empties the write-ahead log, or gives false where a reader is in the way.
   */
  async purge(): Promise<boolean> {
    if (this.shared) return true;
    return this.db.connection().execute(async (db) => {
      const pragma = async (text: string) =>
        (await sql.raw<Record<string, number>>(`pragma ${text}`).execute(db)).rows[0];
      // Waiting for the reader in here would lock every writer out meanwhile.
      const usual = (await pragma("busy_timeout"))?.timeout;
      await pragma("busy_timeout = 0");
      const outcome = await pragma("wal_checkpoint(TRUNCATE)").finally(() => pragma(`busy_timeout = ${usual}`));
      return outcome?.busy === 0;
    });
  }

  async #announce(db: Database, tenant: string, owner: Owner, checkpoints: string[]): Promise<StoredErasure> {
    const [id, { key, epoch }, now] = [randomUUID(), owner, Date.now()];
    // Later than every epoch under this key, whatever the replicas' clocks say.
    const at = Math.max(now, epoch + 1, (await this.#lastErasure(db, owner)) + 1);
    await db
      .deleteFrom("erasures")
      .where("at", "<", now - KEPT_MS)
      .execute();
    await db
      .insertInto("erasures")
      .values({ id, tenant, conversation: key, at, checkpoints: JSON.stringify(checkpoints) })
      .execute();
    return { id, tenant, key, at, checkpoints };
  }
}
