import { expect, test } from "vitest";
import { assistant, exchanges, filler, toolCall, user } from "../support/histories.js";
import { rig } from "../support/pleat.js";
import { sendFrames, sendJson } from "../support/upstream.js";
import { callOutput, functionCall, respond } from "./client.js";

const signed = (id: string, given = {}) => ({
  ...toolCall(id, "run", given),
  extra_content: { google: { thought_signature: `signature-${id}` } },
});
const result = (id: string, content = "Ran.") => ({ role: "tool", tool_call_id: id, content });
const TOO_LONG = { error: { message: "prompt is too long: 9100 tokens > 4000 maximum" } };
const stored = { "x-conversation-id": "kept", "x-pleat-history": "stored" };

test("thought signatures and reasoning_content survive a cut inside a tool loop", async () => {
  const { upstream, pleat } = await rig({ window: 4000, script: { alternation: true } });
  const steps = Array.from({ length: 30 }, (_, n) => [
    { ...assistant(null), reasoning_content: filler(150, n), tool_calls: [signed(`a${n}`), toolCall(`b${n}`, "run")] },
    result(`a${n}`),
    result(`b${n}`),
  ]);
  const history = [user("Fix it."), ...steps.flat()];
  expect((await pleat.chat(history)).action).toBe("compacted");
  const [checkpoint, ...tail] = upstream.turns()[0].body.messages;
  expect(checkpoint.role).toBe("user");
  expect(tail.length).toBeGreaterThan(3);
  expect(tail).toEqual(history.slice(-tail.length));
});

test("they survive when their message is clipped", async () => {
  const { upstream, pleat } = await rig({ window: 4000 });
  const call = signed("a", { text: filler(9000) });
  await pleat.chat([user("Write."), { ...assistant(null), reasoning_content: "Hm.", tool_calls: [call] }, result("a")]);
  expect(upstream.turns().at(-1).body.messages[1]).toMatchObject({
    reasoning_content: "Hm.",
    tool_calls: [{ extra_content: call.extra_content, function: { arguments: expect.stringContaining("clipped") } }],
  });
});

test("in a stored history, replies with equal text keep their own reasoning_content", async () => {
  const reply = ({ ordinal }) => ({ content: "OK.", reasoning_content: `Thought ${ordinal}.` });
  const { upstream, pleat } = await rig({ script: { reply } });
  for (const text of ["One.", "Two.", "Three."]) await pleat.chat([user(text)], stored);
  expect(upstream.seen().match(/Thought \d/g)).toEqual(["Thought 1", "Thought 2"]);
});

const detail = (fields) => ({ type: "reasoning.text", format: "anthropic-claude-v1", index: 0, ...fields });
const musing = (text) => ({ type: "thinking", thinking: [{ type: "text", text }] });
const sealed = { type: "reasoning.encrypted", format: "google-gemini-v1", index: 0, data: "sealed" };

test.each([
  [
    "signed calls that all have index 0",
    [{ tool_calls: [{ index: 0, ...signed("a") }] }, { tool_calls: [{ index: 0, ...signed("b") }] }],
    { tool_calls: [signed("a"), signed("b")] },
  ],
  ["an empty reasoning_content", [{ reasoning_content: "" }, { content: "OK." }], { reasoning_content: "" }],
  ...["", "Let me."].map((repeated) => [
    `thinking blocks, with "${repeated}" beside the signature,`,
    [
      ...["Let ", "me."].map((thinking) => ({ thinking_blocks: [{ type: "thinking", thinking }] })),
      { thinking_blocks: [{ type: "thinking", thinking: repeated, signature: "sig" }] },
      { content: "OK." },
    ],
    { thinking_blocks: [{ type: "thinking", thinking: "Let me.", signature: "sig" }] },
  ]),
  [
    "thinking parts",
    [{ content: [musing("Let ")] }, { content: [musing("me."), { type: "text", text: "O" }] }, { content: "K." }],
    { content: [musing("Let me."), { type: "text", text: "OK." }] },
  ],
  [
    "reasoning details",
    [
      { reasoning: "Let ", reasoning_details: [detail({ text: "Let " })] },
      { reasoning: "me.", reasoning_details: [detail({ text: "me." })] },
      { reasoning_details: [detail({ signature: "sig" }), sealed, sealed] },
      { content: "OK." },
    ],
    { reasoning: "Let me.", reasoning_details: [detail({ text: "Let me.", signature: "sig" }), sealed, sealed] },
  ],
])("a stored history has %s from a streamed reply", async (_name, deltas, expected) => {
  const frames = [...deltas.map((delta) => JSON.stringify({ choices: [{ delta }] })), "[DONE]"];
  const intercept = ({ body }, response) =>
    body?.stream &&
    sendFrames(
      response,
      frames.map((data) => `data: ${data}\n\n`),
    );
  const { upstream, pleat } = await rig({ script: { intercept } });
  await pleat.chat({ messages: [user("Go.")], stream: true }, stored);
  await pleat.chat(expected.tool_calls?.map(({ id }) => result(id)) ?? [user("Go on.")], stored);
  expect(upstream.turns().at(-1).body.messages[1]).toMatchObject(expected);
});

const block = { type: "thinking", thinking: "Hm.", signature: "sig" };
const text = { type: "text", text: "Running." };

test.each([
  ["thinking_blocks", { thinking_blocks: [block] }, {}],
  ["content parts", { content: [block, { type: "redacted_thinking", data: "x" }, text] }, { content: [text] }],
  ["reasoning_details", { reasoning_details: [detail({ text: "Hm.", signature: "sig" })] }, {}],
  ["some reasoning_details", { reasoning_details: [detail({ text: "Hm." }), sealed] }, { reasoning_details: [sealed] }],
])("bound thinking in %s stays while its prefix does, and is dropped whole after", async (_name, bound, left) => {
  const { upstream, pleat } = await rig({ window: 4000 });
  const message = { ...assistant("Running."), tool_calls: [signed("a")] };
  const turn = [user("Run it."), { ...message, ...bound }, result("a")];
  await pleat.chat(turn);
  expect(upstream.turns()[0].body.messages).toEqual(turn);
  await pleat.chat([...exchanges(40), ...turn]);
  expect(upstream.turns()[1].body.messages.at(-2)).toEqual({ ...message, ...left });
});

test.each([
  ["anthropic-claude-v1", false],
  ["openai-responses-v1", true],
])("after a cut, a reasoning item of format %s is kept: %s", async (format, kept) => {
  const { upstream, pleat } = await rig({ window: 4000 });
  const reasoning = { type: "reasoning", id: "rs_1", summary: [], encrypted_content: "sealed", format };
  const step = [functionCall("a"), callOutput("a", "Ran.")];
  await respond(pleat, [...exchanges(40), user("Run it."), reasoning, ...step]);
  expect(upstream.turns()[0].body.input.slice(-3)).toEqual([kept ? reasoning : user("Run it."), ...step]);
});

test("unsigned thinking parts stay in kept turns, are counted, and are clipped in their place", async () => {
  const { upstream, pleat } = await rig({ window: 4000 });
  const turn = (words) => [user("Which?"), assistant([musing(words), text]), user("Why?")];
  await pleat.chat([...exchanges(40), ...turn("Hm.")]);
  expect(upstream.turns().at(-1).body.messages.at(-2)).toEqual(turn("Hm.")[1]);
  const counted = await pleat.chat(turn(filler(2000)));
  expect(Number(counted.headers["x-pleat-tokens-received"])).toBeGreaterThan(1900);

  const long = { ...assistant([musing(filler(9000)), text]), tool_calls: [toolCall("a", "run")] };
  upstream.script.intercept = ({ raw }, response) => raw.length > 30_000 && sendJson(response, 400, TOO_LONG);
  expect((await pleat.chat([user("Run it."), long, result("a")])).status).toBe(200);
  expect(upstream.turns().at(-1).body.messages[1]).toEqual({
    ...long,
    content: [musing(expect.stringContaining("clipped")), text],
  });
});
