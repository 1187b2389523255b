import type { Conversation, Prefix } from "../history/conversation.js";
import { encodeConversation } from "./codec.js";
import type { Transact } from "./transactions.js";

/** Takes back writes that were reported as failed, and whose commit may have got through all the same. */
export class Retractions {
  constructor(private readonly transact: Transact) {}

  /** Puts the active branch back as it was `before`, if it was moved to `written` by the time `failedAt`. */
  async retract(before: Conversation, written: Prefix, failedAt: number): Promise<void> {
    const { tenant, key, head, lastRequest, slide } = before;
    // This lock waits for a commit that is still on its way.
    await this.transact(tenant, "erasing", (db) =>
      db
        .updateTable("conversations")
        .set(encodeConversation({ head, lastRequest, slide }))
        .where("key", "=", key)
        .where("head", "=", written.hash)
        .where("updatedAt", "<=", failedAt)
        .execute(),
    );
  }
}
