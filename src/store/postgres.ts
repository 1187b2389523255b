import type { PostgresPool, PostgresPoolClient } from "kysely";
import pg from "pg";
import { causeOf, messageIn } from "../errors.js";
import { StoreFailure, troubleIn } from "./failure.js";
import { Watchdog } from "./watchdog.js";

const CONNECTIONS = 10;
const CONNECT_MS = 5000;
const PING_MS = 3000;
const STATEMENT_MS = 30_000;
const TOO_MANY_CONNECTIONS = "53300";
/** A server that is away, by the system's code or, where it gives none, by the driver's words. */
const AWAY = /^E(?:CONN|HOST|NET|NOTFOUND|NOENT|AI_|ADDR|PIPE|TIMEDOUT|MFILE)|timeout|terminated/;
/** PgBouncer gives one SQLSTATE for everything. */
const BOUNCER_REFUSAL = /no such (?:database|user)|authentication failed|unsupported startup|bouncer config error/;

const ignore = () => {};

/** Connections to PostgreSQL. They keep no state between transactions, so a pooler may stand in between. */
export class WatchedPool implements PostgresPool {
  #pool: pg.Pool;
  #statementMs: number | undefined;
  readonly #watchdog = new Watchdog(
    () => this.#ping(),
    // Its idle connections may be dead without knowing it.
    () => {
      this.#pool.end().catch(ignore);
      this.#pool = this.#newPool();
    },
  );

  constructor(private readonly url: string) {
    this.#pool = this.#newPool();
  }

  /** Whether some statement has gone unanswered for 3 s. */
  get stalled(): boolean {
    return this.#watchdog.stalled > 0;
  }

  /** Until this is called, a statement may take as long as a migration needs. */
  limitStatements(): void {
    this.#statementMs = STATEMENT_MS;
  }

  async connect(): Promise<PostgresPoolClient> {
    if (this.#pool.waitingCount > 0 && this.#watchdog.stalled >= CONNECTIONS)
      throw new StoreFailure("down", "stalled", "all its connections are stuck");
    let connecting: Promise<pg.PoolClient> | undefined;
    try {
      return this.#watched(await this.#watchdog.watch(() => (connecting = this.#pool.connect())));
    } catch (error) {
      connecting?.then((late) => late.release(true), ignore);
      throw connectFailure(error);
    }
  }

  end(): Promise<void> {
    return this.#pool.end().finally(() => this.#watchdog.stop());
  }

  /** After a failure the connection is dropped, so that a transaction that was given up cannot commit later. */
  #watched(client: pg.PoolClient): PostgresPoolClient {
    let failure: unknown;
    const query = async (text: string, values: unknown[]) => {
      if (failure) throw failure;
      try {
        return await this.#watchdog.watch(() => client.query(text, values), this.#statementMs);
      } catch (error) {
        const understood = [pg.DatabaseError, StoreFailure, TypeError, RangeError].some(
          (kind) => error instanceof kind,
        );
        const thrown = understood ? error : new StoreFailure("down", "disconnected", messageIn(error));
        const trouble = troubleIn(thrown);
        if (trouble && trouble !== "locked") failure = thrown;
        throw thrown;
      }
    };
    // Kysely's type also has a form for cursors, which Pleat does not use.
    return {
      query,
      release: (destroy?: boolean) => client.release(destroy || Boolean(failure)),
    } as unknown as PostgresPoolClient;
  }

  #newPool(): pg.Pool {
    const options = { connectionString: this.url, max: CONNECTIONS, connectionTimeoutMillis: CONNECT_MS };
    // A lost connection surfaces at its next query. Unheard, the event would end the process.
    return new pg.Pool({ ...options, keepAlive: true })
      .on("error", ignore)
      .on("connect", (client) => client.on("error", ignore));
  }

  async #ping(): Promise<boolean> {
    const options = { connectionString: this.url, connectionTimeoutMillis: PING_MS, query_timeout: PING_MS };
    const pool = new pg.Pool(options).on("error", ignore);
    const answered = await pool.query("select 1").then(
      () => true,
      (error: unknown) => causeOf(error) === TOO_MANY_CONNECTIONS,
    );
    pool.end().catch(ignore);
    return answered;
  }
}

/** Tells a server that is away from one that will not have this client: a wrong password, name or certificate. */
function connectFailure(error: unknown): StoreFailure {
  if (error instanceof StoreFailure) return error;
  const { code, message } = StoreFailure.from(error, "down");
  const away = error instanceof pg.DatabaseError ? troubleIn(error) === "down" : AWAY.test(`${code} ${message}`);
  return new StoreFailure(away && !BOUNCER_REFUSAL.test(message) ? "down" : "broken", code, message);
}
