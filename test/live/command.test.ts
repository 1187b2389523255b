// The real `ollama` command, with OLLAMA_HOST pointing at a Pleat in front of the real server.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { eventually } from "../support/clock.js";
import { filler } from "../support/histories.js";
import { programNamed } from "../support/machine.js";
import { startPleat, tempFolder } from "../support/pleat.js";
import { MODEL, start, TRAINED_WINDOW, WEIGHTS, WINDOW } from "./servers.js";

const PROMPT = "Send a message";

const envFor = ({ url }) => ({
  PATH: process.env.PATH,
  HOME: tempFolder(),
  OLLAMA_HOST: new URL(url).origin,
  // Any other terminal is asked for its colours, and nothing here would answer.
  TERM: "dumb",
});

async function ollama(to, ...args: string[]) {
  const running = promisify(execFile)("ollama", args, { env: envFor(to) });
  onTestFinished(() => running.child.kill());
  running.child.stdin.end();
  return (await running).stdout;
}

/** Types each line into `ollama run` on a terminal. Only there does it keep a history, and use /api/chat. */
async function chat(to, lines: string[]) {
  const child = spawn("script", ["--quiet", "--return", "--command", `ollama run ${MODEL}`, "/dev/null"], {
    env: envFor(to),
  });
  onTestFinished(() => child.kill());
  const closed = once(child, "close");
  let screen = "";
  child.stdout.on("data", (chunk) => {
    screen += chunk;
  });
  for (const line of [...lines, "/bye"]) {
    await eventually(() => expect(screen).toContain(PROMPT));
    screen = "";
    child.stdin.write(`${line}\r`);
  }
  expect((await closed)[0], screen).toBe(0);
}

async function rig(context) {
  const server = await start("ollama", context);
  const pleat = await startPleat({ upstream: server });
  // `ollama run` pulls a model that it is not shown, so no test may get that far.
  expect(await ollama(pleat, "show", MODEL)).toMatch(new RegExp(`context length +${TRAINED_WINDOW}`));
  return { server, pleat };
}

test("list, show, run, ps and stop work as they do without Pleat", async (context) => {
  const { server, pleat } = await rig(context);
  expect(await ollama(pleat, "--version")).toBe(await ollama(server, "--version"));
  expect(await ollama(pleat, "show", MODEL)).toBe(await ollama(server, "show", MODEL));
  expect(await ollama(pleat, "list")).toContain(`${MODEL}:latest`);
  expect(await ollama(pleat, "ps")).not.toContain(MODEL);

  await ollama(pleat, "run", MODEL, "Hello.");
  await eventually(() => expect(server.posts()).toContain("/api/generate"));
  expect(await ollama(pleat, "ps")).toMatch(new RegExp(`${MODEL}:latest .* ${WINDOW} `));

  await ollama(pleat, "stop", MODEL);
  await eventually(async () => expect(await ollama(pleat, "ps")).not.toContain(MODEL));
});

test("the person on whose machine Pleat runs can create, copy and remove a model", async (context) => {
  const { server, pleat } = await rig(context);
  const folder = tempFolder();
  // Weights that the server does not have yet, so that the command uploads them.
  const weights = readFileSync(WEIGHTS);
  weights[weights.length - 4] ^= 1;
  writeFileSync(join(folder, "other.gguf"), weights);
  writeFileSync(join(folder, "Modelfile"), "FROM ./other.gguf\n");

  await ollama(pleat, "create", "made", "--file", join(folder, "Modelfile"));
  expect(server.posts().join()).toContain("/api/blobs/");
  await ollama(pleat, "cp", "made", "copied");
  await ollama(pleat, "rm", "made");
  expect((await ollama(server, "list")).match(/^\w+(?=:latest)/gm).sort()).toEqual(["copied", MODEL]);
});

const lines = Array.from({ length: 16 }, (_, n) => `Question ${n}. ${filler(110, n)}`);
const needsTerminal = test.skipIf(process.platform !== "linux" || !programNamed("script"));

needsTerminal(
  "a chat in `ollama run` outgrows the window that was set in it, and no prompt is cut",
  async (context) => {
    const { server, pleat } = await rig(context);
    await chat(pleat, ["/set parameter num_ctx 3072", ...lines]);
    await pleat.idle();

    const turns = pleat.logs.filter(({ msg, action }) => msg === "request" && action);
    expect(turns).toHaveLength(lines.length);
    expect(server.cuts()).toEqual([]);
    // Once as the command starts, and once for the new window.
    expect(server.loads()).toBe(2);
  },
);

needsTerminal("without Pleat, that chat is cut", async (context) => {
  const server = await start("ollama", context);
  await chat(server, ["/set parameter num_ctx 3072", ...lines]);
  await eventually(() => expect(server.cuts()).not.toEqual([]));
});
