// The list of turns, each turn's request, and titles, by the API and the command.

import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import Sqlite from "better-sqlite3";
import { expect, test } from "vitest";
import { Archive } from "../../src/archive/archive.js";
import { folded, meaningRig, QUESTION } from "../meaning/rig.js";
import { eventually } from "../support/clock.js";
import { bodyIn, sendIn } from "../support/dialects.js";
import { oversized } from "../support/folding.js";
import { assistant, exchanges, filler, system, user } from "../support/histories.js";
import { contentsOf } from "../support/machine.js";
import { configWith, rig, runCli, startPleat, tempFolder } from "../support/pleat.js";
import { sendJson, summaryOf } from "../support/upstream.js";

const ONE = { "x-conversation-id": "one" };
const turnsOf = async (pleat, id = "one", headers = {}) =>
  (await pleat.get(`/pleat/conversations/${id}/turns`, headers)).json.data;
const requestOf = (pleat, turn, id = "one", headers = {}) =>
  pleat.get(`/pleat/conversations/${id}/turns/${turn}/request`, headers);
const callsIn = ({ settings }) =>
  Archive.use(settings, async (archive) => (await archive.turns.spending((await archive.list({}))[0])).calls);

function rowsIn({ dataDir }) {
  const file = new Sqlite(join(dataDir, "pleat.db"), { readonly: true });
  const count = (table) => [table, file.prepare(`select count(*) from ${table}`).pluck().get()];
  const counts = Object.fromEntries(["turns", "calls", "preambles", "preamble_uses"].map(count));
  file.close();
  return counts;
}

test("turns are listed from 1 with their model, action, parts and the upstream's usage, in pages", async () => {
  const { upstream, pleat } = await rig({ window: 16_000 });
  const chat = pleat.conversation({ headers: ONE, messages: [system("Be brief.")] });
  await chat.say("First.");
  chat.messages.push(...oversized().slice(0, -1));
  const { headers } = await chat.say("Last.");
  const [first, second] = await turnsOf(pleat);
  const [checkpoint] = (await pleat.get("/pleat/conversations/one")).json.checkpoints;
  expect(first).toMatchObject({ turn: 1, model: "m", action: "none", messages: 1, checkpoint: null, recorded: true });
  expect(second).toMatchObject({
    ...{ turn: 2, action: "compacted", degraded: [], retries: 0, checkpoint: checkpoint.id },
    tokensSent: Number(headers["x-pleat-tokens-sent"]),
    usage: { input: upstream.turns()[1].tokens, cached: null },
  });
  expect(Object.values(second.parts).reduce((sum, tokens) => sum + tokens)).toBe(second.tokensSent);
  expect(
    Object.keys(second.parts)
      .filter((part) => second.parts[part] > 0)
      .sort(),
  ).toEqual(["checkpoint", "system", "tail"]);
  const page = async (query) => (await pleat.get(`/pleat/conversations/one/turns?${query}`)).json;
  expect([await page("limit=1"), await page("offset=1")]).toMatchObject([
    { data: [{ turn: 1 }], has_more: true },
    { data: [{ turn: 2 }], has_more: false },
  ]);
});

test("a turn that was refused and clipped has its retries, its reasons, and the request that was answered", async () => {
  const { upstream, pleat } = await rig({ window: 4000 });
  await pleat.chat({ messages: [user(filler(9000))], max_tokens: 3000 }, ONE);
  expect(upstream.turns().length).toBeGreaterThan(1);
  expect(await turnsOf(pleat)).toMatchObject([
    { action: "degraded", degraded: ["clipped"], retries: upstream.turns().length - 1 },
  ]);
  expect((await requestOf(pleat, 1)).text).toBe(upstream.seen());
});

test.each([
  ["chat", { prompt_tokens: 90, completion_tokens: 2, prompt_tokens_details: { cached_tokens: 64 } }, 64, null],
  ["chat", { prompt_tokens: 90, completion_tokens: 2, prompt_tokens_details: { cached_tokens: 0 } }, 0, null],
  ["chat", { prompt_tokens: 90, completion_tokens: 2, prompt_cache_hit_tokens: 64 }, 64, null],
  ["responses", { input_tokens: 90, output_tokens: 2, input_tokens_details: { cached_tokens: 64 } }, 64, null],
  [
    "messages",
    { input_tokens: 6, output_tokens: 2, cache_read_input_tokens: 64, cache_creation_input_tokens: 20 },
    64,
    20,
  ],
])("%s: cached tokens are read from %j", async (name, usage, cached, cacheWritten) => {
  const text = (type) => ({ type: "message", role: "assistant", content: [{ type, text: "Hi." }] });
  const body = {
    chat: { choices: [{ message: assistant("Hi.") }] },
    responses: { output: [text("output_text")] },
    messages: text("text"),
  }[name];
  const { pleat } = await rig({
    window: 16_000,
    script: { intercept: (_, response) => sendJson(response, 200, { ...body, usage }) },
  });
  await sendIn(name, pleat, bodyIn(name, [user("Hello.")]), ONE);
  expect((await turnsOf(pleat))[0].usage).toEqual({ input: 90, output: 2, cached, cacheWritten });
});

test("own calls are stored with their model, their usage and why they failed", async () => {
  const { upstream, pleat } = await rig({ window: 16_000, config: configWith({ model: "small" }) });
  upstream.script.summary = ({ ordinal }) =>
    ordinal === 1
      ? ""
      : "## Decisions\n- Rivers and stones were listed.\n## Open TODOs\n## Constraints/Rules\n## Pending user asks\n## Exact identifiers";
  await pleat.chat(oversized(), ONE);
  await pleat.idle();
  const calls = await callsIn(pleat);
  const own = (purpose) =>
    calls.filter((call) => call.purpose === purpose).map(({ model, usage, failure }) => [model, usage.input, failure]);
  expect(own("summary")).toEqual(
    upstream.summaries().map(({ tokens }, at) => ["small", tokens, at === 0 ? expect.any(String) : undefined]),
  );
  expect(own("memory-flush")).toEqual(upstream.flushes().map(({ tokens }) => ["m", tokens, undefined]));
});

test("a digest says why there is no summary", async () => {
  const { pleat } = await rig({
    window: 16_000,
    script: { intercept: ({ purpose }, response) => purpose && sendJson(response, 403, {}) },
  });
  await pleat.chat(oversized(), ONE);
  expect((await pleat.get("/pleat/conversations/one")).json.checkpoints).toMatchObject([
    { kind: "digest", failure: "status 403" },
  ]);
});

test("the command prints a turn's very bytes, and both it and the API say which turns there are", async () => {
  const { upstream, pleat } = await rig({ window: 16_000 });
  await pleat.chat([...oversized(), assistant("好"), user("会议\u001b[2J")], ONE);
  const show = (turn) => runCli(["conversations", "show", "one", "--turn", turn, "--data-dir", pleat.dataDir]);
  expect(await show("1")).toEqual({ code: 0, stdout: upstream.seen(), stderr: "" });
  expect(await show("2")).toMatchObject({ code: 1, stderr: expect.stringContaining("numbered from 1 to 1") });
  for (const turn of ["0", "2", "-1", "1.0", "x", "9".repeat(30)])
    expect(await requestOf(pleat, turn)).toMatchObject({ status: 404, json: { error: { code: "turn_not_found" } } });
});

test("another tenant gets neither the list nor a request", async () => {
  const { pleat } = await rig();
  await pleat.chat([user("Mine.")], ONE);
  const other = { authorization: "Bearer sk-other" };
  expect([
    (await pleat.get("/pleat/conversations/one/turns", other)).status,
    (await requestOf(pleat, 1, "one", other)).status,
  ]).toEqual([404, 404]);
});

test("a compressed request, stored history, parallel turns and an observed turn are recorded as the upstream read them", async () => {
  const { upstream, pleat } = await rig({ window: 16_000 });
  const body = JSON.stringify({ model: "m", messages: [user(filler(300))] });
  await pleat.request("POST", "/v1/chat/completions", gzipSync(body), { ...ONE, "content-encoding": "gzip" });
  await pleat.chat([user("Only the new one.")], { ...ONE, "x-pleat-history": "stored" });
  expect([(await requestOf(pleat, 1)).text, (await requestOf(pleat, 2)).text]).toEqual([body, upstream.seen()]);

  await Promise.all(
    [1, 2, 3, 4].map((seed) => pleat.chat([user(filler(300)), assistant("OK."), user(filler(300, seed))], ONE)),
  );
  const recorded = await Promise.all([3, 4, 5, 6].map(async (turn) => (await requestOf(pleat, turn)).text));
  expect(recorded.sort()).toEqual(
    upstream
      .turns()
      .slice(2)
      .map(({ raw }) => `${raw}`)
      .sort(),
  );

  const observer = await rig({
    window: 16_000,
    script: { window: 1e6 },
    config: configWith({}, { observeOnly: true }),
  });
  await observer.pleat.chat(oversized(), ONE);
  expect((await requestOf(observer.pleat, 1)).text).toBe(observer.upstream.seen());
  expect(await turnsOf(observer.pleat)).toMatchObject([{ observed: true, checkpoint: null, parts: { checkpoint: 0 } }]);
});

test("keys beside the messages are not stored however they are spelt, and all else is", async () => {
  const { upstream, pleat } = await rig();
  const tools = [
    { type: "mcp", server_label: filler(300), authorization: "mcp-token-1234", headers: { "x-title": "assistant" } },
    {
      type: "function",
      function: { name: "f", parameters: { properties: { api_key: { description: "A key of yours." } } } },
    },
  ];
  const data_sources = [{ parameters: { authentication: { type: "key", key: "azure-key-1234" } } }];
  const messages = [user("Hi."), { ...assistant("Yes?"), api_key: "part of a message" }, user("assistant")];
  const body = JSON.stringify({ api_key: "gateway=key-1234", messages, tools, data_sources, eos_token: "<|im_end|>" });
  await pleat.request("POST", "/v1/chat/completions", body.replace("=", "\\u003d"), ONE);
  const masked = upstream
    .seen()
    .replace(/[\w\\-]+-1234/g, "[redacted]")
    .replace('"x-title":"assistant"', '"x-title":"[redacted]"');
  expect((await requestOf(pleat, 1)).text).toBe(masked);
  expect(contentsOf(pleat.dataDir)).not.toMatch(/(?:key|token)-1234/);
});

test.each([
  ["damaged", "update turns set record = substr(record, 1, length(record) - 1)", true],
  ["lost in a failover", "delete from turns", false],
])("after a record was %s, later turns are stored and recorded", async (_, harm, restarts) => {
  const { upstream, pleat: first } = await rig();
  const messages = [];
  await first.conversation({ headers: ONE, messages }).say(filler(300));
  new Sqlite(join(first.dataDir, "pleat.db")).exec(harm).close();
  const pleat = restarts ? await startPleat({ upstream, dataDir: first.dataDir }) : first;
  expect((await pleat.conversation({ headers: ONE, messages }).say("Go on.")).action).toBe("none");
  const turns = await turnsOf(pleat);
  expect((await requestOf(pleat, turns.length)).text).toBe(upstream.seen());
  expect((await requestOf(pleat, 1)).status).toBe(restarts ? 409 : 200);
});

test("with transcripts off a turn has its figures, and no request, system text or title", async () => {
  const { pleat } = await rig({ config: configWith({}, { transcripts: false }) });
  await pleat.chat([system(`Zanzibar ${filler(500)}`), user("Zanzibar?")], ONE);
  expect(await turnsOf(pleat)).toMatchObject([{ model: "m", recorded: false }]);
  expect(await requestOf(pleat, 1)).toMatchObject({
    status: 409,
    json: { error: { code: "no_record", message: expect.stringContaining("pleat.transcripts was off") } },
  });
  expect((await pleat.get("/pleat/conversations/one")).json.title).toBe(null);
  expect(contentsOf(pleat.dataDir)).not.toContain("Zanzibar");
});

test("erasing one conversation takes its records, and leaves whole those of another that shares its system text and checkpoint", async () => {
  const { upstream, pleat } = await rig({ window: 16_000 });
  const shared = system(`Shared-policy ${filler(600)}`);
  for (const [id, own] of [
    ["one", "Zanzibar"],
    ["two", "Timbuktu"],
  ])
    await pleat.chat(
      {
        messages: [shared, ...oversized()],
        tools: [{ type: "function", function: { name: "f", description: own + filler(600, 3) } }],
      },
      { "x-conversation-id": id },
    );
  await pleat.idle();
  expect((await turnsOf(pleat, "two"))[0].checkpoint).toBe((await turnsOf(pleat))[0].checkpoint);
  expect(contentsOf(pleat.dataDir)).toContain("Zanzibar");
  await pleat.request("DELETE", "/pleat/conversations/one");
  expect((await requestOf(pleat, 1, "two")).text).toBe(upstream.seen());
  expect(contentsOf(pleat.dataDir)).not.toContain("Zanzibar");
  await pleat.request("DELETE", "/pleat/conversations/two");
  expect(rowsIn(pleat)).toEqual({ turns: 0, calls: 0, preambles: 0, preamble_uses: 0 });
  expect(contentsOf(pleat.dataDir)).not.toContain("Shared-policy");
});

test("a turn that used another conversation's summary from the cache keeps its record when that goes with its owner", async () => {
  const script = { summary: () => summaryOf(`They listed ${filler(250, 99)}`) };
  const { upstream, pleat } = await rig({ window: 8000, script });
  const chat = pleat.conversation({ headers: ONE, messages: [system("Be brief.")] });
  for (let turn = 0; (await chat.say(filler(300, turn))).action === "none"; turn++) await pleat.idle();
  await pleat.chat(chat.messages.slice(0, -1), { "x-conversation-id": "two" });
  const [{ checkpoint }] = await turnsOf(pleat, "two");
  expect(checkpoint).toBe((await turnsOf(pleat)).at(-1).checkpoint);
  await pleat.request("DELETE", "/pleat/conversations/one");
  expect((await pleat.get("/pleat/conversations/two")).text).not.toContain(checkpoint);
  expect((await requestOf(pleat, 1, "two")).text).toBe(upstream.seen());
});

test("a conversation that starts again under an erased id refers to nothing of the old one", async () => {
  const { upstream, pleat } = await rig();
  const history = [system(filler(600)), ...exchanges(3), user("And?")];
  await pleat.chat(history, ONE);
  await runCli(["conversations", "delete", "one", "--data-dir", pleat.dataDir]);
  await pleat.chat([...history, assistant("OK."), user("Again.")], ONE);
  expect([(await turnsOf(pleat)).length, (await requestOf(pleat, 1)).text]).toEqual([1, upstream.seen()]);
});

test("retention takes records too", async () => {
  const { upstream, pleat } = await rig({ window: 16_000 });
  await pleat.chat([system(filler(600)), ...oversized()], ONE);
  await pleat.idle();
  await pleat.close();
  expect(Object.values(rowsIn(pleat))).not.toContain(0);
  await startPleat({ upstream, dataDir: pleat.dataDir, config: configWith({}, { retention: "1s" }) });
  await eventually(() => expect(Object.values(rowsIn(pleat))).toEqual([0, 0, 0, 0]));
});

test("turns of format 1 say that they have no record, their conversation has a title, and the next turn is recorded", async () => {
  const dataDir = tempFolder();
  cpSync(new URL("../fixtures/format-1/data", import.meta.url), dataDir, { recursive: true });
  const { key, conversations } = JSON.parse(
    readFileSync(new URL("../fixtures/format-1/holds.json", import.meta.url), "utf8"),
  );
  const [{ upstream, pleat }, headers] = [await rig({ window: 2000, dataDir }), { authorization: `Bearer ${key}` }];
  const { messages } = conversations.folded;
  const old = await turnsOf(pleat, "folded", headers);
  expect(old[0]).toMatchObject({ turn: 1, recorded: false, model: null, usage: null });
  expect((await requestOf(pleat, 1, "folded", headers)).json.error.message).toBe(
    "Turn 1 has no record of its request, since it is from before Pleat kept them.",
  );
  const { title } = (await pleat.get("/pleat/conversations/folded", headers)).json;
  expect(JSON.stringify(messages.find(({ role }) => role === "user"))).toContain(title.slice(0, 20));

  await pleat.chat([...messages, user("Go on.")], { ...headers, "x-conversation-id": "folded" });
  expect((await requestOf(pleat, old.length + 1, "folded", headers)).text).toBe(upstream.seen());
});

test.each([
  ["plain words", [user("  Plan my\ntrip to Oslo. ")], "Plan my trip to Oslo."],
  ["a long text, cut between words", [user("Remember ".repeat(20))], `${"Remember ".repeat(8).trim()}…`],
  ["what follows a tagged block", [user("<files>\n/app\n</files>\nFix it.")], "Fix it."],
  ["a tag within a line too", [user("<b>Fix</b> it.")], "<b>Fix</b> it."],
  ["Chinese", [user("会".repeat(100))], `${"会".repeat(80)}…`],
  [
    "what follows an app's own notes",
    [user("<environment_context>\n<cwd>/app</cwd>\n</environment_context>"), user("Fix the build.")],
    "Fix the build.",
  ],
  [
    "no credential and no control character",
    [user("Use password=n0tARealPassw0rd now\u0000\u001b")],
    "Use password=[redacted] now",
  ],
  [
    "nothing, where there are no words",
    [user([{ type: "image_url", image_url: { url: "data:image/png;base64,iVBO" } }])],
    null,
  ],
])("a title is %s", async (_, messages, title) => {
  const { pleat } = await rig();
  await pleat.chat([system("Be brief."), ...messages]);
  expect((await pleat.get("/pleat/conversations")).json.data).toMatchObject([{ title }]);
});

test("a title outlasts a client's sliding, and the command shows it, also of an import", async () => {
  const { pleat } = await rig();
  const history = exchanges(8, 10);
  for (const from of [0, 2]) await pleat.chat(history.slice(from, from + 11), ONE);
  const cli = async (args, input) =>
    (await runCli(["conversations", ...args, "--data-dir", pleat.dataDir], { input })).stdout;
  await cli(
    ["import", "-", "--id", "two", "--tenant", "Bob Müller"],
    JSON.stringify([user("Imported words."), assistant("OK.")]),
  );
  expect(await cli(["list"])).toMatch(/TITLE\ntwo .* Imported words\.\none .* Question 0\./);
  expect(await cli(["list", "--tenant", "name:Bob Müller"])).toMatch(/\ntwo +name:Bob Müller /);
  expect(await cli(["show", "one"])).toMatch(/^title +Question 0\./m);
});

test("embedding calls are stored with their model", async () => {
  const { pleat, embedder } = await meaningRig();
  await pleat.chat([...folded(), user(QUESTION)], ONE);
  await pleat.idle();
  const embeddings = async () => (await callsIn(pleat)).filter(({ purpose }) => purpose === "embedding");
  await eventually(async () =>
    expect(await embeddings()).toMatchObject(embedder.calls().map(({ body }) => ({ model: body.model }))),
  );
  expect(embedder.calls().length).toBeGreaterThan(1);
});
