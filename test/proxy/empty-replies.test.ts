import { describe, expect, test } from "vitest";
import { respond } from "../responses/client.js";
import { chatProtocol } from "../support/chat-protocol.js";
import { exchanges, filler, user } from "../support/histories.js";
import { rig } from "../support/pleat.js";
import { responsesProtocol } from "../support/responses-protocol.js";
import { sendFrames, sendJson } from "../support/upstream.js";

const WINDOW = 6000;
const history = (count = 40) => [...exchanges(count), user("And now?")];
const frame = (data) => `data: ${JSON.stringify(data)}\n\n`;
const counted = (prompt_tokens: number, completion_tokens = 0) => ({ prompt_tokens, completion_tokens });

function emptyChat({ body }, response, { usage, message = { content: "" }, ...ending }) {
  const said = { role: "assistant", ...message };
  if (!body.stream) return sendJson(response, 200, { choices: [{ index: 0, message: said, ...ending }], usage });
  const frames = [{ choices: [{ delta: said }] }, { choices: [{ delta: {}, ...ending }] }, { choices: [], usage }];
  return sendFrames(response, [...frames.map(frame), "data: [DONE]\n\n"]);
}

function emptyResponse({ body }, response, { reason, usage, item: given }) {
  const part = { type: "output_text", text: "" };
  const item = given ?? { type: "message", role: "assistant", content: [part] };
  const whole = { status: reason ? "incomplete" : "completed", incomplete_details: { reason }, output: [item], usage };
  if (!body.stream) return sendJson(response, 200, whole);
  const events = [
    { type: "response.created" },
    { type: "response.output_item.added", item: { ...item, content: [] } },
    { type: "response.content_part.added", part },
    { type: "response.output_text.done", text: "" },
    { type: "response.output_item.done", item },
    { type: `response.${whole.status}`, response: whole },
  ];
  return sendFrames(response, events.map(frame));
}

/** An upstream that gives the empty reply `ending(tokens)` to each client's request of more than `above` tokens. */
function emptyAbove(above: number, ending) {
  const intercept = (request, response) => {
    if (!request.body || request.purpose) return false;
    const [protocol, send] = request.body.input ? [responsesProtocol, emptyResponse] : [chatProtocol, emptyChat];
    const tokens = protocol.tokens(request.body, request);
    request.empty = tokens > above;
    return request.empty && send(request, response, ending(tokens));
  };
  return { intercept };
}

describe.each([false, true])("streamed: %s", (stream) => {
  test.each([
    ["names the window", undefined, () => ({ finish_reason: "model_context_window_exceeded", usage: counted(0) })],
    ["names the model's length", 64_000, () => ({ finish_reason: "model_length" })],
    [
      "has the provider's own reason beside a gateway's",
      64_000,
      () => ({ finish_reason: "stop", native_finish_reason: "model_length" }),
    ],
    [
      "hit a length with no output, in an unknown window",
      undefined,
      () => ({ finish_reason: "length", usage: counted(WINDOW) }),
    ],
    ["hit a length with its prompt cut", 64_000, () => ({ finish_reason: "length", usage: counted(WINDOW) })],
    [
      "holds only blank space and structure",
      undefined,
      () => ({
        finish_reason: "model_length",
        message: { content: [{ type: "text", text: "\n" }], name: "Bot", extra: { refusal: null } },
      }),
    ],
    ["counts more than the window", 12_000, (tokens) => ({ finish_reason: "stop", usage: counted(tokens * 1.5) })],
  ])("an empty reply that %s is an overflow, and the chat goes on", async (_, window, ending) => {
    const { upstream, pleat } = await rig({ window, script: emptyAbove(WINDOW, ending) });
    const { say } = pleat.conversation({ stream, messages: exchanges(40) });
    expect(await say("And now?")).toMatchObject({ action: "recovered", message: { content: "OK." } });
    expect((await say("And then?")).message.content).toBe("OK.");
    expect(upstream.turns().filter(({ empty }) => empty)).toHaveLength(1);
  });

  test.each([
    ["a content filter's", { finish_reason: "content_filter", usage: counted(64_000) }],
    ["a spent cap's", { finish_reason: "length", usage: counted(3000, 500) }],
    [
      "one with thinking only in the total",
      { finish_reason: "length", usage: { ...counted(3000), total_tokens: 3500 } },
    ],
    [
      "one with thinking alone",
      { finish_reason: "length", message: { reasoning_content: "Hm." }, usage: counted(3000) },
    ],
    ["a refusal", { finish_reason: "stop", message: { refusal: "No." }, usage: counted(64_000) }],
    ["one far from the window", { finish_reason: "length", usage: counted(8500) }],
    ["one with nothing to say", { finish_reason: "stop", usage: counted(8500) }],
    ["one with no usage", { finish_reason: "length" }],
    ["a text that the window cut short", { finish_reason: "model_length", message: { content: "As I was" } }],
  ])("an honest reply passes as it came: %s", async (_, ending) => {
    const { upstream, pleat } = await rig({ window: 64_000, script: emptyAbove(0, () => ending) });
    const body = JSON.stringify({ model: "m", stream, messages: history() });
    const { text, action } = await pleat.request("POST", "/v1/chat/completions", body);
    expect([action, upstream.turns().length]).toEqual(["none", 1]);
    expect(text).toBe(await (await fetch(`${upstream.url}/chat/completions`, { method: "POST", body })).text());
  });

  test.each([
    ["model_context_window_exceeded", undefined, "recovered"],
    ["max_output_tokens", { input_tokens: WINDOW, output_tokens: 0 }, "recovered"],
    ["max_output_tokens", { input_tokens: WINDOW, output_tokens: 500 }, "none"],
    ["max_output_tokens", { input_tokens: WINDOW, output_tokens_details: { reasoning_tokens: 500 } }, "none"],
    ["content_filter", { input_tokens: WINDOW, output_tokens: 0 }, "none"],
    [undefined, { input_tokens: 8500, output_tokens: 0 }, "none"],
  ])("an empty response that ends for %s with the usage %j: %s", async (reason, usage, action) => {
    const { pleat } = await rig({ script: emptyAbove(WINDOW, () => ({ reason, usage })) });
    const answer = await respond(pleat, { stream, input: history() });
    expect([answer.action, answer.said]).toEqual([action, action === "none" ? "" : "OK."]);
  });

  test("a response with an empty thought that names the window does not leave the chat stuck", async () => {
    const script = emptyAbove(7000, () => ({ reason: "model_length", item: { type: "reasoning", summary: [] } }));
    const { pleat } = await rig({ script });
    const ask = async () => (await respond(pleat, { stream, input: history() })).said;
    expect([await ask(), await ask()]).toEqual([stream ? "" : "OK.", "OK."]);
  });
});

test("an empty reply with no usage to a document past the window has it clipped", async () => {
  const { pleat } = await rig({ window: WINDOW, script: emptyAbove(WINDOW, () => ({ finish_reason: "stop" })) });
  expect((await pleat.chat({ stream: true, messages: [user(filler(8000))] })).message.content).toBe("OK.");
});

test("LM Studio's empty stream is an overflow even where the estimate fits", async () => {
  const { intercept } = emptyAbove(WINDOW, () => ({ finish_reason: "stop" }));
  const models = [{ key: "m", loaded_instances: [{ config: { context_length: 14_000 } }] }];
  const listing = (request, response) =>
    request.path === "/api/v1/models" ? sendJson(response, 200, { models }) : intercept(request, response);
  const { pleat } = await rig({ script: { intercept: listing } });
  expect((await pleat.chat({ stream: true, messages: history() })).message.content).toBe("OK.");
  // It may as well have had nothing to say, so other chats keep their room.
  expect((await pleat.chat([user("Hi")])).headers["x-pleat-window"]).toBe("14000");
});

test("a reply with no choices whose usage is past the window is an overflow", async () => {
  const intercept = ({ purpose, raw }, response) =>
    !purpose && raw.length > 30_000 && sendJson(response, 200, { choices: [], usage: counted(13_000) });
  const { pleat } = await rig({ window: 12_000, script: { intercept } });
  expect((await pleat.chat(history())).action).toBe("recovered");
});

test.each([
  ["a count that stands still", () => 3000],
  ["a count too small for an overflow", (tokens) => (tokens > WINDOW ? tokens : 1000)],
])("a reply that stays empty for less, with %s, is relayed and teaches no window", async (_, count) => {
  const { upstream, pleat } = await rig({
    script: emptyAbove(0, (tokens) => ({ finish_reason: "length", usage: counted(count(tokens)) })),
  });
  expect(await pleat.chat(history())).toMatchObject({ status: 200, message: { content: "" } });
  expect(upstream.turns().length).toBeLessThanOrEqual(4);
  expect((await pleat.chat([user("Hi")])).headers["x-pleat-window"]).toBe("128000");
});

test("one that names the window to the end becomes an error", async () => {
  const { pleat } = await rig({ script: emptyAbove(0, () => ({ finish_reason: "model_length" })) });
  expect(await pleat.chat(history())).toMatchObject({
    status: 400,
    json: { error: { code: "context_length_exceeded" } },
  });
});
