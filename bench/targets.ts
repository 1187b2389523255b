import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, openSync, rmSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { Pool } from "undici";
import { freePort } from "../test/support/machine.js";

const inProject = (path: string) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const scratch = mkdtempSync(join(tmpdir(), "pleat-bench-"));
const children = new Set();

process.on("SIGINT", () => process.exit(130));
process.on("exit", () => {
  for (const child of children) child.kill("SIGKILL");
  rmSync(scratch, { recursive: true, force: true, maxRetries: 3 });
});

const listens = (port: number) =>
  new Promise((answer) => {
    const socket = connect(port, "127.0.0.1", () => answer(Boolean(socket.end())));
    socket.on("error", () => answer(false));
  });

/** Starts a server in a folder of its own. `describe` gives its command, variables and request headers for a port. */
async function start(name: string, describe) {
  const [port, folder] = [await freePort(), mkdtempSync(join(scratch, "target-"))];
  const { command, env, headers, probed } = describe(String(port), folder);
  const log = openSync(join(folder, "log"), "w");
  const child = spawn(command[0], command.slice(1), {
    cwd: folder,
    env: { PATH: process.env.PATH, HOME: folder, ...env },
    stdio: ["ignore", log, log, ...(probed ? ["ipc"] : [])],
  });
  const exited = once(child, "exit");
  children.add(child);
  for (let tries = 0; !(await listens(port)); tries++) {
    if (child.exitCode !== null || tries > 600) throw new Error(`${name} did not start.`);
    await sleep(100);
  }
  const pool = new Pool(`http://127.0.0.1:${port}`, { headersTimeout: 120_000 });
  return {
    name,
    folder,
    pool,
    url: `http://127.0.0.1:${port}/v1`,
    headers: { "content-type": "application/json", authorization: "Bearer bench", ...headers },
    residentMb: () => Number(execFileSync("ps", ["-o", "rss=", "-p", String(child.pid)])) / 1024,
    /** The figures of `probe.mjs`, in bytes. */
    async probe() {
      child.send("probe", () => {});
      const [figures] = await Promise.race([once(child, "message"), exited.then(() => [])]);
      if (!figures) throw new Error(`${name} has ended.`);
      return figures;
    },
    stop: (signal = "SIGKILL") => pool.destroy().then(() => child.kill(signal) && exited),
  };
}

const node = (...args: string[]) => [process.execPath, ...args];

export const startUpstream = () =>
  start("direct", (port) => ({ command: node(inProject("bench/upstream.mjs"), port) }));

export const startFloor = ({ url }) =>
  start("floor", (port) => ({ command: node(inProject("bench/floor.mjs"), port, url) }));

/** With `nodeFlags`, its memory can be probed. `project` is the folder of another build. */
export const startPleat = ({ url }, name = "Pleat", flags: string[] = [], nodeFlags?: string[], project?: string) =>
  start(name, (port, folder) => ({
    probed: nodeFlags !== undefined,
    command: node(
      ...(nodeFlags ? [...nodeFlags, "--expose-gc", "--import", inProject("bench/probe.mjs")] : []),
      resolve(project ?? inProject(""), "dist/src/cli/main.js"),
      "serve",
      "--upstream",
      url,
      "--port",
      port,
      "--data-dir",
      join(folder, "data"),
      ...flags,
    ),
  }));

/** Those that `bench/install-peers` has installed, each with telemetry and update checks off. */
export function startPeers({ url }) {
  const peers = {
    Portkey: [
      "node_modules/@portkey-ai/gateway/build/start-server.js",
      (program, port) => ({
        command: node("--require", inProject("bench/loopback-only.cjs"), program, `--port=${port}`, "--headless"),
        headers: { "x-portkey-provider": "openai", "x-portkey-custom-host": url },
      }),
    ],
    "context-guardian": [
      "context-guardian/bin/context-guardian",
      (program, port) => ({
        command: [program],
        env: {
          GUARDIAN_PORT: port,
          GUARDIAN_UPSTREAM_URL: url,
          GUARDIAN_NUM_CTX: "128000",
          GUARDIAN_VERSION_CHECK: "0",
          GUARDIAN_NO_UPDATE_CHECK: "1",
        },
      }),
    ],
    headroom: [
      "headroom-ai/bin/headroom",
      (program, port) => ({
        command: [
          program,
          "proxy",
          "--host",
          "127.0.0.1",
          "--port",
          port,
          "--openai-api-url",
          url,
          "--anthropic-api-url",
          url,
          "--gemini-api-url",
          url,
          "--no-telemetry",
          "--no-rate-limit",
        ],
        env: { HEADROOM_OFFLINE: "1", DO_NOT_TRACK: "1", HEADROOM_SKIP_UPSTREAM_CHECK: "1" },
      }),
    ],
  };
  const installed = Object.entries(peers).flatMap(([name, [path, describe]]) => {
    const program = inProject(`.cache/peers/${path}`);
    return existsSync(program) ? [start(name, (port) => describe(program, port))] : [];
  });
  return Promise.all(installed);
}
