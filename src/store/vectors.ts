import type { Conversation } from "../history/conversation.js";
import { batches } from "./batches.js";
import { lastErasure } from "./erasures.js";
import type { Database } from "./schema.js";
import type { Transact } from "./transactions.js";

/** Embeddings by key. Each serves its whole tenant, so that a branch finds them, and goes with the conversation that made it. */
export class Vectors {
  readonly #lastErasure: ReturnType<typeof lastErasure>;

  constructor(
    private readonly db: Database,
    private readonly transact: Transact,
  ) {
    this.#lastErasure = lastErasure(db);
  }

  async find(tenant: string, keys: readonly string[]): Promise<Map<string, Int8Array>> {
    const found = new Map<string, Int8Array>();
    for (const batch of batches(keys)) {
      const rows = await this.db
        .selectFrom("vectors")
        .select(["key", "vector"])
        .where("key", "in", batch)
        .where("tenant", "=", tenant)
        .execute();
      for (const { key, vector } of rows) found.set(key, new Int8Array(vector));
    }
    return found;
  }

  /** Says whether they are stored: they are not where the conversation was erased, or is not stored yet. */
  save(conversation: Conversation, vectors: ReadonlyMap<string, Int8Array>): Promise<boolean> {
    const { tenant, epoch } = conversation;
    // In one order, so that two writers never wait for each other's rows.
    const rows = [...vectors]
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([key, vector]) => ({ key, tenant, conversation: conversation.key, vector: Buffer.from(vector) }));
    return this.transact(tenant, "adding", async (db) => {
      const owner = db.selectFrom("conversations").select("key").where("key", "=", conversation.key);
      if ((await this.#lastErasure(db, conversation)) > epoch || !(await owner.executeTakeFirst())) return false;
      for (const batch of batches(rows)) {
        await db
          .insertInto("vectors")
          .values(batch)
          // The model behind a name may have changed.
          .onConflict((conflict) =>
            conflict.columns(["key", "tenant"]).doUpdateSet((row) => ({ vector: row.ref("excluded.vector") })),
          )
          .execute();
      }
      return true;
    });
  }
}
