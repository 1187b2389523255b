// The log of a real process, on real devices and pipes.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, constants, existsSync, openSync, readFileSync, readSync, writeFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { clientOf } from "../support/client.js";
import { eventually } from "../support/clock.js";
import { oversized } from "../support/folding.js";
import { user } from "../support/histories.js";
import { freePort, programNamed } from "../support/machine.js";
import { tempFolder } from "../support/pleat.js";
import { THOROUGH } from "../support/runs.js";
import { startUpstream } from "../support/upstream.js";

const built = (path) => fileURLToPath(new URL(`../../dist/src/${path}`, import.meta.url));
const SERVE = [process.execPath, built("cli/main.js"), "serve"];
const HOST = [process.execPath, "host.mjs"];

const FILES = {
  "openclaw.json": '{ plugins: { load: { paths: ["noisy.mjs"] } }, agents: { list: [] } }',
  // At a compaction it logs more than Pleat holds back.
  "noisy.mjs": `export default (api) => api.on("before_compaction", () => {
    if (process.env.CONSOLE) for (const stream of [process.stdout, process.stderr]) stream.write("Folding.\\n");
    for (let line = 0; line < 1500; line++) api.logger.info("noise".repeat(200));
  });`,
  "host.mjs": `import { createServer } from "node:http";
    import { createPleat } from ${JSON.stringify(built("index.js"))};
    const pleat = await createPleat();
    const server = createServer(pleat.listener).listen(process.env.PLEAT_PORT, "127.0.0.1");
    process.once("SIGTERM", () => server.close(pleat.close).closeAllConnections());`,
};

async function start([program, ...args], stdio, more = {}) {
  const [upstream, cwd, port] = [await startUpstream({ window: 16_000 }), tempFolder(), await freePort()];
  for (const [name, text] of Object.entries(FILES)) writeFileSync(join(cwd, name), text);
  const env = { HOME: cwd, PLEAT_UPSTREAM: upstream.url, PLEAT_PORT: port, PLEAT_CONTEXT_WINDOW: 16_000, ...more };
  const child = spawn(program, args, { cwd, env, stdio });
  const exited = once(child, "exit");
  onTestFinished(() => child.kill("SIGKILL"));
  const pleat = clientOf(`http://127.0.0.1:${port}`);
  await eventually(() => child.exitCode ?? pleat.get("/healthz"));
  return {
    child,
    async converse() {
      expect((await pleat.chat(oversized())).action).toBe("compacted");
      expect((await pleat.chat([user("Hi")])).status).toBe(200);
    },
    metric: async (name) =>
      Number(new RegExp(`^pleat_log_${name} (\\d+)`, "m").exec((await pleat.get("/metrics")).text)[1]),
    async stop() {
      child.kill("SIGTERM");
      return (await exited)[0];
    },
  };
}

function opened(path, flags) {
  const fd = openSync(path, flags);
  onTestFinished(() => closeSync(fd));
  return fd;
}

/** Repeats `step` until the pipe has no more to give or take. */
function untilBusy(step) {
  try {
    while (step() > 0);
  } catch (error) {
    if (error.code !== "EAGAIN") throw error;
  }
}

/** A pipe that is full from the start, and moves only when the test reads. */
function stalledPipe() {
  const path = join(tempFolder(), "pipe");
  execFileSync("mkfifo", [path]);
  const [own, chunks] = [opened(path, constants.O_RDWR | constants.O_NONBLOCK), []];
  untilBusy(() => writeSync(own, "\n".repeat(64)));
  const read = () => {
    const chunk = Buffer.alloc(65_536);
    return chunks.push(chunk.subarray(0, readSync(own, chunk)));
  };
  const lines = () => {
    untilBusy(read);
    return (Buffer.concat(chunks).toString().match(/.+\n/g) ?? []).map((line) => JSON.parse(line));
  };
  return { fd: opened(path, "w"), lines };
}

test.skipIf(!existsSync("/dev/full")).each([["serve", SERVE], ...(THOROUGH ? [["a mounted Pleat", HOST]] : [])])(
  "%s answers on a full disk, and says on standard error why it has no log",
  async (_, command) => {
    const errors = join(tempFolder(), "errors");
    const pleat = await start(command, ["ignore", opened("/dev/full", "w"), opened(errors, "w")]);
    await pleat.converse();
    expect(await pleat.metric("lines_dropped_total")).toBeGreaterThan(0);
    expect(await pleat.metric("held_bytes")).toBeLessThan(1024 * 1024 + 2000);
    expect(await pleat.stop()).toBe(0);
    expect(JSON.parse(readFileSync(errors, "utf8"))).toMatchObject({ level: "error", cause: "ENOSPC" });
  },
);

test("serve answers and stops when both its pipes are closed, though a plugin writes to them", async () => {
  const pleat = await start(SERVE, ["ignore", "pipe", "pipe"], { CONSOLE: "1" });
  pleat.child.stdout.destroy();
  pleat.child.stderr.destroy();
  await pleat.converse();
  expect(await pleat.stop()).toBe(0);
});

test.each([
  ["serve", SERVE, { CONSOLE: "1" }],
  ["a mounted Pleat", HOST, {}],
])("%s starts, answers and stops while nobody reads its output", async (_, command, env) => {
  const { fd } = stalledPipe();
  const pleat = await start(command, ["ignore", fd, fd], env);
  await pleat.converse();
  expect(await pleat.stop()).toBe(0);
});

test("a reader that comes back gets the held lines, the count of the dropped ones, and the last line", async () => {
  const pipe = stalledPipe();
  const pleat = await start(SERVE, ["ignore", pipe.fd, "ignore"]);
  await pleat.converse();
  const dropped = await pleat.metric("lines_dropped_total");
  await eventually(() => expect(pipe.lines().at(-1)).toMatchObject({ msg: "log lines dropped", dropped }), 10);
  expect(pipe.lines().filter(({ baseUrl }) => baseUrl)).toHaveLength(1);
  expect(await pleat.metric("held_bytes")).toBe(0);
  expect(await pleat.stop()).toBe(0);
  expect(pipe.lines().at(-1).msg).toBe("stopped");
});

test.skipIf(process.platform !== "linux" || !programNamed("script"))("serve answers in a paused terminal", async () => {
  const command = `exec ${SERVE.map((word) => JSON.stringify(word)).join(" ")}`;
  const pleat = await start([programNamed("script"), "-qc", command, "/dev/null"], ["pipe", "ignore", "ignore"]);
  pleat.child.stdin.write("\x13");
  await pleat.converse();
  expect(await pleat.metric("held_bytes")).toBeGreaterThan(0);
});
