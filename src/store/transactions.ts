import { sql } from "kysely";
import { isProvisional } from "../tenants.js";
import { StoreFailure } from "./failure.js";
import type { Database } from "./schema.js";

/** Runs `work` in a transaction on one tenant's data. */
export type Transact = <T>(
  tenant: string,
  kind: "adding" | "erasing",
  work: (db: Database) => Promise<T>,
) => Promise<T>;

/** For this transaction only. The second frees the locks of a replica that was cut off. */
const TIMEOUTS = sql`set_config('lock_timeout', '5s', true), set_config('idle_in_transaction_session_timeout', '30s', true)`;

/**
 * A tenant's conversations share rows, so an erasure must come wholly before or after any other write. SQLite
 * has one writer anyway. PostgreSQL needs a lock.
 */
export function transactOn(database: Database, shared: boolean): Transact {
  return async (tenant, kind, work) => {
    refuseProvisional(tenant);
    return database.transaction().execute(async (db) => {
      const lock = kind === "erasing" ? "pg_advisory_xact_lock" : "pg_advisory_xact_lock_shared";
      if (shared) await sql`select ${TIMEOUTS}, ${sql.raw(lock)}(hashtextextended(${tenant}, 0))`.execute(db);
      return work(db);
    });
  };
}

/** For a request that began before the store opened, the store stays down. */
export function refuseProvisional(tenant: string): void {
  if (isProvisional(tenant)) throw new StoreFailure("down", "tenant_unknown", "it opened after this request began");
}
