import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { system, user } from "../test/support/histories.js";
import { freePort } from "../test/support/machine.js";
import { median, printTable } from "./load.js";

const ROUNDS = 15;
const LONGEST_MS = 30_000;
/** `PLEAT_CLI` names another build, to compare with. */
const CLI = process.env.PLEAT_CLI ?? fileURLToPath(new URL("../dist/src/cli/main.js", import.meta.url));
const CONFIG = fileURLToPath(new URL("../openclaw.json", import.meta.url));
const BARE = 'require("node:http").createServer((_, response) => response.end()).listen(process.argv[1], "127.0.0.1")';
const TURN = JSON.stringify({ model: "m", messages: [system("Be brief."), user("Hello.")] });

/** The status, or nothing where the port is closed. */
const call = (port: number, path: string, body?: string) =>
  new Promise((resolve) => {
    const options = { host: "127.0.0.1", port, path, method: body ? "POST" : "GET", agent: false, timeout: LONGEST_MS };
    const sent = request(options, (response) => response.resume().on("end", () => resolve(response.statusCode)));
    sent.on("error", () => resolve(undefined)).on("timeout", () => sent.destroy());
    sent.end(body);
  });

/** Starts Node, and gives `watch` a clock that began just before. */
async function timed(args: string[], home: string, watch) {
  const began = performance.now();
  const options = { cwd: home, env: { PATH: process.env.PATH, HOME: home }, timeout: LONGEST_MS };
  const child = spawn(process.execPath, args, { ...options, stdio: ["ignore", "pipe", "ignore"] });
  const exited = once(child, "exit");
  const failed = exited.then(([code]) =>
    code === 0 ? new Promise(() => {}) : Promise.reject(new Error(`${args} failed.`)),
  );
  try {
    return await Promise.race([watch(() => performance.now() - began, child, exited), failed]);
  } finally {
    child.kill("SIGKILL");
    await exited;
  }
}

async function serving(argsFor: (port: string) => string[], home: string) {
  const port = await freePort();
  return timed(argsFor(String(port)), home, async (elapsed) => {
    while ((await call(port, "/healthz")) !== 200 && elapsed() < LONGEST_MS) await sleep(2);
    const healthy = elapsed();
    if ((await call(port, "/v1/chat/completions", TURN)) !== 200) throw new Error("The first turn failed.");
    return [healthy, elapsed()];
  });
}

/** Each round starts every one of them once, so that all meet the same load. The first makes the store, and is left out. */
export async function startup({ url }) {
  const home = mkdtempSync(join(tmpdir(), "pleat-bench-"));
  const rounds = [];
  try {
    for (let round = 0; round <= ROUNDS; round++) {
      const [bare] = await serving((port) => ["-e", BARE, port], home);
      const serve = (port: string) => [CLI, "serve", "--upstream", url, "--port", port];
      const [healthy, answered] = await serving(serve, home);
      const [configured] = await serving((port) => [...serve(port), "--config", CONFIG], home);
      rounds.push({
        "A bare Node server answers": bare,
        "`pleat serve` answers `/healthz`": healthy,
        "The same with a config file": configured,
        "`pleat serve` has answered its first turn": answered,
        "`pleat run` has started its program": await timed(
          [CLI, "run", "--upstream", url, "echo"],
          home,
          (elapsed, child) => once(child.stdout, "data").then(elapsed),
        ),
        "`pleat --version` has ended": await timed([CLI, "--version"], home, (elapsed, _, exited) =>
          exited.then(elapsed),
        ),
      });
    }
  } finally {
    rmSync(home, { recursive: true, force: true, maxRetries: 3 });
  }
  const medians = Object.keys(rounds[0]).map((name) => [name, median(rounds.slice(1).map((round) => round[name]))]);
  const rows = medians.map(([name, ms]) => [name, ms, ms / medians[0][1]]);
  printTable(`From the start of the process, as the median of ${ROUNDS}`, [
    ["", "ms", "Times the bare server"],
    ...rows,
  ]);
}
