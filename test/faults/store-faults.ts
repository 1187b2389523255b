import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { onTestFinished } from "vitest";
import { stopClock } from "../support/clock.js";

/** Another process's connection to a data folder. */
export function openFile(dataDir: string) {
  const file = new Sqlite(join(dataDir, "pleat.db"));
  onTestFinished(() => file.close());
  return Object.assign(file, {
    lock: () => file.exec("begin immediate"),
    unlock: () => file.exec("rollback"),
    column: (query: string) => file.prepare(query).pluck().all(),
  });
}

/** Lets `Date` race until `work` is done, so that Pleat's patience runs out at once. */
export async function impatiently(work: () => Promise<unknown>) {
  const advance = stopClock();
  const racing = setInterval(() => advance(1000), 5);
  return work().finally(() => clearInterval(racing));
}
