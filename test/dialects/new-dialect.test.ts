// A new wire format is one `Dialect` and one entry in the list, and gets the rest of Pleat as it is.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { dialects } from "../../src/dialects/index.js";
import { filler, gate } from "../support/histories.js";
import { configWith, startPleat, tempFolder } from "../support/pleat.js";
import { tokensIn } from "../support/tokens.js";
import { sendJson, startUpstream, summaryOf } from "../support/upstream.js";
import { blocks, said, textIn } from "./blocks.js";

beforeAll(() => void dialects.push(blocks));
afterAll(() => void dialects.pop());

/** The user item after a call must open with all of its results, and roles must alternate. */
function faultIn(turns) {
  const ids = (item, key) => String(item?.blocks.flatMap((block) => block[key] ?? []) ?? "");
  return turns.some(
    (item, at) => item.role !== (at % 2 ? "assistant" : "user") || ids(item, "result") !== ids(turns[at - 1], "call"),
  );
}

async function rig({
  window = 4000,
  summary = async () => summaryOf("In blocks."),
  config = () => ({}),
  ...options
} = {}) {
  const intercept = async (request, response) => {
    const { path, body, purpose } = request;
    if (path !== "/own/talk") return sendJson(response, 404, {});
    if (faultIn(body.turns)) return sendJson(response, 400, { problem: "order" });
    const tokens = tokensIn(body.turns.map(textIn).join(" "));
    const overflow = { problem: `prompt is too long: ${tokens} tokens > ${window} maximum` };
    if (!body.stream)
      return tokens > window
        ? sendJson(response, 400, overflow)
        : sendJson(response, 200, { text: purpose === "summary" ? await summary() : "OK." });
    const frames = tokens > window ? [overflow] : [{ text: "O" }, { text: "K.", done: true }];
    return response
      .writeHead(200, { "content-type": "application/x-ndjson" })
      .end(frames.map((frame) => `${JSON.stringify(frame)}\n`).join(""));
  };
  const upstream = await startUpstream({ intercept });
  const pleat = await startPleat({ upstream, window: options.unknown ? undefined : window, config: config(upstream) });
  const talk = (turns, fields = {}, headers = {}) =>
    pleat.request(
      "POST",
      "/own/talk",
      { model: "m", system: "Be brief.", turns, ...fields },
      { "x-conversation-id": "one", ...headers },
    );
  return { upstream, pleat, talk, sent: () => upstream.turns().at(-1).body };
}

const calls = (n) => ({ role: "assistant", blocks: [{ call: `a${n}` }, { call: `b${n}` }] });
const results = (n, output, text) => ({
  role: "user",
  blocks: [{ result: `a${n}`, text: output }, { result: `b${n}`, text: "Fine." }, { text }],
});
/** Each user item holds two results and the person's next words. */
const loop = (rounds, seed = 0) => [
  said("user", "Start."),
  ...Array.from({ length: rounds }, (_, n) => [
    calls(n),
    results(n, filler(150, seed + n), `Step ${n}. ${filler(50, n)}`),
  ]).flat(),
];
const textsIn = async (pleat) =>
  (await pleat.get("/pleat/conversations/one/transcript")).text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line).message)
    .filter(Boolean)
    .map(({ role, content }) => [role, content[0].text]);

test("a request that fits goes byte for byte, and each message of a packed item is stored by itself", async () => {
  const { upstream, pleat, talk } = await rig();
  const turns = [said("user", "Start."), calls(0), results(0, "Output.", "Next.")];
  expect((await talk(turns, { stream: true })).text).toBe('{"text":"O"}\n{"text":"K.","done":true}\n');
  expect(upstream.seen()).toBe(JSON.stringify({ model: "m", system: "Be brief.", turns, stream: true }));
  expect((await textsIn(pleat)).slice(2)).toEqual([
    ["toolResult", "Output."],
    ["toolResult", "Fine."],
    ["user", "Next."],
    ["assistant", "OK."],
  ]);
});

test("a growing history is folded, also inside a packed item, and summarised in its own format", async () => {
  const { upstream, pleat, talk, sent } = await rig();
  for (let rounds = 10; rounds <= 40; rounds += 2) {
    expect((await talk(loop(rounds))).status).toBe(200);
    await pleat.idle();
  }
  const [first, ...rest] = sent().turns;
  expect(first.blocks).toEqual([{ text: expect.stringMatching(/In blocks\.[\s\S]*<\/user-request>\n\nStep \d+\./) }]);
  expect(rest.slice(0, -1)).toEqual(loop(40).slice(-rest.length, -1));
  const { turns, most } = upstream.summaries().at(-1).body;
  expect([turns.at(-1).role, most]).toEqual(["user", expect.any(Number)]);
});

test("one message of a packed item is clipped, and the others stay beside it", async () => {
  const { talk, sent } = await rig();
  const answer = await talk([said("user", "Start."), calls(0), results(0, "Output.", filler(9000))]);
  expect(answer).toMatchObject({ status: 200, headers: { "x-pleat-degraded": "clipped" } });
  expect(sent().turns.at(-1)).toEqual(results(0, "Output.", expect.stringContaining("clipped")));
});

test("an overflow in the first frame is recovered unseen, and the notice is written in its framing", async () => {
  const { talk } = await rig({ unknown: true, config: () => configWith({ notifyUser: true }) });
  const { action, text } = await talk(loop(30), { stream: true });
  expect(action).toBe("recovered");
  expect(text).toMatch(/^\{"text":"🧹 Compacting.*O"\}\n\{"text":"K\.","done":true\}\n$/);
});

test("a command that is packed behind results is answered each time, and leaves the results in the history", async () => {
  const { talk, sent } = await rig();
  const asked = [said("user", filler(100)), calls(0), results(0, filler(100), "/status")];
  for (const _ of ["cold", "cached"])
    expect(await talk(asked, { stream: true })).toMatchObject({
      text: expect.stringContaining("Context"),
      headers: { "content-type": "application/x-ndjson; charset=utf-8" },
    });
  await talk([...asked, said("assistant", "Pleat's answer."), calls(1), results(1, "Output.", "Next.")]);
  expect(sent().turns.slice(2, 4)).toEqual([{ role: "user", blocks: asked[2].blocks.slice(0, 2) }, calls(1)]);
});

test("a stored history is packed again", async () => {
  const { talk, sent } = await rig();
  await talk(loop(2));
  await talk([said("user", "More.")], {}, { "x-pleat-history": "stored" });
  expect(sent().turns).toEqual([...loop(2), said("assistant", "OK."), said("user", "More.")]);
});

test("Pleat's errors have its shape, also as a frame after a long wait", async () => {
  const [asked, release] = [gate(), gate()];
  const summary = () => {
    asked.open();
    return release.opened;
  };
  const { upstream, talk } = await rig({ summary });
  expect((await talk(loop(1), {}, { "x-pleat-compaction": "maybe" })).json).toEqual({
    problem: "invalid_header",
    message: expect.any(String),
  });

  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => vi.useRealTimers());
  const answer = talk(loop(30), { stream: true });
  await asked.opened;
  vi.advanceTimersByTime(15_000);
  upstream.close();
  expect(await answer).toMatchObject({
    status: 200,
    headers: { "content-type": "application/x-ndjson; charset=utf-8" },
    text: expect.stringMatching(/^\n\{"problem":"upstream_unreachable".*\}\n$/),
  });
});

test("its key header names the tenant, and carries the operator's key", async () => {
  const config = ({ url }) => ({ models: { providers: { main: { baseUrl: url, apiKey: "sk-operator" } } } });
  const { upstream, pleat, talk } = await rig({ config });
  await talk(loop(1), {}, { authorization: undefined, "x-blocks-key": "sk-caller" });
  expect(upstream.turns()[0].headers["x-blocks-key"]).toBe("sk-operator");
  expect(upstream.turns()[0].headers.authorization).toBe("Bearer sk-operator");
  expect((await pleat.get("/pleat/conversations", { authorization: "Bearer sk-caller" })).json.data).toHaveLength(1);
});

test("an engine's addition goes where the format has its system text", async () => {
  const path = join(tempFolder(), "engine.mjs");
  const engine =
    '{ info: {}, compact() {}, assemble: ({ messages }) => ({ messages, systemPromptAddition: "Added." }) }';
  writeFileSync(path, `export default (api) => api.registerContextEngine("e", () => (${engine}));`);
  const { talk, sent } = await rig({
    config: () => ({ plugins: { load: { paths: [path] }, slots: { contextEngine: "e" } } }),
  });
  await talk(loop(2));
  expect(sent()).toEqual({ model: "m", system: "Added.\n\nBe brief.", turns: loop(2) });
});
