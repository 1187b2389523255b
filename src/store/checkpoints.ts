import type { Checkpoint } from "../history/checkpoint.js";
import type { Conversation } from "../history/conversation.js";
import { hashesOf } from "../history/core.js";
import { fromEnd } from "./batches.js";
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

  /** The deepest checkpoints on a chain, by its hashes or its cores, that are open to this conversation. */
  async matching(
    { tenant, id }: Conversation,
    chain: readonly { hash: string; core?: string }[],
    isOpen: (checkpoint: Checkpoint) => boolean = () => true,
  ): Promise<Checkpoint[]> {
    const found = new Map<string, Checkpoint>();
    for (const links of fromEnd(chain)) {
      const hashes = [...new Set(links.flatMap(hashesOf))];
      const rows = await this.db
        .selectFrom("checkpoints")
        .select("body")
        .where((where) => where.or([where("hash", "in", hashes), where("core", "in", hashes)]))
        .where("tenant", "=", tenant)
        .where((where) => where.or([where("boundTo", "is", null), where("boundTo", "=", id)]))
        .orderBy("cut", "desc")
        .execute();
      for (const row of rows) {
        const checkpoint = decodeCheckpoint(row);
        if (!isOpen(checkpoint)) continue;
        const all = [...found.set(checkpoint.id, checkpoint).values()];
        if (all.length >= NEWEST && all.filter(({ kind }) => kind !== "draft").length >= NEWEST / 2) return all;
      }
    }
    return [...found.values()];
  }

  /** Says whether it is stored: it is not where the conversation was erased, or lacks the messages that it replaces. */
  save(conversation: Conversation, checkpoint: Checkpoint): Promise<boolean> {
    const { key, tenant, epoch } = conversation;
    const { id, hash, cut, boundTo } = checkpoint;
    const core = checkpoint.core === hash ? null : (checkpoint.core ?? null);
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
        .values({ id, tenant, hash, core, cut, boundTo: boundTo ?? null, body: encodeCheckpoint(checkpoint) })
        .onConflict((conflict) => conflict.doNothing())
        .execute();
      return true;
    });
  }

  /** The finished checkpoints on any of a conversation's branches, oldest first. */
  async of({ key, tenant, id, generation }: Conversation): Promise<Checkpoint[]> {
    const rows = await this.db
      .selectFrom("entries")
      .innerJoin("checkpoints", "checkpoints.hash", "entries.hash")
      .select("checkpoints.body")
      .where("entries.conversation", "=", key)
      .where("checkpoints.tenant", "=", tenant)
      .where((where) => where.or([where("boundTo", "is", null), where("boundTo", "=", id)]))
      .execute();
    const finished = rows.map(decodeCheckpoint).filter(({ kind }) => kind !== "draft");
    const isOpen = ({ readFor = key }: Checkpoint) => readFor === key;
    const own = new Set(finished.filter(isOpen).map((checkpoint) => checkpoint.generation));
    // One that has read another conversation's system text is listed only where this one can have used no other.
    return finished
      .filter(
        (checkpoint) => isOpen(checkpoint) || (checkpoint.generation <= generation && !own.has(checkpoint.generation)),
      )
      .sort((a, b) => a.cut - b.cut || a.createdAt - b.createdAt);
  }
}
