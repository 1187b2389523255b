import { expect, test } from "vitest";
import { assistant, exchanges, filler, gate, system, toolCall, user } from "../support/histories.js";
import { rig, startPleat } from "../support/pleat.js";
import { itemText } from "../support/responses-protocol.js";
import { sendFrames, sendJson } from "../support/upstream.js";
import { callOutput, functionCall, respond, thread } from "./client.js";

const long = () => [...exchanges(40), user("And now?")];
const frame = (event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`;
const created = frame({ type: "response.created", response: { output: [] } });

test.each([false, true])("a conversation runs on past its window (streamed: %s)", async (stream) => {
  const { upstream, pleat } = await rig({ window: 4000 });
  const chat = thread(pleat, { stream, instructions: "Be brief." });
  const answers = [];
  for (let turn = 0; turn < 80; turn++) answers.push(await chat.say(filler(250, turn)));

  expect(answers.map(({ said }) => said)).toEqual(Array(80).fill("OK."));
  expect(new Set(answers.map(({ action }) => action))).toEqual(new Set(["none", "compacted", "reused"]));
  expect(new Set(answers.map(({ id }) => id)).size).toBe(1);
  expect(upstream.requests.filter(({ overflowed }) => overflowed)).toEqual([]);
  expect(Number(answers.at(-1).headers["x-pleat-tokens-sent"]) / upstream.turns().at(-1).tokens).toBeCloseTo(1, 1);
});

test.each([
  ["a string", '{ "input" : "Z\\u00fcrich?", "model":"m", "seed": 12345678901234567890 }'],
  ["a list", '{"model":"m",\n"input":[ {"role":"user","content":"Hi", "x":1.0} , {"type":"novel","n":1e3} ] }'],
])("%s as input reaches the upstream byte for byte", async (_name, body) => {
  const { upstream, pleat } = await rig({ window: 4000 });
  expect((await respond(pleat, body)).action).toBe("none");
  expect(upstream.seen()).toBe(body);
});

test("a string input opens the conversation that a list continues", async () => {
  const { pleat } = await rig({ window: 4000 });
  const first = await respond(pleat, { input: "Hello." });
  expect((await respond(pleat, [user("Hello."), ...first.output, user("Go on.")])).id).toBe(first.id);
});

test("a string input past the window is clipped", async () => {
  const { upstream, pleat } = await rig({ window: 4000 });
  const answer = await respond(pleat, { input: `HEAD ${filler(9000)} END` });
  expect([answer.said, answer.headers["x-pleat-degraded"]]).toEqual(["OK.", "clipped"]);
  expect(itemText(upstream.turns().at(-1).body.input[0])).toMatch(/^HEAD [\s\S]+clipped[\s\S]+ END$/);
});

test.each([{ previous_response_id: "resp_1" }, { conversation: "conv_1" }, { conversation: { id: "conv_1" } }])(
  "a request whose history lives at the provider is relayed (%j)",
  async (link) => {
    const { upstream, pleat } = await rig({ window: 4000 });
    const body = JSON.stringify({ model: "m", input: [callOutput("elsewhere", "42"), ...long()], ...link });
    const answer = await respond(pleat, body);
    expect([answer.action, answer.json.error.code]).toEqual(["none", "context_length_exceeded"]);
    expect(upstream.requests.filter(({ body }) => body).map(({ raw }) => raw.toString())).toEqual([body]);
  },
);

test("the view keeps the other fields, the leading system messages and the tail as they were sent", async () => {
  const { upstream, pleat } = await rig({ window: 4000 });
  const parts = exchanges(40).map(({ role, content: text }) => ({
    type: "message",
    role,
    content: [{ type: role === "user" ? "input_text" : "output_text", text }],
  }));
  const input = [{ role: "developer", content: "Be brief." }, ...parts, user("And now?")];
  const fields = { model: "m", instructions: "You help.", reasoning: { effort: "low" }, truncation: "disabled" };
  const body = JSON.stringify({ ...fields, input }).replace(/}$/, ',"seed":12345678901234567890}');
  expect((await respond(pleat, body)).action).toBe("compacted");

  const [first, second, ...rest] = upstream.turns()[0].body.input;
  expect(upstream.turns()[0].body).toMatchObject(fields);
  expect(upstream.seen()).toContain('"seed":12345678901234567890');
  expect(first).toEqual(input[0]);
  expect(itemText(second)).toMatch(/^<conversation-record>[\s\S]*Summary number/);
  expect(rest).toEqual(input.slice(-rest.length));
});

test("instructions and tools count against the window", async () => {
  const { upstream, pleat } = await rig({ window: 4000 });
  const tools = [{ type: "function", name: "run", description: filler(700, 1), parameters: {} }];
  const input = [...exchanges(13), user("And now?")];
  expect((await respond(pleat, { input, tools, instructions: filler(700, 2) })).action).toBe("compacted");
  expect(upstream.turns()).toHaveLength(1);
});

test("a checkpoint made on one route serves the same history on the other, also after a restart", async () => {
  const { upstream, pleat } = await rig({ window: 4000 });
  await pleat.chat([system("Be brief."), ...long()]);
  await pleat.close();
  const calls = upstream.summaries().length;
  const again = await startPleat({ upstream, window: 4000, dataDir: pleat.dataDir });
  expect((await respond(again, { instructions: "Be brief.", input: long() })).action).toBe("reused");
  expect(upstream.summaries()).toHaveLength(calls);
});

test.each([false, true])("a tool loop is cut only between whole steps (streamed: %s)", async (stream) => {
  const reply = ({ ordinal }) => ({
    reasoning_content: filler(30, ordinal),
    content: ordinal % 3 === 0 ? "Looking further." : undefined,
    tool_calls: ["a", "b"].map((name) => toolCall(`call_${name}${ordinal}`, "run", { ordinal })),
  });
  const { upstream, pleat } = await rig({ window: 4000, script: { reply } });
  const chat = thread(pleat, { stream, store: false, include: ["reasoning.encrypted_content"] });
  let answer = await chat.say("Find why the build fails.");
  for (let step = 0; step < 50; step++) {
    const calls = answer.output.filter(({ call_id }) => call_id);
    answer = await chat.send(calls.map(({ call_id }) => callOutput(call_id, filler(50 + ((step * 37) % 200), step))));
  }

  expect(upstream.faults()).toEqual([]);
  expect(Number(answer.headers["x-pleat-compactions"])).toBeGreaterThan(4);
  const [checkpoint, ...tail] = upstream.turns().at(-1).body.input;
  expect(itemText(checkpoint)).toContain("Find why the build fails.");
  expect(tail[0].type).toBe("reasoning");
  expect(tail).toEqual(chat.input.slice(0, -answer.output.length).slice(-tail.length));
});

test("a clipped call keeps its id, its reasoning and valid arguments", async () => {
  const call = toolCall("c", "write", { path: "big.txt", text: filler(9000) });
  const { upstream, pleat } = await rig({ window: 4000 });
  upstream.script.reply = () => ({ reasoning_content: "Hm.", tool_calls: [call] });
  const chat = thread(pleat);
  const { output } = await chat.say("Write it.");
  const answer = await chat.send([callOutput("c", [{ type: "input_text", text: filler(9000, 1) }])]);

  expect([answer.status, answer.headers["x-pleat-degraded"]]).toEqual([200, "clipped"]);
  const [, reasoning, clipped] = upstream.turns().at(-1).body.input;
  expect([reasoning, clipped.id, JSON.parse(clipped.arguments).path]).toEqual([output[0], output[1].id, "big.txt"]);
});

test("items of unknown types stay whole and paired in the tail, and the summariser reads folded ones", async () => {
  const { upstream, pleat } = await rig({ window: 4000 });
  const step = (n) => [
    { type: "web_search_call", id: `ws_${n}`, status: "completed", action: { type: "search", query: "logs" } },
    { type: "shell_call", call_id: `c${n}`, action: { commands: [`cat part${n}.log`] } },
    { type: "shell_call_output", call_id: `c${n}`, output: [{ stdout: `Part ${n} says ${filler(150, n)}` }] },
  ];
  const input = [user("Read the logs."), ...Array.from({ length: 30 }, (_, n) => step(n)).flat()];
  expect((await respond(pleat, input)).action).toBe("compacted");

  const [, ...tail] = upstream.turns()[0].body.input;
  expect(tail).toEqual(input.slice(-tail.length));
  expect(tail.length % 3).toBe(0);
  expect(upstream.summaries()[0].raw.toString()).toMatch(/cat part0\.log.*Part 0 says/);
});

test("images and screenshots do not count as their base64", async () => {
  const { pleat } = await rig({ window: 4000, script: { window: Number.POSITIVE_INFINITY } });
  const image_url = `data:image/png;base64,${"QUJD".repeat(20_000)}`;
  const answer = await respond(pleat, [
    user([{ type: "input_image", image_url }]),
    { type: "computer_call", call_id: "c", action: { type: "screenshot" } },
    { type: "computer_call_output", call_id: "c", output: { type: "computer_screenshot", image_url } },
  ]);
  expect(answer.action).toBe("none");
});

test("what a hosted tool reads does not shrink the budget", async () => {
  const reply = () => ({ content: "Found.", output: [{ type: "web_search_call", id: "ws_1", status: "completed" }] });
  const { upstream, pleat } = await rig({ window: 8000, script: { reply, ratio: 6 } });
  await respond(pleat, { input: filler(1000), tools: [{ type: "web_search" }] });
  upstream.script.ratio = 1;
  expect((await respond(pleat, [...exchanges(15), user("And now?")])).action).toBe("none");
});

test("the ledger keeps an identifier and a file from folded calls, and recall quotes a folded message", async () => {
  const { upstream, pleat } = await rig({ window: 8000 });
  const opening = [
    user("Look into ticket OPS-48213."),
    functionCall("c", "write_file", { path: "src/billing/retry.ts" }),
    callOutput("c", "Written."),
    assistant("Done."),
  ];
  const aside = [user("And the zoo?"), assistant("The pangolin there sleeps under a purple blanket.")];
  await respond(pleat, [...opening, ...aside, ...exchanges(60), user("Where does the pangolin sleep?")]);
  const { input } = upstream.turns()[0].body;
  expect(itemText(input[0])).toContain("OPS-48213");
  expect(itemText(input[0])).toContain("src/billing/retry.ts");
  expect(itemText(input.at(-1))).toMatch(/purple blanket[\s\S]*Where does the pangolin sleep\?$/);
});

test("summaries go to Responses where the upstream has no Chat Completions, and are not stored there", async () => {
  const intercept = ({ path }, response) => path.endsWith("/chat/completions") && sendJson(response, 404, {});
  const { upstream, pleat } = await rig({ window: 4000, script: { intercept } });
  expect((await respond(pleat, long())).action).toBe("compacted");
  const answered = upstream.summaries().filter(({ answered }) => answered);
  expect(new Set(answered.map(({ path, body }) => `${path} ${body.store}`))).toEqual(new Set(["/v1/responses false"]));
});

const unexplained = () => {
  const message = "Your input exceeds the context window of this model. Please adjust your input and try again.";
  return [400, { error: { message, type: "invalid_request_error", code: "context_length_exceeded" } }];
};

test.each([
  [false, {}],
  [true, {}],
  [false, { overflow: unexplained }],
  [true, { overflow: unexplained }],
])("an overflow is recovered unseen (streamed: %s, case %#)", async (stream, script) => {
  const { upstream, pleat } = await rig({ window: 6000, known: false, script });
  const answer = await respond(pleat, { input: long(), stream });
  expect([answer.status, answer.action, answer.said]).toEqual([200, "recovered", "OK."]);
  expect(upstream.turns()[0].overflowed).toBe(true);
  expect(answer.text).not.toMatch(/context_length|response\.failed/);
  expect(new Set(answer.text.match(/resp_\w+/g)).size).toBe(1);
});

const { error } = unexplained()[1];
test.each([
  ["a flat error event", [{ ...error, type: "error" }]],
  ["a nested error event", [{ type: "error", error }]],
  ["response.failed alone", [{ type: "response.failed", response: { status: "failed", output: [], error } }]],
  ["an error after a gateway's own event", [{ type: "gateway.rate_limits" }, { type: "error", error }]],
])("an overflow told as %s is recovered", async (_name, events) => {
  const intercept = ({ purpose, ordinal, body }, response) =>
    body && !purpose && ordinal === 1 && sendFrames(response, [created, ...events.map(frame)]);
  const { pleat } = await rig({ script: { intercept } });
  const answer = await respond(pleat, { input: long(), stream: true });
  expect([answer.action, answer.said]).toEqual(["recovered", "OK."]);
});

test("another failure is relayed as it came, whatever the instructions that it echoes say", async () => {
  const instructions = "Explain: the prompt is too long and exceeds the maximum context length of 4096 tokens.";
  const failed = { status: "failed", instructions, output: [], error: { code: "server_error", message: "Oops." } };
  const frames = [created, frame({ type: "response.failed", response: failed })];
  const { upstream, pleat } = await rig({
    script: { intercept: (_request, response) => sendFrames(response, frames) },
  });
  expect((await respond(pleat, { input: long(), instructions, stream: true })).text).toBe(frames.join(""));
  expect(upstream.turns()).toHaveLength(1);
});

test("instructions that alone overflow get a 400 that says so, also for a stream", async () => {
  const { upstream, pleat } = await rig({ window: 4000 });
  const answer = await respond(pleat, { instructions: filler(5000), input: "Hi.", stream: true });
  expect([answer.status, answer.json.error.code]).toEqual([400, "context_length_exceeded"]);
  expect(answer.json.error.message).toContain("Shorten the system prompt");
  expect(upstream.summaries()).toEqual([]);
});

test("a max_output_tokens that does not fit beside the prompt is lowered", async () => {
  const { upstream, pleat } = await rig({ window: 4000 });
  expect((await respond(pleat, { input: filler(500), max_output_tokens: 3900, stream: true })).said).toBe("OK.");
  expect(upstream.turns().at(-1).body.max_output_tokens).toBeLessThan(3500);
});

test("a stream reaches the client as it comes, and breaks visibly where it ends early", async () => {
  const heard = gate();
  const intercept = ({ body }, response) => {
    if (!body) return false;
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.write(created + frame({ type: "response.output_text.delta", delta: "Half" }));
    heard.opened.then(() => response.end());
    return true;
  };
  const { pleat } = await rig({ script: { intercept } });
  const body = JSON.stringify({ model: "m", input: "Hi.", stream: true });
  const reader = (await fetch(`${pleat.url}/responses`, { method: "POST", body })).body.getReader();
  expect(Buffer.from((await reader.read()).value).toString()).toContain("Half");
  heard.open();
  await expect(reader.read()).rejects.toThrow();
});
