import { expect, test } from "vitest";
import { PROVIDER_KEY } from "../deployment/team.js";
import { impatiently } from "../faults/store-faults.js";
import { eventually } from "../support/clock.js";
import { assistant, user } from "../support/histories.js";
import { runCli, startPleat } from "../support/pleat.js";
import { startUpstream } from "../support/upstream.js";
import { sqlOn, useCluster } from "./cluster.js";
import { wireTo } from "./wire.js";

const cluster = useCluster();
const HI = [user("Hi.")];
const STORED = { "x-conversation-id": "one", "x-pleat-history": "stored" };
const NEIGHBOUR = { ...STORED, authorization: "Bearer sk-neighbour" };
const healthOf = async (pleat) => (await pleat.get("/readyz")).json.store;
const recovered = (pleat) => eventually(async () => expect(await healthOf(pleat)).toBe("ok"));

async function wired() {
  const [upstream, databaseUrl] = [await startUpstream(), cluster.newDatabase()];
  const wire = await wireTo(databaseUrl);
  const start = (options = {}) =>
    startPleat({ upstream, window: 1_000_000, ...options, flags: { databaseUrl: wire.url, ...options.flags } });
  const [pleat, run] = [await start(), await sqlOn(databaseUrl)];
  await recovered(pleat);
  /** Runs a statement for each new entry at these positions. */
  const onEntries = (condition, statement) =>
    run(`create function hook() returns trigger language plpgsql as $$ begin ${statement}; return new; end $$;
      create trigger hook before insert on entries for each row when (${condition}) execute function hook()`);
  return { upstream, databaseUrl, wire, pleat, start, run, onEntries };
}

const many = (count) => Array.from({ length: count }, (_, n) => (n % 2 ? assistant : user)(`m${n}`));

test.each([
  ["a long write is waited for", 2501, "new.position % 500 = 499", 1, undefined],
  ["one very slow statement degrades its own turn", 501, "new.position = 499", 6, "store"],
])("%s, and no other tenant notices", async (_, count, condition, seconds, degraded) => {
  const { pleat, onEntries } = await wired();
  await onEntries(condition, `perform pg_sleep(${seconds})`);
  expect((await pleat.chat(many(count), { "x-conversation-id": "long" })).headers["x-pleat-degraded"]).toBe(degraded);
  expect([(await pleat.chat(HI, NEIGHBOUR)).action, await healthOf(pleat)]).toEqual(["none", "ok"]);
  await eventually(async () => expect((await pleat.get("/pleat/conversations/long")).json.messages).toBe(count + 1));
});

test("data that the database rejects fails one write, and is no outage", async () => {
  const { pleat, onEntries } = await wired();
  await onEntries("new.position = 2", "perform 1 / 0");
  expect(await pleat.chat(many(3))).toMatchObject({ status: 200, action: "degraded" });
  expect(pleat.logs.filter(({ level }) => level === "error")).toMatchObject([
    { cause: "22012", msg: expect.stringContaining("internal error") },
  ]);
  expect((await pleat.get("/metrics")).text).toMatch(/^pleat_store_failures_total 0$/m);
});

test("a database that falls silent is noticed, and is left alone until it answers", async () => {
  const { pleat, wire } = await wired();
  wire.cut();
  expect((await pleat.chat(HI)).headers["x-pleat-degraded"]).toBe("store");
  await eventually(() => expect(pleat.logs).toContainEqual(expect.objectContaining({ cause: "silent" })));
  expect([(await pleat.chat(HI, STORED)).status, await healthOf(pleat)]).toEqual([503, "down"]);
  wire.mend();
  await recovered(pleat);
  expect((await pleat.chat(HI, STORED)).action).toBe("none");
});

test.each([
  ["before its commit", ['insert into "turns"']],
  ["at its commit", ['insert into "turns"', "commit"]],
])("a stored turn that is cut off %s is there once: after its retry, or by waiting", async (_, statements) => {
  const { upstream, pleat, wire, run } = await wired();
  const say = (text) => pleat.chat([user(text)], STORED);
  await say("One.");

  wire.cutAt(...statements);
  expect((await impatiently(() => say("Two."))).status).toBe(503);
  wire.mend();
  await recovered(pleat);
  expect((await say("Two.")).status).toBe(200);

  // The clock stands, so this one is tried until the wire is back.
  const failures = async () => /^pleat_store_failures_total (\d+)$/m.exec((await pleat.get("/metrics")).text)[1];
  const before = await failures();
  wire.cutAt(...statements);
  const third = say("Three.");
  await eventually(async () => expect(await failures()).not.toBe(before));
  wire.mend();
  expect((await third).status).toBe(200);

  await say("End.");
  expect(
    upstream
      .turns()
      .at(-1)
      .body.messages.map(({ content }) => content)
      .join(" "),
  ).toBe("One. OK. Two. OK. Three. OK. End.");
  expect(await run("select from turns where length = 5")).toHaveLength(1);
});

test("a stored turn whose client left while its write waited for a lock is taken back", async () => {
  const { upstream, pleat, run } = await wired();
  await run("begin; lock table turns");
  const leaving = new AbortController();
  const body = JSON.stringify({ model: "m", messages: [user("Left.")] });
  const request = { method: "POST", body, headers: { ...STORED, authorization: "Bearer sk-test" } };
  const left = fetch(`${pleat.url}/chat/completions`, { ...request, signal: leaving.signal }).catch(() => {});
  await eventually(async () => expect(await run("select from pg_locks where not granted")).toHaveLength(1));
  leaving.abort();
  await left;
  await pleat.get("/healthz");
  await run("commit");
  await pleat.chat(HI, STORED);
  expect(upstream.turns().at(-1).body.messages).toEqual(HI);
});

test("/readyz names a database that is read-only or full", async () => {
  const { pleat, run, onEntries, databaseUrl } = await wired();
  const name = new URL(databaseUrl).pathname.slice(1);
  await run(`alter database ${name} set default_transaction_read_only = on`);
  await run(
    `select pg_terminate_backend(pid) from pg_stat_activity where datname = '${name}' and pid <> pg_backend_pid()`,
  );
  await eventually(async () => expect(await healthOf(pleat)).toBe("read-only"));
  await run(`alter database ${name} reset default_transaction_read_only`);
  await recovered(pleat);

  await onEntries("true", "raise disk_full");
  await pleat.chat(HI);
  expect(await healthOf(pleat)).toBe("full");
  await run("drop trigger hook on entries");
  await recovered(pleat);
});

test("a replica starts while the database is silent, and a key then finds its conversations", async () => {
  const { pleat, wire, start } = await wired();
  await pleat.chat(HI, STORED);
  await pleat.close();
  wire.cut();
  const again = await start();
  expect(await again.chat(HI)).toMatchObject({ status: 200, action: "degraded" });
  wire.mend();
  await recovered(again);
  expect((await again.get("/pleat/conversations")).json.data).toMatchObject([{ id: "one" }]);
});

test("a replica that starts while the database is down makes its tables later, and a command fails", async () => {
  const [upstream, databaseUrl] = [await startUpstream(), cluster.newDatabase()];
  const config = { models: { providers: { main: { baseUrl: upstream.url, apiKey: PROVIDER_KEY } } } };
  cluster.stop();
  const [pleat, command] = await Promise.all([
    // A name that is not known as loopback, so that the start would ask the store for its keys.
    startPleat({ upstream, config, flags: { databaseUrl, host: "0x7f.1" } }),
    runCli(["keys", "list", "--database-url", databaseUrl]),
  ]).finally(cluster.start);
  expect(command).toMatchObject({ code: 1, stderr: expect.stringMatching(/Cannot open the database.*ECONNREFUSED/) });
  await recovered(pleat);
  expect((await pleat.chat(HI)).status).toBe(401);
});

test("a server refuses a database or a user that does not exist, and a server without the TLS it asks for", async () => {
  const [upstream, url] = [await startUpstream(), cluster.newDatabase()];
  for (const databaseUrl of [`${url}x`, url.replace("pleat@", "nobody@"), `${url}?sslmode=verify-full`])
    await expect(startPleat({ upstream, flags: { databaseUrl } })).rejects.toThrow(/Cannot open.*(does not exist|SSL)/);
});
