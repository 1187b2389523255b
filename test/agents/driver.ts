// Runs an app through the task: app -> `pleat run` -> scripted model.
// With CAPTURES=FOLDER, it writes there what each app sent and what the model got.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { Archive } from "../../src/archive/archive.js";
import { TOOLS_PATH } from "../../src/clients/inside/ticket.js";
import { toolCall } from "../support/histories.js";
import { blocksOf } from "../support/messages-prompt.js";
import { messageText } from "../support/messages-protocol.js";
import { itemText } from "../support/responses-protocol.js";
import { startUpstream, summaryOf } from "../support/upstream.js";
import { writeFiles } from "./project.js";
import { changesOf, toolRuns } from "./task.js";
import { userOf } from "./user.js";

/** See recorder.mjs. */
const SERIAL = "x-test-serial";

/** Each message of a body of any route, with its calls written out as text. */
export function messagesOf({ instructions, system, messages, input }) {
  const argumentsOf = (item) => [
    item.arguments,
    ...(item.tool_calls ?? []).map((call) => call.function.arguments),
    ...(system ? blocksOf(item.content).map((block) => JSON.stringify(block.input)) : []),
  ];
  const textOf = (item) => [(system ? messageText : itemText)(item), ...argumentsOf(item)].filter(Boolean).join("\n");
  const leading = system ?? instructions;
  return [...(leading ? [{ role: "system", content: leading }] : []), ...(messages ?? input)].map((item) => ({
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

/** Plays the steps in order, whatever it is sent, and notes each view with what was in force when it came. */
function scriptedModel(app) {
  const model = {
    waiting: [],
    inForce: {},
    turns: [],
    delegated: [],
    summaries: [],
    unscripted: 0,
    reply({ body, headers }) {
      if (app.isSideCall?.(body)) return "Billing work";
      if (model.waiting.length === 0) return `Nothing more to do (${++model.unscripted}).`;
      const { text, call, ask, delegated, ...effects } = model.waiting.shift();
      const seen = { serial: headers[SERIAL], view: body };
      if (delegated) {
        const number = model.delegated.push(seen);
        return { content: text, tool_calls: call && [toolCall(`call_sub_${number}`, ...call)] };
      }
      const number = model.turns.length + 1;
      model.turns.push({ ...model.inForce, ...seen, number, ask });
      Object.assign(model.inForce, effects, effects.plan && { plan: { ...effects.plan, step: number } });
      const tool_calls = call && [toolCall(`call_${number}`, ...call)];
      return { content: `Step ${number}. ${text}`, tool_calls, ...(app.thinks && { reasoning_content: "Hm." }) };
    },
    summary({ body }) {
      return summaryOf(`Summary number ${model.summaries.push({ body, run: model.inForce.run })}.`);
    },
  };
  return model;
}

/** How many turns are recorded, how many of those are no request that the upstream got, and their mean size. */
async function recordsIn(dataDir: string, upstream) {
  const received = new Set(upstream.turns().map(({ raw }) => raw.toString()));
  const bodies = await Archive.use({ dataDir, frames: [] }, async (archive) => {
    const all = [];
    for (const conversation of await archive.list({}))
      for (const turn of await archive.turns.list(conversation))
        all.push(await archive.turns.request(conversation, turn));
    return all;
  });
  const file = new Sqlite(join(dataDir, "pleat.db"), { readonly: true });
  const meanBytes = file.prepare("select avg(length(record)) from turns").pluck().get();
  file.close();
  return { count: bodies.length, unlike: bodies.filter((body) => !received.has(body.toString())).length, meanBytes };
}

/** Gives a record for each step of the task: what the app sent, what the model got, and what was in force by then. */
export async function drive(app) {
  const model = scriptedModel(app);
  const script = { window: app.window, reply: model.reply, summary: model.summary, checksSignatures: app.thinks };
  const upstream = await startUpstream(script);
  const user = userOf(app, (project) => app.setUp({ url: upstream.url, project, window: app.window }));
  const read = (path: string) => readFileSync(join(user.cwd, path), "utf8");
  const { instructionsFile = "AGENTS.md" } = app;

  const printed = [];
  try {
    for (const [at, run] of (app.runs ?? toolRuns(app.tools, user.cwd)).entries()) {
      writeFiles(user.cwd, changesOf(instructionsFile)[at]);
      Object.assign(model.inForce, { run: at + 1, instructions: read(instructionsFile) });
      model.waiting = [...run.steps];
      printed.push(await user.run(["--context-window", `${app.window}`], app.command(run.typed, at > 0), run.typed));
      if (model.waiting.length > 0)
        throw new Error(`${app.name} left out ${model.waiting.length} steps of run ${at + 1}.`);
    }
  } finally {
    if (process.env.CAPTURES) save(process.env.CAPTURES, app.name, { ...model, exchanges: user.exchanges() });
  }
  const exchanges = user.exchanges();
  const withExchange = (turn) => ({
    ...turn,
    exchange: exchanges.find(({ headers }) => headers[SERIAL] === turn.serial),
    cache: upstream.requests.find(({ body }) => body === turn.view).cache,
  });
  return {
    ...{ turns: model.turns.map(withExchange), delegated: model.delegated.map(withExchange) },
    ...{ summaries: model.summaries, unscripted: model.unscripted, printed, traces: user.traces() },
    // The scripted upstream has nothing for an app's probes.
    responses: exchanges
      .filter(({ method, url }) => method === "POST" && url !== TOOLS_PATH)
      .map(({ response }) => response),
    code: read("billing/money.py") + read("billing/report.py"),
    faults: upstream.faults(),
    records: await recordsIn(user.dataDir, upstream),
  };
}
