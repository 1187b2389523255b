// What a start does with the SQLite store before its port opens. It does without the query builder, which is slow to load.
import { randomBytes } from "node:crypto";
import { accessSync, closeSync, constants, existsSync, mkdirSync, openSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import type { Database } from "better-sqlite3";
import { MIGRATIONS, MIGRATIONS_TABLE, sqlFor } from "./migrations.js";

export function sqliteFile(dataDir: string): string {
  return join(dataDir, "pleat.db");
}

export const newSecret = () => randomBytes(32).toString("base64url");

/**
 * Whether the store is up to date, and can be written. A missing one is made, since other programs take a healthy Pleat
 * to have one. In any doubt it says no, and leaves the reason to `Store.open`.
 */
export function ensureSound(dataDir: string): boolean {
  const path = sqliteFile(dataDir);
  try {
    mkdirSync(dataDir, { recursive: true, mode: 0o700 });
    accessSync(dataDir, constants.W_OK | constants.X_OK);
    const isNew = !existsSync(path);
    if (isNew) closeSync(openSync(path, "wx", 0o600));
    accessSync(path, constants.W_OK);
    const Sqlite: typeof import("better-sqlite3") = createRequire(import.meta.url)("better-sqlite3");
    const file = new Sqlite(path, { timeout: 0 });
    try {
      if (isNew) create(file);
      const applied = file.prepare("select name from kysely_migration").pluck().all();
      return String(applied.sort()) === String(Object.keys(MIGRATIONS).sort());
    } finally {
      file.close();
    }
  } catch {
    return false;
  }
}

function create(file: Database): void {
  file.pragma("journal_mode = WAL");
  file.transaction(() => {
    file.exec(MIGRATIONS_TABLE);
    for (const [name, statements] of Object.entries(MIGRATIONS)) {
      for (const statement of sqlFor("sqlite", statements)) file.exec(statement);
      file.prepare("insert into kysely_migration values (?, ?)").run(name, new Date().toISOString());
    }
    file.prepare("insert into meta values ('secret', ?)").run(newSecret());
  })();
}
