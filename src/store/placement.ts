import type { Conversation } from "../history/conversation.js";
import { hasPrefix } from "../history/identity.js";
import { type Fingerprinted, LEAST_OVERLAP, type Overlap, overlapOf } from "../history/slide.js";
import { fromEnd } from "./batches.js";
import type { Database } from "./schema.js";

type Chain = readonly { hash: string }[];

/** How many of its newest messages a sliding client may have taken back, as well as dropping its oldest. */
const TAKEN_BACK = 64;

/** Finds where a history joins what its conversation has stored. */
export class Placement {
  constructor(private readonly db: Database) {}

  /** How much of the chain the conversation has already. */
  async storedLength({ key, head, slide }: Conversation, chain: Chain): Promise<number> {
    if (!slide && hasPrefix(chain, head.length, head.hash)) return head.length;
    for (const links of fromEnd(chain)) {
      const hashes = links.map(({ hash }) => hash);
      const rows = await this.db
        .selectFrom("entries")
        .select("position")
        .where("hash", "in", hashes)
        .where("conversation", "=", key)
        .execute();
      if (rows.length > 0) return Math.max(...rows.map(({ position }) => position)) + 1;
    }
    return 0;
  }

  /** Whether the conversation has a message that follows this chain. */
  async goesOnFrom({ key }: Conversation, chain: Chain): Promise<boolean> {
    const next = await this.db
      .selectFrom("entries")
      .select("hash")
      .where("conversation", "=", key)
      .where("position", "=", chain.length)
      .where("parent", "=", chain.at(-1)?.hash ?? "")
      .executeTakeFirst();
    return next !== undefined;
  }

  /** Where the messages after the `stored` ones are in the transcript, if the client has dropped some in between. */
  async overlap(
    { key, head, slide }: Conversation,
    history: Fingerprinted,
    stored: number,
  ): Promise<Overlap | undefined> {
    const rest = history.length - stored;
    if (rest < LEAST_OVERLAP || head.length - stored < LEAST_OVERLAP) return undefined;
    const { length } = slide?.tip ?? head;
    const entries = await this.db
      .selectFrom("entries")
      .select(["hash", "parent", "position"])
      .where("conversation", "=", key)
      .where("position", ">=", length - rest - TAKEN_BACK)
      .where("position", "<", length)
      .orderBy("position")
      .execute();
    return overlapOf(history, stored, entries);
  }
}
