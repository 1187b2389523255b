// Starts the built `pleat run` around a small script.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";
import { tempFolder } from "../support/pleat.js";

export const CLI = fileURLToPath(new URL("../../dist/src/cli/main.js", import.meta.url));
/** Nothing listens there, so no format is left to its public default. */
export const NOWHERE = "http://127.0.0.1:1/v1";

/** What every script can use. `data` is the test's. */
const PRELUDE = `
const { env } = process, args = process.argv.slice(2), fs = await import("node:fs");
const HELLO = [{ role: "user", content: "Hello" }];
const post = async (url, body = {}, headers = {}) => {
  const sent = JSON.stringify({ model: "m", max_tokens: 100, stream: false, messages: HELLO, ...body });
  const all = { authorization: "Bearer made-up-key", "content-type": "application/json", ...headers };
  const response = await fetch(url, { method: "POST", body: sent, headers: all });
  return { status: response.status, headers: Object.fromEntries(response.headers), text: await response.text() };
};
const chat = (messages = HELLO, headers, base = env.OPENAI_BASE_URL) => post(base + "/chat/completions", { messages }, headers);
const message = (base = env.ANTHROPIC_BASE_URL) => post(base + "/v1/messages", {}, { "anthropic-version": "2023-06-01" });
const print = (value) => console.log(JSON.stringify(value));
const stay = () => { setInterval(() => {}, 1000); console.log("ready"); };
`;

/** Writes a script as a program of this name, and gives its path. */
export function program(script: string, name = "app", data = {}): string {
  const folder = tempFolder();
  writeFileSync(join(folder, "data.json"), JSON.stringify(data));
  const loaded = `const data = JSON.parse(fs.readFileSync(${JSON.stringify(join(folder, "data.json"))}));`;
  const text = `#!${process.execPath}\n(async () => {${PRELUDE}${loaded}\n${script}\n})();`;
  writeFileSync(join(folder, name), text, { mode: 0o755 });
  return join(folder, name);
}

/** `home` is also the working folder, and gets the `files`. `through` wraps the whole command. */
export function start(words: string[], { env = {}, files = {}, home = tempFolder(), through = (all) => all } = {}) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(home, path)), { recursive: true });
    writeFileSync(join(home, path), typeof content === "string" ? content : JSON.stringify(content));
  }
  const [command, ...args] = through([process.execPath, CLI, "run", ...words]);
  const clean = { PATH: process.env.PATH, HOME: home, PLEAT_UPSTREAM: NOWHERE, ...env };
  // In a session of its own, so that it has no terminal even where the tests have one.
  const child = spawn(command, args, { cwd: home, env: clean, detached: true });
  onTestFinished(() => child.exitCode === null && child.signalCode === null && process.kill(-child.pid, "SIGKILL"));
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) child[name].on("data", (chunk) => (output[name] += chunk));
  return {
    child,
    async shows(text: string, name = "stdout") {
      while (!output[name].includes(text)) await once(child[name], "data");
    },
    ended: once(child, "close").then(([code, signal]) => ({ code, signal, home, ...output })),
  };
}

export const run = (words: string[], options = {}) => start(words, options).ended;

/** What a script has printed with `print`. */
export async function printedBy(words: string[], options = {}) {
  const { stdout, stderr } = await run(words, options);
  if (stdout === "") throw new Error(stderr);
  return JSON.parse(stdout);
}
