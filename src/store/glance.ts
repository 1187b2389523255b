import { accessSync, constants, existsSync, mkdirSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { MIGRATIONS } from "./migrations.js";

export function sqliteFile(dataDir: string): string {
  return join(dataDir, "pleat.db");
}

/**
 * Whether the SQLite store is new or up to date, and can be written. It does without the query builder, which is slow
 * to load. In any doubt it says no, and leaves the reason to `Store.open`.
 */
export function looksSound(dataDir: string): boolean {
  const path = sqliteFile(dataDir);
  try {
    mkdirSync(dataDir, { recursive: true, mode: 0o700 });
    accessSync(dataDir, constants.W_OK | constants.X_OK);
    if (!existsSync(path)) return true;
    accessSync(path, constants.W_OK);
    const Sqlite: typeof import("better-sqlite3") = createRequire(import.meta.url)("better-sqlite3");
    const file = new Sqlite(path, { timeout: 0 });
    try {
      const applied = file.prepare("select name from kysely_migration").pluck().all();
      return String(applied.sort()) === String(Object.keys(MIGRATIONS).sort());
    } finally {
      file.close();
    }
  } catch {
    return false;
  }
}
