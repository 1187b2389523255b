import { expect, test } from "vitest";
import { exchanges, filler, user } from "../support/histories.js";
import { configWith, rig } from "../support/pleat.js";
import { itemText } from "../support/responses-protocol.js";
import { sendFrames, sendJson } from "../support/upstream.js";
import { reference, respond, thread } from "./client.js";

const hint = (compact_threshold: number) => [{ type: "compaction", compact_threshold }];
const hinting = (params = {}) => ({
  agents: { defaults: { models: { m: { params: { responsesServerCompaction: true, ...params } } } } },
});
const chatHinting = configWith({}, { serverCompaction: { chat: true } });
const script = { takesHints: true };
const hinted = (upstream) => upstream.turns().map(({ body }) => "context_management" in body);
const ROUTES = [
  ["responses", "input", hinting()],
  ["chat/completions", "messages", chatHinting],
];

test.each(ROUTES)("no hint is added on %s unless it is asked for", async (route, key) => {
  const { upstream, pleat } = await rig({ window: 4000, script });
  await pleat.request("POST", `/v1/${route}`, { model: "m", [key]: [...exchanges(40), user("Hi.")] });
  expect(Object.keys(upstream.turns()[0].body)).toEqual(["model", key]);
});

test.each(ROUTES)("a client's own hint goes as sent on %s, rewritten or not", async (route, key, config) => {
  const { upstream, pleat } = await rig({ window: 4000, script, config });
  const own = '"context_management": [ {"type":"compaction", "compact_threshold":2.0e5} ]';
  for (const history of [[], exchanges(40)]) {
    const body = `{"model":"m",${own},"${key}":${JSON.stringify([...history, user("Hi.")])}}`;
    expect((await pleat.request("POST", `/v1/${route}`, body)).action).toBe(history.length ? "compacted" : "none");
    expect(upstream.seen()).toContain(own);
    expect(Object.keys(upstream.turns().at(-1).body)).toEqual(["model", "context_management", key]);
  }
  expect(upstream.summaries().filter(({ body }) => body.context_management)).toEqual([]);
});

test.each(ROUTES)("the refusal of a client's own hint on %s is the client's to see", async (route, key, config) => {
  const { upstream, pleat } = await rig({ config });
  const body = { model: "m", [key]: [user("Hi.")], context_management: hint(2000) };
  expect((await pleat.request("POST", `/v1/${route}`, body)).json.error.message).toContain("Unknown parameter");
  expect(upstream.turns()).toHaveLength(1);
});

test.each([
  [10_000, {}, 7000],
  [1200, {}, 1000],
  [10_000, { responsesCompactThreshold: 5000 }, 5000],
  [10_000, { responsesCompactThreshold: 10 }, 1000],
])("with a window of %i and %j the threshold is %i", async (window, params, threshold) => {
  const { upstream, pleat } = await rig({ window, script, config: hinting(params) });
  await respond(pleat, { input: "Hi." });
  expect(upstream.turns()[0].body).toEqual({
    model: "m",
    input: "Hi.",
    context_management: hint(threshold),
    store: true,
  });
});

test("a client's store stays, and the model's setting reaches no other model and no other route", async () => {
  const { upstream, pleat } = await rig({ window: 10_000, script, config: hinting() });
  await respond(pleat, { input: "Hi.", store: false });
  await respond(pleat, { input: "Hi.", model: "other" });
  await pleat.chat([user("Hi.")]);
  expect(hinted(upstream)).toEqual([true, false, false]);
  expect(upstream.turns().map(({ body }) => body.store)).toEqual([false, undefined, undefined]);
});

test("serverCompaction.chat adds the hint on Chat Completions, without store", async () => {
  const { upstream, pleat } = await rig({ window: 10_000, script, config: chatHinting });
  await pleat.chat([user("Hi.")]);
  expect(upstream.turns()[0].body).toEqual({ model: "m", messages: [user("Hi.")], context_management: hint(7000) });
});

test.each(ROUTES)("a hint that is rejected on %s is taken back once and for all", async (route, key, config) => {
  const { upstream, pleat } = await rig({ config });
  const body = JSON.stringify({ model: "m", [key]: [user("Hi.")], stream: true });
  for (const _turn of [1, 2]) expect((await pleat.request("POST", `/v1/${route}`, body)).text).toContain("OK.");
  expect(hinted(upstream)).toEqual([true, false, false]);
  expect(upstream.seen()).toBe(body);
});

test.each([
  ["takes hints keeps them", true, [true, true]],
  ["rejects hints ends them", false, [true, false, false]],
])("an overflow at an upstream that %s", async (_name, takesHints, expected) => {
  const { upstream, pleat } = await rig({ window: 4000, known: false, script: { takesHints }, config: chatHinting });
  expect((await pleat.chat([...exchanges(30), user("Hi.")])).action).toBe("recovered");
  expect(hinted(upstream)).toEqual(expected);
});

const inStream = (error) => (response) =>
  sendFrames(response, [`data: ${JSON.stringify({ type: "error", error })}\n\n`]);
const withStatus = (status, message) => (response) => sendJson(response, status, { error: { message } });

test.each([
  ["without naming it", withStatus(422, "Extra inputs are not permitted")],
  ["inside a stream", inStream({ type: "invalid_request_error", message: "Unsupported parameter." })],
  ["in the words of an overflow", withStatus(400, "compact_threshold exceeds the model's maximum context length.")],
  ["with a 500", withStatus(500, "create() got an unexpected keyword argument 'context_management'")],
])("a hint that is rejected %s is taken back", async (_name, refuse) => {
  const intercept = ({ body }, response) => body?.context_management && refuse(response);
  const { upstream, pleat } = await rig({ config: hinting(), script: { intercept } });
  for (const _turn of [1, 2]) expect((await respond(pleat, { input: "Hi.", stream: true })).said).toBe("OK.");
  expect(hinted(upstream)).toEqual([true, false, false]);
});

test.each([
  ["a request that is wrong anyway", [withStatus(400, "No such tool."), withStatus(400, "No such tool.")]],
  ["a retry that meets a rate limit", [withStatus(400, "No such tool."), withStatus(429, "Slow down.")]],
  ["a passing server error", [inStream({ type: "server_error", code: "server_error", message: "Try again." })]],
])("%s does not end the hints", async (_name, refusals) => {
  const intercept = ({ body, ordinal }, response) => body && refusals[ordinal - 1]?.(response);
  const { upstream, pleat } = await rig({ config: hinting(), script: { ...script, intercept } });
  for (const _turn of [1, 2]) await respond(pleat, { input: "Hi.", stream: true });
  expect(hinted(upstream).slice(refusals.length)).toEqual([true]);
});

test.each([
  ["whole", (item) => item],
  ["as references", reference],
])("where the provider compacts, and its items come back %s, Pleat has nothing to do", async (_name, echo) => {
  const { upstream, pleat } = await rig({ window: 4000, script, config: hinting({ responsesCompactThreshold: 2000 }) });
  const chat = thread(pleat, { echo, stream: true });
  const answers = [];
  for (let turn = 0; turn < 50; turn++) answers.push(await chat.say(filler(250, turn)));

  expect(answers.filter(({ output }) => output[0].type === "compaction").length).toBeGreaterThan(4);
  expect(new Set(answers.map(({ action }) => action))).toEqual(new Set(["none"]));
  expect(Number(answers.at(-1).headers["x-pleat-tokens-received"])).toBeLessThan(2500);
  expect(upstream.summaries()).toEqual([]);
  expect(upstream.turns().at(-1).body.input).toEqual(chat.input.slice(0, -answers.at(-1).output.length));
});

const compaction = (n) => ({ type: "compaction", id: `cmp_${n}`, encrypted_content: `${n}`.padEnd(2400, "QUJD") });

test("local compaction folds only what follows the provider's item, and keeps that item intact", async () => {
  const { upstream, pleat } = await rig({ window: 4000 });
  const before = [user("The code word is marzipan."), ...exchanges(30, 200, 1).slice(1), user("Go on.")];
  const answer = await respond(pleat, [...before, compaction(1), ...exchanges(40), user("And now?")]);

  expect([answer.action, answer.said]).toEqual(["compacted", "OK."]);
  const [first, second] = upstream.turns()[0].body.input;
  expect(first).toEqual(compaction(1));
  expect(itemText(second)).toContain("Summary number");
  expect(upstream.summaries().filter(({ raw }) => /marzipan|QUJD/.test(raw.toString()))).toEqual([]);
});

test("the provider's older items do not count beside a checkpoint", async () => {
  const { pleat } = await rig({ window: 4000 });
  const before = Array.from({ length: 20 }, (_, n) => [user(`Step ${n}.`), compaction(n)]).flat();
  const answer = await respond(pleat, [...before, ...exchanges(40), user("And now?")]);
  expect(answer.action).toBe("compacted");
  expect(Number(answer.headers["x-pleat-tokens-sent"])).toBeLessThan(3000);
});
