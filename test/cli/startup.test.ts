// What a start loads, and what it does before the proxy is there. No test here goes by time.
import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { existsSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { loadSettings } from "../../src/config/load.js";
import { listenEarly } from "../../src/early.js";
import { Store } from "../../src/store/store.js";
import { clientOf } from "../support/client.js";
import { eventually } from "../support/clock.js";
import { user } from "../support/histories.js";
import { freePort } from "../support/machine.js";
import { tempFolder } from "../support/pleat.js";
import { startUpstream } from "../support/upstream.js";

const pathOf = (path: string) => fileURLToPath(new URL(path, import.meta.url));
const NOWHERE = "http://127.0.0.1:1/v1";

/** The built command. Where it is `held`, the proxy cannot load until `release`. */
function start(args: string[], { upstream = NOWHERE, held = false } = {}) {
  const home = tempFolder();
  const env = { HOME: home, PLEAT_UPSTREAM: upstream, LOADED: join(home, "loaded"), HOLD: join(home, "hold") };
  if (held) writeFileSync(env.HOLD, "");
  const node = ["--import", pathOf("./loading.mjs"), pathOf("../../dist/src/cli/main.js")];
  const child = spawn(process.execPath, [...node, ...args], { cwd: home, env, stdio: ["ignore", "ignore", "pipe"] });
  onTestFinished(() => child.kill("SIGKILL"));
  const loaded = () => readFileSync(env.LOADED, "utf8");
  return {
    home,
    child,
    loaded,
    ended: Promise.all([once(child, "exit"), text(child.stderr)]).then(([[code], stderr]) => ({ code, stderr })),
    packages: () => [...new Set(loaded().match(/(?<=node_modules\/)(?:@[^/]+\/)?[^/]+/g))].sort(),
    release: () => rmSync(env.HOLD),
  };
}

async function serving(options) {
  const port = await freePort();
  const started = start(["serve", "--port", `${port}`], options);
  const client = clientOf(`http://127.0.0.1:${port}`);
  expect((await eventually(() => client.get("/healthz"))).json).toEqual({ status: "ok" });
  return { ...started, client };
}

/** With a damaged store in place of the one that it has looked at. */
function damage({ home }) {
  writeFileSync(join(home, ".pleat", "pleat.db"), "This is no database, and long enough for SQLite to tell.");
}

test.each(["--version", "--help", "conversations --help"])("%s loads only the parser of flags", async (flags) => {
  const { ended, packages } = start(flags.split(" "));
  expect([(await ended).code, packages()]).toEqual([0, ["commander"]]);
});

test("serve is healthy before the proxy has loaded, and then answers the turn that it has held", async () => {
  const upstream = await startUpstream();
  const { client, release, child, ended, packages, loaded } = await serving({
    upstream: upstream.url,
    held: true,
  });
  const turn = client.chat([user("Hi")]);
  await client.get("/healthz");
  release();
  expect((await turn).message.content).toBe("OK.");
  child.kill("SIGTERM");
  expect((await ended).code).toBe(0);

  expect(packages()).toContain("kysely");
  const unneeded = ["pg", "jiti", "json5", "yaml", "@modelcontextprotocol/server", "@pydantic/genai-prices"];
  expect(packages().filter((name) => unneeded.includes(name))).toEqual([]);
  expect(loaded()).not.toContain("/src/dashboard/");
});

test("up to the opening of its port, serve loads only what reads the settings and the store", async () => {
  const taken = createServer().listen(0, "127.0.0.1");
  onTestFinished(() => taken.close());
  await once(taken, "listening");
  const { ended, packages } = start(["serve", "--port", `${taken.address().port}`]);
  expect(await ended).toEqual({ code: 1, stderr: expect.stringContaining("the port is in use") });
  expect(packages()).toEqual(["better-sqlite3", "bindings", "commander", "file-uri-to-path", "zod"]);
});

test("a healthy Pleat has its store, just as the proxy would have made it", async () => {
  const [{ home }, usual] = [await serving({ held: true }), tempFolder()];
  await stored(usual);
  const Sqlite = (await import("better-sqlite3")).default;
  const shapeOf = (dataDir) => {
    const file = new Sqlite(join(dataDir, "pleat.db"), { fileMustExist: true });
    onTestFinished(() => file.close());
    const queries = ["select sql from sqlite_master", "select name from kysely_migration", "select name from meta"];
    const rows = [...queries, "pragma journal_mode"].map((query) => file.prepare(query).all());
    return [rows, statSync(join(dataDir, "pleat.db")).mode];
  };
  expect(shapeOf(join(home, ".pleat"))).toEqual(shapeOf(usual));
});

test("a signal while the proxy loads is an orderly stop", async () => {
  const { child, client, release, ended } = await serving({ held: true });
  child.kill("SIGTERM");
  await client.get("/healthz");
  release();
  expect(await ended).toEqual({ code: 0, stderr: "" });
});

test("a store that fails after all ends serve with its message, and drops what was held", async () => {
  const pleat = await serving({ held: true });
  const dropped = expect(pleat.client.chat([user("Hi")])).rejects.toThrow();
  damage(pleat);
  pleat.release();
  expect(await pleat.ended).toEqual({
    code: 1,
    stderr: expect.stringMatching(/^pleat: Cannot open .*pleat\.db: .*\n$/),
  });
  await dropped;
});

test("run starts its program before the proxy has loaded, and answers its first call", async () => {
  const upstream = await startUpstream();
  const program = `const body = '{"model":"m","messages":[{"role":"user","content":"Hi"}]}';
    const answer = fetch(process.env.OPENAI_BASE_URL + "/chat/completions", { method: "POST", body });
    fs.rmSync(process.env.HOLD);
    answer.then(({ status }) => process.exit(status === 200 ? 7 : 1));`;
  const { ended, packages } = start(["run", process.execPath, "-e", program], { upstream: upstream.url, held: true });
  expect(await ended).toEqual({ code: 7, stderr: expect.stringContaining("1 turn") });
  expect(packages().filter((name) => ["yaml", "smol-toml"].includes(name))).toEqual([]);
});

test("a store that fails after all ends the program of a run", async () => {
  const program = 'fs.writeFileSync("started", ""); setTimeout(() => {}, 100_000);';
  const run = start(["run", process.execPath, "-e", program], { held: true });
  await eventually(() => expect(existsSync(join(run.home, "started"))).toBe(true));
  damage(run);
  run.release();
  expect(await run.ended).toEqual({ code: 1, stderr: expect.stringMatching(/^pleat: Cannot open .*pleat\.db: .*\n$/) });
});

const stored = async (dataDir: string, statement?: string) => {
  await (await Store.open({ dataDir, databaseUrl: undefined })).close();
  if (statement) new (await import("better-sqlite3")).default(join(dataDir, "pleat.db")).exec(statement).close();
};

test("a held request is not handed on once its client has left", async () => {
  const cwd = tempFolder();
  const settings = loadSettings({ cwd, env: {}, flags: { upstream: NOWHERE, port: 0, dataDir: cwd } });
  const [served, gate] = [[], new EventEmitter()];
  const listener = ({ url }, response) => served.push(url) && response.end();
  const opened = once(gate, "open").then(() => ({ listener, drain() {}, async idle() {}, async close() {} }));
  const server = await listenEarly(settings, () => opened);
  const leaving = connect(Number(new URL(server.origin).port), "127.0.0.1");
  await once(leaving.end("GET /left HTTP/1.1\r\nhost: localhost\r\n\r\n").resume(), "close");
  const staying = fetch(`${server.origin}/stayed`);
  await fetch(`${server.origin}/healthz`);
  gate.emit("open");
  await staying;
  await server.close();
  expect(served).toEqual(["/stayed"]);
});

const KEYED = { models: { providers: { paid: { baseUrl: NOWHERE, apiKey: "sk-1", models: [{ id: "m" }] } } } };

test.each([
  ["a new data folder", false, {}],
  ["a store that is up to date", false, { prepare: stored }],
  ["a provider's key on loopback", false, { config: KEYED }],
  ["a provider's key within reach of strangers", true, { config: KEYED, flags: { host: "0.0.0.0" } }],
  ["a plugin", true, { config: { plugins: { load: { paths: ["plugin.mjs"] } } } }],
  ["a context engine", true, { config: { plugins: { slots: { contextEngine: "other" } } } }],
  ["PostgreSQL", true, { flags: { databaseUrl: "postgres://127.0.0.1:1/pleat" } }],
  ["a file in place of the data folder", true, { prepare: (dir) => writeFileSync(dir, "") }],
  ["a folder in place of the store", true, { prepare: (dir) => mkdirSync(join(dir, "pleat.db"), { recursive: true }) }],
  ["a newer release's store", true, { prepare: (dir) => stored(dir, "insert into kysely_migration values ('9', '')") }],
])("with %s, the port waits for the proxy: %s", async (_, waits, { config = {}, flags = {}, prepare }) => {
  const cwd = tempFolder();
  const dataDir = join(cwd, "data");
  await prepare?.(dataDir);
  const settings = loadSettings({ cwd, env: {}, config, flags: { upstream: NOWHERE, port: 0, dataDir, ...flags } });
  const outcome = await listenEarly(settings, () => Promise.reject(new Error("refused"))).then(
    (listener) => listener.close().then(() => "listened"),
    (error) => error.message,
  );
  expect(outcome).toBe(waits ? "refused" : "listened");
});
