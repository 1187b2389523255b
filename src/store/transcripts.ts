import { sql } from "kysely";
import type { Conversation, Prefix } from "../history/conversation.js";
import type { ImportedLine, SizedLink, StoredJson } from "../history/transcript.js";
import { batches } from "./batches.js";
import type { Database, Entry } from "./schema.js";

export type StoredMessage = Entry & { dialect: string | null; body: string | null };

/** Reads what the recorder wrote, and keeps what came by import. */
export class Transcripts {
  constructor(private readonly db: Database) {}

  /** Every message of every branch, or only those with these `hashes`, each after its parent. */
  async messages({ key }: Conversation, hashes?: readonly string[]): Promise<StoredMessage[]> {
    return this.#entriesOf(key)
      .$if(hashes !== undefined, (query) => query.where("hash", "in", hashes ?? []))
      .select(["conversation", "entries.tenant", "hash", "parent", "position", "content", "createdAt"])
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

  /** The place of the message with this chain hash, in the latest conversation that has it. */
  placeOf(tenant: string | undefined, hash: string): Promise<Pick<Entry, "conversation" | "position"> | undefined> {
    return this.db
      .selectFrom("entries")
      .innerJoin("conversations", "conversations.key", "entries.conversation")
      .select(["entries.conversation", "entries.position"])
      .where("entries.hash", "=", hash)
      .$if(tenant !== undefined, (query) => query.where("entries.tenant", "=", tenant ?? ""))
      .orderBy("conversations.updatedAt", "desc")
      .limit(1)
      .executeTakeFirst();
  }

  /** The last `most` messages of the branch that leads to `end`, newest first. Other branches are not read. */
  async linksBack({ key, tenant }: Conversation, end: Prefix, most: number): Promise<SizedLink[]> {
    const { rows } = await sql<SizedLink>`
      with recursive links as (
        select hash, parent, position, content from entries where hash = ${end.hash} and conversation = ${key}
        union all
        select entries.hash, entries.parent, entries.position, entries.content from links
        cross join entries where entries.hash = links.parent and entries.conversation = ${key}
        and links.position > ${end.length - most})
      select hash, parent, position, coalesce(octet_length(contents.body), 0) as bytes from links
      left join contents on contents.key = links.content and contents.tenant = ${tenant}
      order by position desc`.execute(this.db);
    return rows;
  }

  /** About the first `most` messages of its oldest branch, oldest first. */
  opening({ key }: Conversation, most: number): Promise<SizedLink[]> {
    return this.#entriesOf(key)
      .select(["hash", "parent", "position", sql<number>`coalesce(octet_length(contents.body), 0)`.as("bytes")])
      .where("position", "<", most)
      .orderBy("createdAt")
      .orderBy("position")
      .limit(most)
      .execute();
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
