import { closeSync, mkdirSync, openSync } from "node:fs";
import Sqlite from "better-sqlite3";
import { type Dialect, PostgresDialect, type SqliteDatabase, SqliteDialect, type SqliteStatement } from "kysely";
import { LRUCache } from "lru-cache";
import { causeOf } from "../errors.js";
import { StoreFailure } from "./failure.js";
import { sqliteFile } from "./glance.js";

/** The way to a database. Nothing is opened before the first query, and each query tries again until that works. */
export interface Connection {
  dialect: Dialect;
  /** Where it is, for an error message. */
  place: string;
  /** Whether other machines may be using it. */
  shared: boolean;
  /** Whether some statement's answer is overdue. */
  stalled?(): boolean;
  /** To be called once the migrations are done. */
  migrated?(): void;
}

/** SQLite blocks the event loop while it waits for a lock, so a server does not let it wait. */
export function sqlite(dataDir: string, serving: boolean): Connection {
  const database = async () => openSqlite(dataDir, serving ? 0 : 5000);
  return { dialect: new SqliteDialect({ database }), place: sqliteFile(dataDir), shared: false };
}

function openSqlite(dataDir: string, timeout: number): SqliteDatabase {
  try {
    mkdirSync(dataDir, { recursive: true, mode: 0o700 });
    // SQLite gives its other files the mode of this one.
    closeSync(openSync(sqliteFile(dataDir), "a", 0o600));
  } catch (error) {
    throw StoreFailure.from(error, ["ENOSPC", "EDQUOT"].includes(causeOf(error)) ? "full" : "broken");
  }
  const file = new Sqlite(sqliteFile(dataDir), { timeout });
  try {
    file.pragma("journal_mode = WAL");
    // A killed process loses nothing. A power cut can lose the last commits, never the file.
    file.pragma("synchronous = NORMAL");
    file.pragma("secure_delete = ON");
    file.pragma("foreign_keys = ON");
  } catch (error) {
    file.close();
    throw error;
  }
  const statements = new LRUCache<string, SqliteStatement>({ max: 200, memoMethod: (text) => file.prepare(text) });
  const prepare = (text: string) => {
    // Every transaction writes. One that has read first cannot wait for another process's lock.
    if (text === "begin") return statements.memo("begin immediate");
    // SQLite undoes a commit that finds no room. The rollback that follows would fail, and hide why.
    return statements.memo(text === "rollback" && !file.inTransaction ? "select 1" : text);
  };
  return { prepare, close: () => file.close() };
}

export async function postgres(url: string): Promise<Connection> {
  const { WatchedPool } = await import("./postgres.js");
  const pool = new WatchedPool(url);
  return {
    dialect: new PostgresDialect({ pool }),
    place: "the database of --database-url",
    shared: true,
    stalled: () => pool.stalled,
    migrated: () => pool.limitStatements(),
  };
}
