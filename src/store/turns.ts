import { sql } from "kysely";
import type { Conversation } from "../history/conversation.js";
import type { OwnCall, TurnFigures, TurnRecord } from "../history/turn-record.js";
import { batches } from "./batches.js";
import { compiled } from "./compiled.js";
import type { Database, Tables } from "./schema.js";
import type { Transact } from "./transactions.js";
import { decodeCall, decodeTurn, encodeCall, encodeTurn, TURN_COLUMNS } from "./turn-codec.js";

/** The figures of turns, and of Pleat's own calls. */
export class Turns {
  // Turns are numbered by time, so each is later than all before it, whatever the replicas' clocks say.
  readonly #add = compiled((turn: Tables["turns"]) => {
    const afterLast = sql`select max(at) + 1 from turns where conversation = ${turn.conversation} and at >= ${turn.at}`;
    return this.db
      .insertInto("turns")
      .values({ ...turn, at: sql`coalesce((${afterLast}), ${turn.at})` })
      .returning("at");
  });

  constructor(
    private readonly db: Database,
    private readonly transact: Transact,
  ) {}

  /** For the transaction that holds the conversation's row. Gives the time that the turn is stored under. */
  async add(db: Database, { key }: Conversation, turn: TurnFigures, record: Buffer | undefined): Promise<number> {
    const { rows } = await this.#add(db, { conversation: key, record: record ?? null, ...encodeTurn(turn) });
    return rows[0]?.at ?? turn.at;
  }

  /** Oldest first. */
  async of({ key }: Conversation, { offset = 0, limit = 2 ** 31 - 1 } = {}): Promise<TurnRecord[]> {
    const rows = await this.db
      .selectFrom("turns")
      .select(TURN_COLUMNS)
      .select(sql<number | null>`length(record)`.as("recordBytes"))
      .where("conversation", "=", key)
      .orderBy("at")
      .orderBy("length")
      .limit(limit)
      .offset(offset)
      .execute();
    return rows.map((row, at) => ({ number: offset + at + 1, recorded: row.recordBytes !== null, ...decodeTurn(row) }));
  }

  async count({ key }: Conversation): Promise<number> {
    const own = this.db.selectFrom("turns").where("conversation", "=", key);
    return Number((await own.select(this.db.fn.countAll().as("count")).executeTakeFirstOrThrow()).count);
  }

  /** They are left out where the conversation has been erased since it was read, or is not stored yet. */
  addCalls({ key, tenant, epoch }: Conversation, calls: readonly OwnCall[]): Promise<void> {
    return this.transact(tenant, "adding", async (db) => {
      const owner = db.selectFrom("conversations").select("key").where("key", "=", key).where("epoch", "=", epoch);
      if (!(await owner.executeTakeFirst())) return;
      for (const batch of batches(calls.map((call) => ({ conversation: key, ...encodeCall(call) }))))
        await db.insertInto("calls").values(batch).execute();
    });
  }

  /** Oldest first. */
  async calls({ key }: Conversation): Promise<OwnCall[]> {
    const rows = await this.db.selectFrom("calls").selectAll().where("conversation", "=", key).orderBy("at").execute();
    return rows.map(decodeCall);
  }
}
