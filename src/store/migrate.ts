// Kysely's own migrator takes a lock on the session, which a pooler in transaction mode hands on to other clients.
// Its table is kept, since that is where every release looks.

import { sql } from "kysely";
import { StoreFailure, troubleIn } from "./failure.js";
import { MIGRATIONS, MIGRATIONS_TABLE, type Statement, sqlFor } from "./migrations.js";
import type { Database } from "./schema.js";

/** Not the number that Kysely uses: an earlier release may have left that lock behind in a pooler. */
const LOCK = sql`select set_config('lock_timeout', '1s', true), pg_advisory_xact_lock(hashtext('pleat'), 0)`;

/** Applies all that is missing or nothing. It fails as `locked` while another process is at it. */
export async function migrate(database: Database, shared: boolean): Promise<void> {
  // One that is up to date needs no write, and so opens while it is locked or full. A new one has no table to ask.
  const missing = await missingIn(database).catch((error: unknown) => {
    if (troubleIn(error)) throw error;
  });
  if (missing?.length === 0) return;
  await database.transaction().execute(async (db) => {
    if (shared) await LOCK.execute(db);
    await sql.raw(MIGRATIONS_TABLE).execute(db);
    for (const [name, statements] of await missingIn(db)) {
      for (const statement of sqlFor(shared ? "postgres" : "sqlite", statements)) await sql.raw(statement).execute(db);
      await sql`insert into kysely_migration values (${name}, ${new Date().toISOString()})`.execute(db);
    }
  });
}

async function missingIn(db: Database): Promise<[string, Statement[]][]> {
  const applied = (await sql<{ name: string }>`select name from kysely_migration`.execute(db)).rows.map(
    ({ name }) => name,
  );
  if (applied.some((name) => !(name in MIGRATIONS)))
    throw new StoreFailure("broken", "newer_release", "it was written by a newer release of Pleat");
  return Object.entries(MIGRATIONS).filter(([name]) => !applied.includes(name));
}
