import { randomUUID } from "node:crypto";
import { sql } from "kysely";
import { blankConversation, type Conversation } from "../history/conversation.js";
import { encodeConversation } from "./codec.js";
import type { Database, Tables } from "./schema.js";
import type { Transact } from "./transactions.js";

/** How long a replica may be cut off and still hear of an erasure. */
const KEPT_MS = 7 * 86_400_000;

export class Erasures {
  constructor(
    private readonly db: Database,
    private readonly transact: Transact,
    private readonly shared: boolean,
  ) {}

  /**
   * Removes a conversation, and every message and checkpoint that no other conversation holds.
   * Its id goes on leading to `restartedAs`, with no moment at which it leads nowhere.
   */
  async erase({ key, tenant, id }: Conversation, restartedAs?: string): Promise<void> {
    await this.transact(tenant, "erasing", async (db) => {
      await db.deleteFrom("conversations").where("key", "=", key).execute();
      const forward = restartedAs && encodeConversation({ ...blankConversation(tenant, id), restartedAs });
      if (forward) await db.insertInto("conversations").values(forward).execute();
      const own = db.selectFrom("entries").where("conversation", "=", key);
      const heldElsewhere = (column: "hash" | "content", held: "checkpoints.hash" | "contents.key") =>
        sql<boolean>`exists (select 1 from entries other where other.${sql.ref(column)} = ${sql.ref(held)}
          and other.tenant = ${tenant} and other.conversation <> ${key})`;
      await db
        .deleteFrom("checkpoints")
        .where("hash", "in", own.select("hash"))
        .where("tenant", "=", tenant)
        .where((where) => where.or([where("boundTo", "=", id), where.not(heldElsewhere("hash", "checkpoints.hash"))]))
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
      await db
        .deleteFrom("erasures")
        .where("at", "<", Date.now() - KEPT_MS)
        .execute();
      await db.insertInto("erasures").values({ id: randomUUID(), tenant, conversation: key, at: Date.now() }).execute();
    });
    // The write-ahead log still holds the old pages.
    if (!this.shared) await sql`pragma wal_checkpoint(TRUNCATE)`.execute(this.db);
  }

  since(at: number): Promise<Tables["erasures"][]> {
    return this.db.selectFrom("erasures").selectAll().where("at", ">=", at).execute();
  }
}
