import type { Conversation } from "../history/conversation.js";
import type { ImportedLine } from "../history/transcript.js";
import { batches } from "./batches.js";
import type { Database } from "./schema.js";

/** The lines of an imported session, kept as they came so that an export loses none of their fields. */
export class Imports {
  constructor(private readonly db: Database) {}

  async save({ key }: Conversation, lines: readonly ImportedLine[]): Promise<void> {
    const rows = lines.map((line, position) => ({ ...line, conversation: key, position }));
    for (const batch of batches(rows)) await this.db.insertInto("imports").values(batch).execute();
  }

  of({ key }: Conversation): Promise<ImportedLine[]> {
    return this.db
      .selectFrom("imports")
      .select(["body", "hash", "mark"])
      .where("conversation", "=", key)
      .orderBy("position")
      .execute();
  }
}
