import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { clientOf } from "../support/client.js";
import { exchanges, filler, gate, toolCall, user } from "../support/histories.js";
import { configWith, rig, startPleat } from "../support/pleat.js";
import { inputOf, responsesProtocol } from "../support/responses-protocol.js";
import { callOutput, reference, respond, thread } from "./client.js";

const talkative = ({ ordinal }) => ({ reasoning_content: "Hm.", content: `Reply ${ordinal}. ${filler(300, ordinal)}` });
const received = ({ headers }) => Number(headers["x-pleat-tokens-received"]);

test.each([false, true])("references are counted, summarised and kept as references (streamed: %s)", async (stream) => {
  const { upstream, pleat } = await rig({ window: 4000, script: { reply: talkative } });
  const chat = thread(pleat, { stream, echo: reference });
  const answers = [];
  for (let turn = 0; turn < 40; turn++) answers.push(await chat.say(`Question ${turn}.`));

  expect(upstream.requests.filter(({ overflowed, fault }) => overflowed || fault)).toEqual([]);
  expect(new Set(answers.map(({ id }) => id)).size).toBe(1);
  expect(received(answers.at(-1))).toBeGreaterThan(11_000);
  expect(JSON.stringify(inputOf(upstream.summaries()[0]))).toContain("Reply 1.");
  expect(upstream.turns().at(-1).body.input.slice(-3, -1)).toEqual(answers.at(-2).output.map(reference));
  expect(upstream.seen()).not.toContain(answers[0].output[1].id);
});

test("a transcript spells references out", async () => {
  const config = configWith({}, { cachedSummaries: false });
  const { upstream, pleat } = await rig({ window: 4000, script: { reply: talkative }, config });
  const chat = thread(pleat, { echo: reference });
  for (let turn = 0; turn < 12; turn++) await chat.say(`Question ${turn}.`);
  expect(upstream.summaries()[0].raw.toString()).toContain("Reply 1.");
});

test("after a restart, references and whole items find the same checkpoint", async () => {
  const { upstream, pleat } = await rig({ window: 4000, script: { reply: talkative } });
  const chat = thread(pleat);
  for (let turn = 0; turn < 12; turn++) await chat.say(`Question ${turn}.`);
  await pleat.idle();
  await pleat.close();

  const again = await startPleat({ upstream, window: 4000, dataDir: pleat.dataDir });
  const calls = upstream.summaries().length;
  const input = chat.input.slice(0, -2).map((item) => (item.id ? { id: item.id } : item));
  expect((await respond(again, input)).action).toBe("reused");
  expect(upstream.summaries()).toHaveLength(calls);
});

test("a reference that cannot be resolved is never folded away, nor is the output of its call", async () => {
  const { upstream, pleat } = await rig({ window: 4000 });
  const { reply } = upstream.script;
  upstream.script.reply = () => ({ reasoning_content: "Hm.", tool_calls: [toolCall("c", "run")] });
  const { output } = await respond(clientOf(new URL(upstream.url).origin), { input: "Run it." });
  upstream.script.reply = reply;

  const unread = [...output.map(reference), callOutput("c", "Ran.")];
  const chat = thread(pleat, { input: [user("Run it."), ...unread, ...exchanges(30)] });
  for (let turn = 0; turn < 15; turn++) expect((await chat.say(filler(300, turn))).said).toBe("OK.");
  expect(upstream.turns().at(-1).body.input.slice(0, 3)).toEqual(unread);
  expect(upstream.seen()).not.toContain("Answer 20.");
});

test("a refusal of unresolved references does not change the budget of other conversations", async () => {
  const { upstream, pleat } = await rig({ window: 8000, script: { reply: () => filler(7000) } });
  const { output } = await respond(clientOf(new URL(upstream.url).origin), { input: "Write." });
  await respond(pleat, [user("Write."), ...output.map(reference), user(filler(1500))]);
  expect(upstream.turns()[1].overflowed).toBe(true);

  upstream.script.reply = () => "OK.";
  expect(received(await respond(pleat, [...exchanges(10), user("And now?")]))).toBeLessThan(3000);
});

test.each([{ authorization: "Bearer sk-other" }, { "x-pleat-scope": "other" }])(
  "another tenant's reference is not resolved (%j)",
  async (headers) => {
    const { upstream, pleat } = await rig({ window: 4000, script: { reply: () => "The code word is marzipan." } });
    const references = (await respond(pleat, { input: "Tell me." })).output.map(reference);
    const answer = await respond(
      pleat,
      [user("Tell me."), ...references, ...exchanges(40), user("Code word?")],
      headers,
    );
    expect(answer.action).toBe("compacted");
    expect(upstream.requests.filter(({ raw }) => raw.includes("marzipan"))).toEqual([]);
    expect(upstream.turns().at(-1).body.input[0]).toEqual(references[0]);
  },
);

test("with transcripts off, references stay in the view and the rest is folded", async () => {
  const { upstream, pleat } = await rig({ window: 4000, config: configWith({}, { transcripts: false }) });
  const chat = thread(pleat, { echo: reference });
  for (let turn = 0; turn < 30; turn++) expect((await chat.say(filler(300, turn))).said).toBe("OK.");
  expect(upstream.seen().match(/item_reference/g)).toHaveLength(29);
});

test("replies with equal text resolve under each of their ids, a regenerated one too", async () => {
  const { pleat } = await rig({ window: 8000, script: { reply: () => filler(500) } });
  const chat = thread(pleat, { echo: reference, headers: { "x-conversation-id": "twins" } });
  await respond(pleat, [user("One.")], { "x-conversation-id": "twins" });
  await chat.say("One.");
  await chat.say("Two.");
  expect(received(await chat.say("Three."))).toBeGreaterThan(950);
});

test("a referenced item that must be clipped is spelt out under its id, after its reasoning", async () => {
  const reply = () => ({ reasoning_content: "Hm.", tool_calls: [toolCall("c", "write", { text: filler(9000) })] });
  const { upstream, pleat } = await rig({ window: 4000, script: { reply } });
  const chat = thread(pleat, { echo: reference });
  const { output } = await chat.say("Write it.");
  const answer = await chat.send([callOutput("c", "Written.")]);
  expect(upstream.faults()).toEqual([]);
  expect(answer.headers["x-pleat-degraded"]).toBe("clipped");
  expect(upstream.turns().at(-1).body.input.slice(1, 3)).toEqual([
    reference(output[0]),
    { ...output[1], arguments: expect.stringContaining("clipped") },
  ]);
});

test("a reply can be referred to once its last frame has come, however that frame was split", async () => {
  const [begun, release] = [gate(), gate()];
  const intercept = (request, response) => {
    if (!request.body?.stream) return false;
    const text = responsesProtocol.frames({ content: filler(500) }, request, { input: 5, output: 500 }).join("");
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.write(text.slice(0, -100));
    begun.opened.then(() => response.write(text.slice(-100)));
    release.opened.then(() => response.end());
    return true;
  };
  const { pleat } = await rig({ window: 8000, script: { intercept } });
  const body = JSON.stringify({ model: "m", input: "Write.", stream: true });
  const headers = { authorization: "Bearer sk-test" };
  const reader = (await fetch(`${pleat.url}/responses`, { method: "POST", headers, body })).body.getReader();
  let text = "";
  while (!/response\.completed.*\n\n$/.test(text)) {
    text += Buffer.from((await reader.read()).value);
    if (text.includes("response.completed")) begun.open();
  }
  const next = await respond(pleat, [user("Write."), reference({ id: /msg_\w+/.exec(text)[0] }), user("More.")]);
  release.open();
  expect(received(next)).toBeGreaterThan(450);
});

test.each(["agents-responses", "ai-openai-responses"])(
  "the captured requests of %s are one conversation",
  async (name) => {
    const lines = readFileSync(new URL(`../fixtures/client-captures/${name}.jsonl`, import.meta.url), "utf8");
    const bodies = lines
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line).body);
    // Each request is answered with what the next one echoes.
    const intercept = ({ body, ordinal }, response) => {
      if (!body) return false;
      const { id, content } = bodies[ordinal]?.input.at(-2) ?? { id: "msg_last" };
      const item = { type: "message", id, role: "assistant", content: content ?? [{ type: "output_text", text: id }] };
      return response.setHeader("content-type", "application/json").end(JSON.stringify({ output: [item] }));
    };
    const { upstream, pleat } = await rig({ script: { intercept } });
    const ids = new Set();
    for (const body of bodies) ids.add((await respond(pleat, JSON.stringify(body))).id);

    expect(upstream.turns().map(({ body }) => body)).toEqual(bodies);
    expect(ids.size).toBe(1);
    expect((await pleat.get("/pleat/conversations")).json.data).toMatchObject([{ messages: bodies.length * 2 }]);
  },
);
