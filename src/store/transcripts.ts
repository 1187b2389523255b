import type { Conversation } from "../history/conversation.js";
import type { ImportedLine, StoredJson } from "../history/transcript.js";
import { batches } from "./batches.js";
import type { Database, Entry } from "./schema.js";

export type StoredMessage = Entry & { dialect: string | null; body: string | null };

/** Reads what the recorder wrote, and keeps what came by import. */
export class Transcripts {
  constructor(private readonly db: Database) {}

  /** Every message of every branch, each after its parent. */
  async messages({ key }: Conversation): Promise<StoredMessage[]> {
    return this.#entriesOf(key)
      .selectAll("entries")
      .select(["contents.dialect", "contents.body"])
      .orderBy("position")
      .orderBy("createdAt")
      .execute();
  }

  message({ key }: Conversation, hash: string): Promise<Pick<StoredMessage, "dialect" | "body"> | undefined> {
    return this.#entriesOf(key)
      .select(["contents.dialect", "contents.body"])
      .where("hash", "=", hash)
      .executeTakeFirst();
  }

  /** How much `messages` would read. */
  async size({ key }: Conversation): Promise<{ messages: number; bytes: number }> {
    const { messages, bytes } = await this.#entriesOf(key)
      .select(({ fn }) => [fn.countAll().as("messages"), fn.sum(fn("octet_length", ["contents.body"])).as("bytes")])
      .executeTakeFirstOrThrow();
    return { messages: Number(messages), bytes: Number(bytes) };
  }

  #entriesOf(key: string) {
    return this.db
      .selectFrom("entries")
      .leftJoin("contents", (join) =>
        join.onRef("contents.key", "=", "entries.content").onRef("contents.tenant", "=", "entries.tenant"),
      )
      .where("conversation", "=", key);
  }

  systemMessages({ key }: Conversation): Promise<StoredJson | undefined> {
    return this.db.selectFrom("leads").select(["dialect", "body"]).where("conversation", "=", key).executeTakeFirst();
  }

  /** The JSON of the items that this tenant received under these ids. */
  async items(tenant: string, ids: readonly string[]): Promise<Map<string, string>> {
    const found = new Map<string, string>();
    for (const batch of batches(ids)) {
      const rows = await this.db
        .selectFrom("items")
        .innerJoin("contents", (join) =>
          join.onRef("contents.key", "=", "items.content").onRef("contents.tenant", "=", "items.tenant"),
        )
        .select(["items.id", "contents.body"])
        .where("items.id", "in", batch)
        .where("items.tenant", "=", tenant)
        .execute();
      for (const { id, body } of rows) found.set(id, body);
    }
    return found;
  }

  /** An imported session's lines are kept as they came, so that an export loses none of their fields. */
  async saveImported({ key }: Conversation, lines: readonly ImportedLine[]): Promise<void> {
    const rows = lines.map((line, position) => ({ ...line, conversation: key, position }));
    for (const batch of batches(rows)) await this.db.insertInto("imports").values(batch).execute();
  }

  imported({ key }: Conversation): Promise<ImportedLine[]> {
    return this.db
      .selectFrom("imports")
      .select(["body", "hash", "mark"])
      .where("conversation", "=", key)
      .orderBy("position")
      .execute();
  }
}
