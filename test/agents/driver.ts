// Runs an app through the task: app -> recorder -> Pleat -> scripted model.
// With CAPTURES=FOLDER, it writes there what each app sent and what the model got.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { createServer, request as httpRequest } from "node:http";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { onTestFinished } from "vitest";
import { toolCall } from "../support/histories.js";
import { rig, tempFolder } from "../support/pleat.js";
import { itemText } from "../support/responses-protocol.js";
import { summaryOf } from "../support/upstream.js";
import { createProject, writeFiles } from "./project.js";
import { CHANGES, toolRuns } from "./task.js";

export const installed = (path: string) => fileURLToPath(new URL(path, import.meta.url));

/** Pleat passes this header on, which ties each view to the request that it was made from. */
const SERIAL = "x-test-serial";

/** Keeps each request on its way to Pleat, with the head of its response. */
async function startRecorder(origin: string) {
  const exchanges = [];
  const server = createServer(async (incoming, outgoing) => {
    const { method, url, headers } = incoming;
    const raw = await buffer(incoming);
    const exchange = { method, url, headers, body: raw.length > 0 ? JSON.parse(raw.toString()) : undefined };
    const options = { method, headers: { ...headers, [SERIAL]: exchanges.push(exchange) - 1 } };
    const onward = httpRequest(origin + url, options, (response) => {
      exchange.response = { status: response.statusCode, headers: response.headers };
      response.pipe(outgoing.writeHead(response.statusCode, response.headers));
    });
    onward.on("error", () => outgoing.destroy()).end(raw);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}/v1`, exchanges };
}

/** Each message of a body of either route, with its calls written out as text. */
export function messagesOf({ instructions, messages, input }) {
  const textOf = (item) =>
    [itemText(item), item.arguments, ...(item.tool_calls ?? []).map((call) => call.function.arguments)]
      .filter(Boolean)
      .join("\n");
  return [...(instructions ? [{ role: "system", content: instructions }] : []), ...(messages ?? input)].map((item) => ({
    role: item.role ?? item.type,
    text: textOf(item),
  }));
}

function save(folder: string, name: string, { exchanges, turns, summaries }) {
  const lines = (values) => values.map((value) => `${JSON.stringify(value)}\n`).join("");
  const readable = (body) => messagesOf(body).map(({ role, text }) => `===== ${role}\n${text}\n`);
  writeFiles(folder, {
    [`${name}.jsonl`]: lines(exchanges),
    [`${name}.views.jsonl`]: lines(turns.map(({ number, view }) => ({ step: number, body: view }))),
    [`${name}.summaries.jsonl`]: lines(summaries.map(({ body }) => body)),
    [`${name}.last-view.txt`]: turns.length > 0 ? readable(turns.at(-1).view).join("") : "",
  });
}

async function runApp(app, run, { cwd, env, resumed }) {
  const [program, ...args] = app.command(run.typed, resumed);
  if (!existsSync(program)) throw new Error(`${program} is missing. Run test/agents/install first.`);
  const running = promisify(execFile)(program, args, { cwd, env, maxBuffer: 2 ** 26, timeout: 240_000 });
  onTestFinished(() => running.child.kill());
  running.child.stdin.end(app.readsStdin ? run.typed : "");
  await running.catch((error) => {
    throw new Error(`${error.message.slice(-2000)}\n${error.stdout?.slice(-2000)}`);
  });
}

/** Plays the steps in order, whatever it is sent, and notes each view with what was in force when it came. */
function scriptedModel(app, exchangeOf) {
  const model = {
    waiting: [],
    inForce: {},
    turns: [],
    summaries: [],
    unscripted: 0,
    reply({ body, headers }) {
      const exchange = exchangeOf(headers[SERIAL]);
      if (app.isSideCall?.(exchange.body)) return "Billing work";
      if (model.waiting.length === 0) return `Nothing more to do (${++model.unscripted}).`;
      const { text, call, ask, ...effects } = model.waiting.shift();
      const number = model.turns.length + 1;
      model.turns.push({ ...model.inForce, number, ask, exchange, view: body });
      Object.assign(model.inForce, effects, effects.plan && { plan: { ...effects.plan, step: number } });
      const tool_calls = call && [toolCall(`call_${number}`, ...call)];
      return { content: `Step ${number}. ${text}`, tool_calls };
    },
    summary({ body }) {
      return summaryOf(`Summary number ${model.summaries.push({ body, run: model.inForce.run })}.`);
    },
  };
  return model;
}

/** Gives a record for each step of the task: what the app sent, what the model got, and what was in force by then. */
export async function drive(app) {
  if (Object.values(networkInterfaces()).some((addresses) => addresses.some(({ internal }) => !internal)))
    throw new Error("The apps must not reach a network. Use `npm run test:agents`.");

  const root = tempFolder();
  const [home, cwd, temp] = ["home", "tallybook", "tmp"].map((name) => join(root, name));
  for (const folder of [home, temp]) mkdirSync(folder);
  const read = (path: string) => readFileSync(join(cwd, path), "utf8");
  const model = scriptedModel(app, (serial) => recorder.exchanges[serial]);
  const { upstream, pleat } = await rig({ window: app.window, script: { reply: model.reply, summary: model.summary } });
  const recorder = await startRecorder(pleat.origin);

  const setUp = app.setUp({ url: recorder.url, project: cwd });
  const PATH = `${installed(`.cache/${app.node ?? "node22"}/bin`)}:/usr/local/bin:/usr/bin:/bin`;
  const env = { PATH, HOME: home, TMPDIR: temp, LANG: "C.UTF-8", DO_NOT_TRACK: "1", ...setUp.env };
  writeFiles(home, setUp.files ?? {});
  createProject(cwd, env, app.skillsFolder);

  try {
    for (const [at, run] of (app.runs ?? toolRuns(app.tools, cwd)).entries()) {
      writeFiles(cwd, CHANGES[at]);
      Object.assign(model.inForce, { run: at + 1, instructions: read("AGENTS.md") });
      model.waiting = [...run.steps];
      await runApp(app, run, { cwd, env, resumed: at > 0 });
      await pleat.idle();
      if (model.waiting.length > 0)
        throw new Error(`${app.name} left out ${model.waiting.length} steps of run ${at + 1}.`);
    }
  } finally {
    if (process.env.CAPTURES) save(process.env.CAPTURES, app.name, { ...model, exchanges: recorder.exchanges });
  }
  const { turns, summaries, unscripted } = model;
  const responses = recorder.exchanges.map(({ response }) => response);
  const code = read("billing/money.py") + read("billing/report.py");
  return { turns, summaries, unscripted, responses, code, faults: upstream.faults() };
}
