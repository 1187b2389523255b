import { execFileSync } from "node:child_process";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { Recorder } from "../../src/store/recorder.js";
import { Store } from "../../src/store/store.js";
import { eventually, stopClock } from "../support/clock.js";
import { oversized } from "../support/folding.js";
import { assistant, gate, user } from "../support/histories.js";
import { contentsOf, programNamed } from "../support/machine.js";
import { rig, spawnPleat, tempFolder } from "../support/pleat.js";
import { startUpstream } from "../support/upstream.js";
import { impatiently, openFile } from "./store-faults.js";

const named = (id, more = {}) => ({ "x-conversation-id": id, ...more });
const stored = (id) => named(id, { "x-pleat-history": "stored" });
const healthOf = async (pleat) => (await pleat.get("/readyz")).json;
const fixture = (name) => new URL(`../fixtures/format-1/${name}`, import.meta.url);

test.each([
  ["a bug", new TypeError("Cannot read the zebra."), "TypeError"],
  ["bad data", Object.assign(new Error("A zebra is too big."), { code: "SQLITE_TOOBIG" }), "SQLITE_TOOBIG"],
])("%s in one slow operation is logged by its place, and is no outage", async (_, error, cause) => {
  const { pleat } = await rig();
  const advance = stopClock();
  const writes = vi.spyOn(Recorder.prototype, "record").mockImplementation(async () => {
    advance(5000);
    throw error;
  });
  onTestFinished(() => writes.mockRestore());
  expect(await pleat.chat([user("Hi.")])).toMatchObject({ status: 200, headers: { "x-pleat-degraded": "store" } });
  expect((await pleat.chat([user("Hi.")], stored("one"))).json.error.code).toBe("internal_error");
  writes.mockRestore();

  expect((await pleat.chat([user("Hi.")])).action).toBe("none");
  const logged = {
    msg: "internal error in a store operation",
    cause,
    at: expect.arrayContaining([expect.stringContaining("store-health")]),
  };
  expect(pleat.logs.filter(({ level }) => level === "error")).toMatchObject([logged, logged]);
  expect(JSON.stringify(pleat.logs)).not.toContain("zebra");
  expect((await pleat.get("/metrics")).text).toMatch(/^pleat_store_failures_total 0$/m);
});

test("/readyz names a locked store, which can still be read", async () => {
  const { pleat } = await rig();
  const file = openFile(pleat.dataDir).lock();
  expect(await impatiently(() => healthOf(pleat))).toEqual({ status: "degraded", store: "locked" });
  file.unlock();
  stopClock()(5000);
  expect(await healthOf(pleat)).toEqual({ status: "ok", store: "ok" });
});

test.each([
  ["waits its turn while other processes commit", { commits: true, heldMs: 4000 }, "none"],
  ["waits only so long for them", { commits: true, heldMs: 8000 }, "degraded"],
  ["does not wait as long for one that commits nothing", { commits: false, heldMs: 4000 }, "degraded"],
])("a turn %s", async (_, { commits, heldMs }, action) => {
  const { pleat } = await rig();
  const [file, advance, { record }] = [openFile(pleat.dataDir).lock(), stopClock(), Recorder.prototype];
  const freeAt = Date.now() + heldMs;
  const tries = vi.spyOn(Recorder.prototype, "record").mockImplementation(function (recording) {
    advance(400);
    if (Date.now() >= freeAt) file.unlock();
    else if (commits) file.exec("replace into meta values ('probe', random()); commit").lock();
    return record.call(this, recording);
  });
  onTestFinished(() => tries.mockRestore());
  expect((await pleat.chat([user("Hi.")])).action).toBe(action);
  expect(file.column("select count(*) from turns")).toEqual([action === "none" ? 1 : 0]);
});

test.skipIf(!programNamed("prlimit"))("/readyz names a full store, also one with room for a small write", async () => {
  const pleat = await spawnPleat({ upstream: await startUpstream() });
  const limit = (bytes) => execFileSync("prlimit", ["--pid", `${pleat.pid}`, `--fsize=${bytes}:`]);
  const FULL = { status: "degraded", store: "full" };
  const mend = async () => {
    limit("unlimited");
    expect((await pleat.chat([user("Hi.")])).action).toBe("none");
    expect((await healthOf(pleat)).store).toBe("ok");
  };
  limit(0);
  expect(await healthOf(pleat)).toEqual(FULL);
  await mend();

  limit(readFileSync(join(pleat.dataDir, "pleat.db-wal")).length + 50_000);
  expect((await healthOf(pleat)).store).toBe("ok");
  expect((await pleat.chat([user("word ".repeat(20_000))])).headers["x-pleat-degraded"]).toBe("store");
  expect(await healthOf(pleat)).toEqual(FULL);
  await mend();
});

/** A Pleat that starts while a released data folder, which needs migrating, is locked. */
async function startedLocked(options = {}) {
  const dataDir = tempFolder();
  cpSync(fixture("data"), dataDir, { recursive: true });
  const file = openFile(dataDir).lock();
  const started = await impatiently(() => rig({ window: 16_000, dataDir, ...options }));
  vi.useRealTimers();
  const open = async () => {
    file.unlock();
    await eventually(() => expect(started.pleat.logs).toContainEqual(expect.objectContaining({ msg: "store opened" })));
  };
  return { ...started, file, open };
}

test("Pleat starts without its store, fails closed where it must, and uses the store once it opens", async () => {
  const { pleat, open } = await startedLocked();
  const keyed = { authorization: `Bearer ${JSON.parse(readFileSync(fixture("holds.json"), "utf8")).key}` };
  const statuses = async () => {
    const answers = [
      pleat.chat([user("Hi.")], keyed),
      pleat.chat([user("Hi.")], stored("new")),
      pleat.get("/pleat/conversations"),
    ];
    return (await Promise.all(answers)).map(({ status }) => status);
  };
  expect(await pleat.chat([user("Hi.")])).toMatchObject({ status: 200, headers: { "x-pleat-degraded": "store" } });
  expect([await statuses(), await healthOf(pleat)]).toEqual([[503, 503, 503], { status: "degraded", store: "locked" }]);
  await open();
  expect([await statuses(), (await healthOf(pleat)).store]).toEqual([[200, 200, 200], "ok"]);
  expect((await pleat.get("/pleat/conversations/responses")).status).toBe(200);
});

test("what began before the store opened is stored under no wrong tenant, and is not summarised again", async () => {
  const [arrived, reply] = [gate(), gate()];
  const script = {
    "memory-flush": () => "- A zebra note.",
    reply() {
      arrived.open();
      return reply.opened;
    },
  };
  const { upstream, pleat, file, open } = await startedLocked({ script });
  const [tenants, headers] = [() => file.column("select distinct tenant from conversations"), named("early")];
  const before = tenants();
  const early = pleat.chat(oversized(), headers);
  await arrived.opened;
  await open();
  reply.open("OK.");
  expect((await early).headers["x-pleat-degraded"]).toBe("store");
  expect(tenants()).toEqual(before);
  expect(contentsOf(join(pleat.dataDir, "memory"))).not.toContain("zebra");

  const later = [...oversized(), assistant("OK."), user("Go on.")];
  for (let turn = 0; turn < 2; turn++) await pleat.chat(later, headers);
  expect(upstream.summaries()).toHaveLength(1);
  expect((await pleat.get("/pleat/conversations/early")).json.checkpoints).toHaveLength(1);
  await pleat.chat(later, { ...headers, authorization: "Bearer sk-other" });
  expect(upstream.summaries()).toHaveLength(2);
});

test("an erasure also takes what was summarised before the store opened", async () => {
  const { upstream, pleat, open } = await startedLocked();
  await pleat.chat(oversized(), named("early"));
  await open();
  await pleat.chat([user("Hi.")], named("early"));
  await pleat.request("DELETE", "/pleat/conversations/early");
  await pleat.chat(oversized(), named("early"));
  expect(upstream.summaries()).toHaveLength(2);
});

test("a store that needs no migration opens while it is locked", async () => {
  const dataDir = tempFolder();
  await (await Store.open({ dataDir })).close();
  openFile(dataDir).lock();
  expect((await (await rig({ dataDir })).pleat.get("/pleat/conversations")).status).toBe(200);
});

test("a server still refuses a newer release's store, a file that is no database, and a folder that is a file", async () => {
  const [newer, garbled] = [tempFolder(), tempFolder()];
  await (await Store.open({ dataDir: newer })).close();
  openFile(newer).exec("insert into kysely_migration values ('9999', '2999-01-01')");
  writeFileSync(join(garbled, "pleat.db"), "Not a database. ".repeat(99));
  await expect(rig({ dataDir: newer })).rejects.toThrow("written by a newer release");
  await expect(rig({ dataDir: garbled })).rejects.toThrow("file is not a database");
  await expect(Store.open({ dataDir: join(garbled, "pleat.db") }, true)).rejects.toThrow(/Cannot open .*EEXIST/);
});
