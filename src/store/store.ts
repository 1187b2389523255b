import { randomBytes } from "node:crypto";
import { Kysely, sql } from "kysely";
import { InputError, messageIn } from "../errors.js";
import { Checkpoints } from "./checkpoints.js";
import { postgres, sqlite, sqliteFile } from "./connect.js";
import { Conversations } from "./conversations.js";
import { Erasures } from "./erasures.js";
import { Keys } from "./keys.js";
import { Leases } from "./leases.js";
import { migrate } from "./migrate.js";
import { Recorder } from "./recorder.js";
import type { Database, Tables } from "./schema.js";
import { transactOn } from "./transactions.js";
import { Transcripts } from "./transcripts.js";

/** Everything that Pleat keeps, on SQLite or PostgreSQL. */
export class Store {
  readonly conversations: Conversations;
  readonly recorder: Recorder;
  readonly transcripts: Transcripts;
  readonly checkpoints: Checkpoints;
  readonly erasures: Erasures;
  readonly leases: Leases;
  readonly keys: Keys;

  private constructor(
    private readonly db: Database,
    /** Keys the hash of a credential, and is the same on every replica. */
    readonly secret: string,
    /** Whether other machines may be using it. */
    readonly shared: boolean,
  ) {
    const transact = transactOn(db, shared);
    this.conversations = new Conversations(db);
    this.recorder = new Recorder(db, transact);
    this.transcripts = new Transcripts(db);
    this.checkpoints = new Checkpoints(db, transact);
    this.erasures = new Erasures(db, transact, shared);
    this.leases = new Leases(db);
    this.keys = new Keys(db);
  }

  /** A `serving` store never blocks on a lock. */
  static async open(
    { dataDir, databaseUrl }: { dataDir: string; databaseUrl: string | undefined },
    serving = false,
  ): Promise<Store> {
    let db: Database | undefined;
    try {
      const { dialect, settle } = databaseUrl
        ? { dialect: await postgres(databaseUrl), settle: () => {} }
        : sqlite(dataDir);
      db = new Kysely<Tables>({ dialect });
      await migrate(db);
      const secret = await secretOf(db);
      if (serving) settle();
      return new Store(db, secret, databaseUrl !== undefined);
    } catch (error) {
      await db?.destroy();
      const place = databaseUrl ? "the database of --database-url" : sqliteFile(dataDir);
      const reason = error instanceof AggregateError ? error.errors[0] : error;
      throw new InputError(`Cannot open ${place}: ${messageIn(reason)}`);
    }
  }

  async ping(): Promise<void> {
    await sql`select 1 from meta`.execute(this.db);
  }

  /** A consistent copy of a SQLite store, whoever is writing to it. */
  async copyTo(file: string): Promise<void> {
    await sql`vacuum into ${file}`.execute(this.db);
  }

  close(): Promise<void> {
    return this.db.destroy();
  }
}

async function secretOf(db: Database): Promise<string> {
  const read = () => db.selectFrom("meta").select("value").where("name", "=", "secret");
  const known = await read().executeTakeFirst();
  if (known) return known.value;
  const secret = { name: "secret", value: randomBytes(32).toString("base64url") };
  await db
    .insertInto("meta")
    .values(secret)
    .onConflict((conflict) => conflict.doNothing())
    .execute();
  return (await read().executeTakeFirstOrThrow()).value;
}
