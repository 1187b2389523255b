import type { Checkpoint } from "../history/checkpoint.js";
import type { Conversation } from "../history/conversation.js";
import { hashesFromEnd } from "./batches.js";
import { decodeCheckpoint, encodeCheckpoint } from "./codec.js";
import { lastErasure } from "./erasures.js";
import type { Database } from "./schema.js";
import type { Transact } from "./transactions.js";

/** Enough for the one in use, one made ahead, their digests, and the finished chunks of the next. */
const NEWEST = 6;

export class Checkpoints {
  readonly #lastErasure: ReturnType<typeof lastErasure>;

  constructor(
    private readonly db: Database,
    private readonly transact: Transact,
  ) {
    this.#lastErasure = lastErasure(db);
  }

  /** The deepest checkpoints on a chain that are open to this conversation. */
  async matching({ tenant, id }: Conversation, chain: readonly { hash: string }[]): Promise<Checkpoint[]> {
    const found: Checkpoint[] = [];
    for (const hashes of hashesFromEnd(chain)) {
      const rows = await this.db
        .selectFrom("checkpoints")
        .select("body")
        .where("hash", "in", hashes)
        .where("tenant", "=", tenant)
        .where((where) => where.or([where("boundTo", "is", null), where("boundTo", "=", id)]))
        .orderBy("cut", "desc")
        .execute();
      for (const row of rows) {
        found.push(decodeCheckpoint(row));
        if (found.length >= NEWEST && found.filter(({ kind }) => kind !== "draft").length >= NEWEST / 2) return found;
      }
    }
    return found;
  }

  /** Says whether it is stored: it is not where the conversation was erased, or lacks the messages that it replaces. */
  save(conversation: Conversation, checkpoint: Checkpoint): Promise<boolean> {
    const { key, tenant, epoch } = conversation;
    const { id, hash, cut, boundTo } = checkpoint;
    return this.transact(tenant, "adding", async (db) => {
      if ((await this.#lastErasure(db, conversation)) > epoch) return false;
      await db
        .updateTable("conversations")
        .set((row) => ({ revision: row("revision", "+", 1) }))
        .where("key", "=", key)
        .execute();
      const original = await db
        .selectFrom("entries")
        .select("position")
        .where("hash", "=", hash)
        .where("conversation", "=", key)
        .executeTakeFirst();
      if (!original) return false;
      await db
        .insertInto("checkpoints")
        .values({ id, tenant, hash, cut, boundTo: boundTo ?? null, body: encodeCheckpoint(checkpoint) })
        .onConflict((conflict) => conflict.doNothing())
        .execute();
      return true;
    });
  }

  /** The finished checkpoints on any of a conversation's branches, oldest first. */
  async of({ key, tenant, id }: Conversation): Promise<Checkpoint[]> {
    const rows = await this.db
      .selectFrom("entries")
      .innerJoin("checkpoints", "checkpoints.hash", "entries.hash")
      .select("checkpoints.body")
      .where("entries.conversation", "=", key)
      .where("checkpoints.tenant", "=", tenant)
      .where((where) => where.or([where("boundTo", "is", null), where("boundTo", "=", id)]))
      .execute();
    return rows
      .map(decodeCheckpoint)
      .filter(({ kind }) => kind !== "draft")
      .sort((a, b) => a.cut - b.cut || a.createdAt - b.createdAt);
  }
}
