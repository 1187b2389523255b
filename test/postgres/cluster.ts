import { execFileSync } from "node:child_process";
import { chownSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pg from "pg";
import { afterAll, beforeAll, beforeEach, onTestFinished } from "vitest";
import { freePort, programNamed } from "../support/machine.js";

/** PostgreSQL refuses to run as root. */
export const NOBODY = process.getuid?.() === 0 ? { uid: 65_534, gid: 65_534 } : {};

/** A PostgreSQL server of this file's own, on loopback, which a test may stop. */
export function useCluster() {
  let [folder, port, databases] = ["", 0, 0];
  const run = (program, ...args) =>
    execFileSync(program, args, { ...NOBODY, cwd: folder, encoding: "utf8", maxBuffer: 2 ** 28 });
  const cluster = {
    start: () => run("pg_ctl", "start", "-wD", "data", "-l", "log", "-o", `-p ${port} -h 127.0.0.1 -k '' -F`),
    stop: () => run("pg_ctl", "stop", "-wD", "data", "-m", "immediate"),
    dump: (url: string) => run("pg_dump", url),
    newDatabase() {
      run("createdb", "-h", "127.0.0.1", "-p", `${port}`, "-U", "pleat", `db${++databases}`);
      return `postgres://pleat@127.0.0.1:${port}/db${databases}`;
    },
  };
  const installed = programNamed("pg_ctl") !== undefined;
  beforeEach(({ skip }) => skip(!installed, "pg_ctl is not on PATH"));
  if (!installed) return cluster;

  beforeAll(async () => {
    [folder, port] = [mkdtempSync(join(tmpdir(), "pleat-postgres-")), await freePort()];
    if (NOBODY.uid) chownSync(folder, NOBODY.uid, NOBODY.gid);
    run("initdb", "-D", "data", "-U", "pleat", "-A", "trust", "-E", "UTF8", "--no-sync", "--no-locale");
    cluster.start();
  });
  afterAll(() => {
    cluster.stop();
    rmSync(folder, { recursive: true });
  });
  return cluster;
}

/** An operator's own connection. It gives the rows of a query. */
export async function sqlOn(url: string) {
  const client = new pg.Client(url).on("error", () => {});
  await client.connect();
  onTestFinished(() => client.end());
  return async (text: string) => (await client.query(text)).rows;
}
