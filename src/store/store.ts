import { setTimeout as sleep } from "node:timers/promises";
import { Kysely, sql } from "kysely";
import { InputError } from "../errors.js";
import { Checkpoints } from "./checkpoints.js";
import { type Connection, postgres, sqlite } from "./connect.js";
import { Conversations } from "./conversations.js";
import { Erasures } from "./erasures.js";
import { StoreFailure, troubleIn } from "./failure.js";
import { newSecret } from "./glance.js";
import { Keys } from "./keys.js";
import { Leases } from "./leases.js";
import { migrate } from "./migrate.js";
import { WriteProbe } from "./probe.js";
import { Recorder } from "./recorder.js";
import { Records } from "./records/records.js";
import { Retractions } from "./retractions.js";
import type { Database, Tables } from "./schema.js";
import { Signouts } from "./signouts.js";
import { type Transact, transactOn } from "./transactions.js";
import { Transcripts } from "./transcripts.js";
import { Turns } from "./turns.js";
import { Vectors } from "./vectors.js";
import { Words } from "./words.js";

/** How long a start waits for a lock, such as that of a replica which is migrating. */
const OPEN_MS = 5000;

/** Everything that Pleat keeps, on SQLite or PostgreSQL. */
export class Store {
  readonly conversations: Conversations;
  readonly turns: Turns;
  readonly records: Records;
  readonly recorder: Recorder;
  readonly transcripts: Transcripts;
  readonly checkpoints: Checkpoints;
  readonly vectors: Vectors;
  readonly erasures: Erasures;
  readonly retractions: Retractions;
  readonly leases: Leases;
  readonly keys: Keys;
  readonly signouts: Signouts;
  readonly words: Words;
  readonly probe: WriteProbe;
  /** Whether other machines may be using it. */
  readonly shared: boolean;
  /** Keys the hash of a credential, and is the same on every replica. It is unknown until the store has opened. */
  secret: string | undefined;
  /** Why it has not opened yet. */
  unopened: StoreFailure | undefined = new StoreFailure("down", "opening", "it is slow to open");
  closed = false;
  private readonly db: Database;
  #preparing: Promise<void> | undefined;

  private constructor(private readonly connection: Connection) {
    const [db, { shared }] = [new Kysely<Tables>({ dialect: connection.dialect }), connection];
    [this.db, this.shared, this.probe] = [db, shared, new WriteProbe(db)];
    const inTransaction = transactOn(db, shared);
    const transact: Transact = (tenant, kind, work) => this.probe.follow(inTransaction(tenant, kind, work));
    this.conversations = new Conversations(db);
    this.turns = new Turns(db, transact);
    this.records = new Records(db);
    this.recorder = new Recorder(db, transact, this.turns, this.records);
    this.transcripts = new Transcripts(db);
    this.checkpoints = new Checkpoints(db, transact);
    this.vectors = new Vectors(db, transact);
    this.erasures = new Erasures(db, transact, shared);
    this.retractions = new Retractions(transact);
    this.leases = new Leases(db);
    this.keys = new Keys(db);
    this.signouts = new Signouts(db);
    this.words = new Words(db, transact, shared);
  }

  /** A `serving` store is refused only where it is broken. After other trouble it stays `unopened`, for `prepare`. */
  static async open(
    { dataDir, databaseUrl }: { dataDir: string; databaseUrl: string | undefined },
    serving = false,
  ): Promise<Store> {
    const connection = databaseUrl ? await postgres(databaseUrl) : sqlite(dataDir, serving);
    const store = new Store(connection);
    const deadline = Date.now() + OPEN_MS;
    const opening = async () => {
      do await store.prepare().catch(() => sleep(20));
      while (store.unopened?.trouble === "locked" && Date.now() < deadline && !store.closed);
    };
    await (serving ? Promise.race([opening(), sleep(OPEN_MS, undefined, { ref: false })]) : opening());
    const failure = store.unopened;
    if (!failure || (serving && failure.trouble !== "broken")) return store;
    await store.close();
    throw new InputError(`Cannot open ${connection.place}: ${failure.message}`);
  }

  /** Whether some statement's answer is overdue. */
  get stalled(): boolean {
    return this.connection.stalled?.() ?? false;
  }

  /** Tries once to migrate the database and to read its secret. */
  prepare(): Promise<void> {
    this.#preparing ??= this.#prepare().finally(() => {
      this.#preparing = undefined;
    });
    return this.#preparing;
  }

  async #prepare(): Promise<void> {
    try {
      await migrate(this.db, this.shared);
      this.secret = await secretOf(this.db);
      this.connection.migrated?.();
      this.unopened = undefined;
    } catch (error) {
      this.unopened = StoreFailure.from(error, troubleIn(error) ?? "broken");
      throw this.unopened;
    }
  }

  /** A number that changes whenever another process commits to a SQLite store. */
  async dataVersion(): Promise<number | undefined> {
    return (await sql<{ data_version: number }>`pragma data_version`.execute(this.db)).rows[0]?.data_version;
  }

  /** A consistent copy of a SQLite store, whoever is writing to it. */
  async copyTo(file: string): Promise<void> {
    await sql`vacuum into ${file}`.execute(this.db);
  }

  close(): Promise<void> {
    this.closed = true;
    return this.db.destroy();
  }
}

async function secretOf(db: Database): Promise<string> {
  const read = () => db.selectFrom("meta").select("value").where("name", "=", "secret");
  const known = await read().executeTakeFirst();
  if (known) return known.value;
  const secret = { name: "secret", value: newSecret() };
  await db
    .insertInto("meta")
    .values(secret)
    .onConflict((conflict) => conflict.doNothing())
    .execute();
  return (await read().executeTakeFirstOrThrow()).value;
}
