// Pleat's own calls adapt to what an upstream refuses, and to models that reason.
import { describe, expect, test } from "vitest";
import { respond } from "../responses/client.js";
import { sendFrames, sendJson, summaryOf } from "../support/upstream.js";
import { extrasOf, long, refusing, summarising } from "./rig.js";

const efforts = (upstream) => upstream.summaries().map(({ body }) => body.reasoning_effort);

describe("a refused parameter", () => {
  test.each([
    ["Unrecognized request argument supplied: reasoning_effort", 400, () => true, ["none", undefined]],
    ["Unsupported value: 'reasoning_effort' cannot be 'none'.", 400, (effort) => effort === "none", ["none", "low"]],
    ["Reasoning is mandatory here.", 400, (effort) => effort === "none", ["none", "low"]],
    ['"m" does not support thinking', 500, () => true, ["none", undefined]],
    ["Invalid request.", 422, () => true, ["none", undefined]],
    ["No endpoints found that can handle the requested parameters.", 404, () => true, ["none", undefined]],
  ])("is changed after %j, and that is remembered for the model", async (message, status, refuses, sent) => {
    const script = refusing(({ reasoning_effort: effort }) => effort && refuses(effort) && message, status);
    const { upstream, pleat } = await summarising(script);
    for (const seed of [0, 1]) expect((await pleat.chat(long(seed))).action).toBe("compacted");
    await pleat.chat({ model: "another", messages: long(2) });
    expect(efforts(upstream)).toEqual([...sent, sent[1], ...sent]);
  });

  test("is not remembered where going without it did not help", async () => {
    const { upstream, pleat } = await summarising(refusing(() => "Flagged."));
    await pleat.chat(long());
    upstream.script.intercept = () => false;
    await pleat.chat(long(1));
    expect(upstream.summaries().at(-1).body).toMatchObject({
      reasoning_effort: "none",
      max_tokens: expect.any(Number),
    });
  });

  test.each([
    ["Stream must be set to true", 400],
    ["Non-streaming calls are not implemented", 501],
    ["Invalid request.", 400],
  ])("a call streams after %j", async (message, status) => {
    const { upstream, pleat } = await summarising(refusing(({ stream }) => !stream && message, status));
    await pleat.chat({ stream: true, messages: long() });
    expect(upstream.seen()).toContain("Summary number");
    upstream.requests.length = 0;
    await pleat.chat({ stream: true, messages: long(1) });
    expect(upstream.summaries().map(({ body }) => body.stream)).toEqual([true]);
  });

  test("Responses that must stream and takes no cap gives a summary", async () => {
    const why = ({ messages, stream, max_output_tokens: cap }) =>
      (messages && "Use /v1/responses.") ||
      (!stream && "Only streaming is supported.") ||
      (cap && "Unsupported parameter: max_output_tokens");
    const { upstream, pleat } = await summarising(refusing(why));
    expect((await respond(pleat, { stream: true, input: long() })).action).toBe("compacted");
    expect(extrasOf(upstream.summaries().at(-1))).toEqual({
      reasoning: { effort: "none" },
      stream: true,
      store: false,
    });
  });

  test("a streamed summary that breaks off is none", async () => {
    const frame = `data: ${JSON.stringify({ choices: [{ delta: { content: summaryOf("Half.") } }] })}\n\n`;
    const { pleat } = await summarising({
      intercept: ({ purpose }, response) => purpose && sendFrames(response, [frame]),
    });
    expect((await pleat.chat(long())).headers["x-pleat-degraded"]).toBe("digest");
  });
});

const cutOff = (response, content, usage) =>
  sendJson(response, 200, { choices: [{ message: { content }, finish_reason: "length" }], usage });

test("a summary call that overflows as an empty 200 is made again with less", async () => {
  const intercept = ({ purpose, raw }, response) =>
    purpose && raw.length > 8000 && cutOff(response, "", { prompt_tokens: 4000, completion_tokens: 0 });
  const { upstream, pleat } = await summarising({ intercept });
  expect((await pleat.chat(long())).action).toBe("compacted");
  const [first, second] = upstream.summaries();
  expect([second.raw.length < first.raw.length, second.body.max_tokens <= first.body.max_tokens]).toEqual([true, true]);
});

describe("reasoning", () => {
  test("that the cap cut off before any mark gets more room", async () => {
    const intercept = ({ purpose, body }, response) =>
      purpose && body.max_tokens < 1500 && cutOff(response, `Okay, let me think. ${"Hm. ".repeat(300)}`);
    const { pleat } = await summarising({ intercept });
    expect((await pleat.chat(long())).action).toBe("compacted");
  });

  test.each([
    ["off", { reasoning_effort: "none" }],
    ["medium", { reasoning_effort: "medium" }],
    ["ultra", { reasoning_effort: "max" }],
    ["adaptive", {}],
    ["inherit", { reasoning_effort: "high", enable_thinking: true }],
  ])("thinkingLevel %s sends %j", async (thinkingLevel, sent) => {
    const { upstream, pleat } = await summarising({}, { thinkingLevel, memoryFlush: { enabled: true } });
    await pleat.chat({ reasoning_effort: "high", enable_thinking: true, messages: long() });
    expect([upstream.summaries()[0], upstream.flushes()[0]].map(extrasOf)).toEqual([sent, sent]);
  });

  test("an inherited effort is put into the call's own dialect, and has room to be spent", async () => {
    const { upstream, pleat } = await summarising({}, { thinkingLevel: "inherit" });
    await respond(pleat, { reasoning: { effort: "high" }, input: long() });
    expect(extrasOf(upstream.summaries()[0])).toEqual({ reasoning_effort: "high" });
    expect(upstream.summaries()[0].body.max_tokens).toBeGreaterThan(1500);
  });

  const spent = { content: "", reasoning_content: "First of all,", finish_reason: "length" };

  test.each([
    ["shows", spent],
    ["hides", { content: "", finish_reason: "length" }],
    ["tags", { content: "<think>First of all,", finish_reason: "length" }],
  ])("a model that %s its reasoning and spends the cap on it gets more room, from then on", async (_, cutOff) => {
    const summary = ({ body }) => (body.max_tokens < 1500 ? cutOff : summaryOf("At last."));
    const { upstream, pleat } = await summarising({ summary }, { mode: "default" });
    for (const seed of [0, 1]) expect((await pleat.chat(long(seed))).action).toBe("compacted");
    expect(upstream.summaries().filter(({ body }) => body.max_tokens < 1500)).toHaveLength(1);
  });

  test("a server that ignores the effort is given the other switches", async () => {
    const summary = ({ body }) => (body.chat_template_kwargs?.enable_thinking === false ? summaryOf("Quick.") : spent);
    const { pleat } = await summarising({ summary });
    expect((await pleat.chat(long())).action).toBe("compacted");
  });

  test("a model that reasons without end is given up", async () => {
    const { upstream, pleat } = await summarising({ summary: () => spent });
    expect([(await pleat.chat(long())).action, upstream.summaries().length]).toEqual(["degraded", 2]);
  });
});
