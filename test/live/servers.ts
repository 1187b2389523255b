// Real model servers on loopback, each with the tiny test model. They stop with the test.
import { execFile, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { copyFileSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { onTestFinished, vi } from "vitest";
import { freePort, programNamed } from "../support/machine.js";
import { tempFolder } from "../support/pleat.js";

export const WINDOW = 4096;
export const TRAINED_WINDOW = 32_768;
export const MODEL = "tiny";

export const WEIGHTS = fileURLToPath(new URL("../fixtures/tiny.gguf", import.meta.url));
/** Where `test/live/install` puts it. */
const MINILM = fileURLToPath(new URL("../../.cache/all-MiniLM-L6-v2", import.meta.url));
// The model babbles up to its cap. A grammar makes it write a summary for llama-server, and Ollama only makes it stop.
const GRAMMAR = String.raw`root ::= "## Decisions\n- The user asked one question after another.\n## Open TODOs\n- None"`;
const STOPS = [..."abcdef"];
const MODELFILE = `FROM ./tiny.gguf
TEMPLATE """{{- range .Messages }}<{{ .Role }}>{{ .Content }}
{{ end }}<assistant>"""
PARAMETER num_thread 1
${STOPS.map((letter) => `PARAMETER stop ${letter}`).join("\n")}
`;

const allIn = (log: string, pattern: RegExp) => [...log.matchAll(pattern)].map(([, found]) => found);

/** Starts a program, waits until `readyUrl` answers, and gives a reader of its log. */
async function launch(program: string, args: string[], env, readyUrl: string) {
  // A group of its own, so that Ollama's runner ends with it.
  const child = spawn(program, args, { env, cwd: env.HOME, detached: true, stdio: ["ignore", "pipe", "pipe"] });
  let log = "";
  for (const output of [child.stdout, child.stderr])
    output.on("data", (chunk) => {
      log += chunk;
    });
  const closed = once(child, "close");
  const running = () => child.exitCode === null && child.signalCode === null;
  onTestFinished(async () => {
    if (running()) process.kill(-child.pid, "SIGKILL");
    await closed;
  });
  const answers = () =>
    fetch(readyUrl).then(
      ({ ok }) => ok,
      () => false,
    );
  await vi.waitUntil(async () => !running() || (await answers()), { timeout: 120_000, interval: 100 });
  if (!running()) throw new Error(`${program} ended as it started:\n${log.slice(-2000)}`);
  return () => log;
}

async function startLlamaServer(window = WINDOW) {
  const port = await freePort();
  const origin = `http://127.0.0.1:${port}`;
  // More threads than free cores spin on each other, and this model needs only one.
  const flags = `--host 127.0.0.1 --port ${port} -c ${window} -np 1 -t 1 --metrics --chat-template chatml`.split(" ");
  // It logs requests from this level on.
  const args = ["-m", WEIGHTS, ...flags, "--grammar", GRAMMAR, "--verbosity", "4"];
  const log = await launch("llama-server", args, { PATH: process.env.PATH, HOME: tempFolder() }, `${origin}/health`);
  return {
    url: `${origin}/v1`,
    summarises: true,
    posts: () => allIn(log(), /done request: POST (\S+)/g),
    /** The prompt tokens that it has had to process so far. */
    async processed() {
      const metrics = await (await fetch(`${origin}/metrics`)).text();
      return Number(/^llamacpp:prompt_tokens_total (\S+)/m.exec(metrics)[1]);
    },
    // It refuses a prompt that is too long, and cuts a reply that runs into the window.
    cuts: () => allIn(log(), /(truncated = 1)/g),
  };
}

async function startOllama() {
  const [home, host] = [tempFolder(), `127.0.0.1:${await freePort()}`];
  const env = {
    PATH: process.env.PATH,
    HOME: home,
    OLLAMA_MODELS: join(home, "models"),
    OLLAMA_HOST: host,
    OLLAMA_NO_CLOUD: "1",
    OLLAMA_DEBUG: "1",
    // Its default follows the machine's video memory.
    OLLAMA_CONTEXT_LENGTH: `${WINDOW}`,
  };
  const log = await launch("ollama", ["serve"], env, `http://${host}/api/version`);
  copyFileSync(WEIGHTS, join(home, "tiny.gguf"));
  writeFileSync(join(home, "Modelfile"), MODELFILE);
  await promisify(execFile)("ollama", ["create", MODEL, "-f", "Modelfile"], { env, cwd: home });
  return {
    url: `http://${host}/v1`,
    summarises: false,
    posts: () => allIn(log(), /\| POST +"([^"?]+)/g),
    cuts: () => allIn(log(), /msg="(truncating input.*)/g),
    loads: () => allIn(log(), /msg="(loaded runners)"/g).length,
  };
}

const SERVERS = { "llama-server": startLlamaServer, ollama: startOllama };
export const PROGRAMS = Object.keys(SERVERS);

/** Ollama with MiniLM beside the tiny model, by its API, since `ollama create` leaves out the folder with the pooling. */
export async function startEmbedding(context) {
  if (!existsSync(MINILM)) {
    console.warn("test/live/install has not been run, so recall by meaning is not tested live.");
    context.skip();
  }
  const server = await start("ollama", context);
  async function post(path: string, body) {
    const response = await fetch(new URL(path, server.url), { method: "POST", body });
    if (!response.ok) throw new Error(`Ollama refused ${path}: ${await response.text()}`);
    await response.text();
  }
  const files = {};
  for (const name of readdirSync(MINILM, { recursive: true }).filter((own) => own.includes("."))) {
    const bytes = readFileSync(join(MINILM, name));
    files[name] = `sha256:${createHash("sha256").update(bytes).digest("hex")}`;
    await post(`/api/blobs/${files[name]}`, bytes);
  }
  await post("/api/create", JSON.stringify({ model: "minilm", files, parameters: { num_thread: 1 }, stream: false }));
  return { ...server, model: "minilm" };
}

/** Gives the server's address, and from its log the paths posted to, what it cut and, for Ollama, how often it loaded. */
export function start(program: string, { skip }, window?: number) {
  if (programNamed(program)) return SERVERS[program](window);
  console.warn(`${program} is not on PATH, so its live test is skipped.`);
  return skip();
}
