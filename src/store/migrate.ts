import { type Kysely, type Migration, Migrator, sql } from "kysely";
import { MIGRATIONS } from "./migrations.js";
import type { Database } from "./schema.js";

function migrationOf(statements: string[]): Migration {
  const run = async (db: Kysely<unknown>) => {
    for (const statement of statements) await sql.raw(statement).execute(db);
  };
  return { up: (db: Kysely<unknown>) => (db.isTransaction ? run(db) : db.transaction().execute(run)) };
}

export async function migrate(db: Database): Promise<void> {
  const migrations = Object.fromEntries(
    Object.entries(MIGRATIONS).map(([name, statements]) => [name, migrationOf(statements)]),
  );
  const { error } = await new Migrator({ db, provider: { getMigrations: async () => migrations } }).migrateToLatest();
  if (error instanceof Error && error.message.includes("previously executed migration")) {
    throw new Error("it was written by a newer release of Pleat");
  }
  if (error) throw error;
}
