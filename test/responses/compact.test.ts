// A client asks the provider to compact a history that has outgrown the window behind Pleat.
import { describe, expect, test } from "vitest";
import { assistant, exchanges, filler, user } from "../support/histories.js";
import { configWith, rig } from "../support/pleat.js";
import { itemText, responsesProtocol } from "../support/responses-protocol.js";
import { sendJson } from "../support/upstream.js";
import { callOutput, functionCall, respond, thread } from "./client.js";

const WINDOW = 8000;
const ITEM = { type: "compaction", id: "cmp_1", encrypted_content: "QUJD".repeat(100) };
const TRIGGER = { type: "compaction_trigger" };
const NAMED = { "x-conversation-id": "c" };
const hinting = (compaction = {}) => ({
  agents: { defaults: { compaction, models: { m: { params: { responsesServerCompaction: true } } } } },
});
const retained = (item) => ({ type: "message", role: "user", content: [{ type: "input_text", text: itemText(item) }] });

/** OpenAI's route: it takes few members, and gives back the user's messages and one item. */
function compactRoute(request, response, window: number) {
  const refuse = (message, code) => sendJson(response, 400, { error: { message, code } });
  const { model: _model, input, instructions: _instructions, ...others } = request.body;
  request.fault = Object.keys(others)[0] ?? responsesProtocol.fault(request.body, {}, request);
  if (request.fault) return refuse(request.fault);
  const tokens = responsesProtocol.tokens(request.body, request);
  if (tokens > window) return refuse("Your input exceeds the context window of this model.", "context_length_exceeded");
  const output = [...input.filter(({ role }) => role === "user").map(retained), ITEM];
  request.output = output;
  return sendJson(response, 200, { object: "response.compaction", output, usage: { input_tokens: tokens } });
}

async function provider({ compactWindow = WINDOW, ...options } = {}) {
  const script = {
    takesHints: true,
    intercept: (request, response) =>
      request.path.endsWith("/compact") && compactRoute(request, response, compactWindow),
    reply: ({ body }) => (body.input.at(-1).type === TRIGGER.type ? { output: [ITEM] } : "OK."),
  };
  const { upstream, pleat } = await rig({ window: WINDOW, script, ...options });
  const compact = (input, headers = {}, path = "/v1/responses/compact") =>
    pleat.request("POST", path, typeof input === "string" ? input : { model: "m", input }, headers);
  return { upstream, pleat, compact };
}

/** A chat that has been folded, with no summary under way. */
async function foldedChat(pleat, headers = {}) {
  const chat = thread(pleat, { input: exchanges(60), headers });
  expect((await chat.say("And now?")).action).toBe("compacted");
  await pleat.idle();
  return chat;
}

describe("POST /v1/responses/compact", () => {
  test.each([3, 27])("a history of %i exchanges goes byte for byte, and starts no summary", async (count) => {
    const { upstream, pleat, compact } = await provider({ config: hinting() });
    const body = `{ "model":"m",\n"input":${JSON.stringify(exchanges(count))} }`;
    expect(await compact(body)).toMatchObject({ status: 200, action: "none" });
    await pleat.idle();
    expect([upstream.seen(), upstream.summaries()]).toEqual([body, []]);
  });

  test.each([
    ["a reply", []],
    ["a question", [user("And now?")]],
    ["a tool's result", [user("Run it."), functionCall("a"), callOutput("a", "Done.")]],
    ["a command", [user("/status")]],
  ])("a long history that ends in %s is folded, with no hint and no notice", async (_name, ending) => {
    const { upstream, compact } = await provider({ config: hinting({ notifyUser: true }) });
    const answer = await compact([...exchanges(60), ...ending]);
    expect([answer.status, answer.action, upstream.faults()]).toEqual([200, "compacted", []]);
    expect(upstream.turns().map(({ url }) => url)).toEqual(["/v1/responses/compact"]);
    expect(upstream.seen()).toContain("Summary number");
    expect(answer.json.output).toEqual(upstream.turns()[0].output);
  });

  test.each([{}, NAMED])(
    "it extends the last turn's view, and changes nothing in the conversation",
    async (headers) => {
      const { upstream, pleat, compact } = await provider();
      const chat = await foldedChat(pleat, headers);
      const [{ id }] = (await pleat.get("/pleat/conversations")).json.data;
      const stored = async () =>
        Promise.all(
          ["", `/${id}`, `/${id}/transcript`].map(
            async (path) => (await pleat.get(`/pleat/conversations${path}`)).text,
          ),
        );
      const [before, summaries, view] = [await stored(), upstream.summaries().length, upstream.turns()[0].body.input];

      expect(await compact(chat.input, headers)).toMatchObject({ status: 200, action: "reused", id });
      await pleat.idle();
      expect(upstream.turns()[1].body.input).toEqual([...view, chat.input.at(-1)]);
      expect([await stored(), upstream.summaries().length]).toEqual([before, summaries]);
      expect(await chat.say("Never mind.")).toMatchObject({ action: "reused", id });
    },
  );

  test("a checkpoint of the whole history, as /compact makes, is used too", async () => {
    const { upstream, pleat, compact } = await provider();
    const chat = thread(pleat, { input: exchanges(60) });
    await chat.say("/compact");
    const summaries = upstream.summaries().length;
    expect(await compact(chat.input)).toMatchObject({ status: 200, action: "reused" });
    expect(upstream.summaries()).toHaveLength(summaries);
  });

  test.each([{}, NAMED])("the chat goes on from its output, and is folded again in time", async (headers) => {
    const { upstream, pleat, compact } = await provider();
    const { output } = (await compact((await foldedChat(pleat, headers)).input, headers)).json;
    const chat = thread(pleat, { input: [...output], headers });
    expect((await chat.say("Next?")).action).toBe("none");
    expect(upstream.turns().at(-1).body.input).toEqual([...output, user("Next?")]);
    const answers = [];
    for (let turn = 0; turn < 12; turn++) answers.push(await chat.say(filler(700, turn)));
    expect(answers.filter(({ said }) => said !== "OK.")).toEqual([]);
    expect(answers.map(({ action }) => action)).toContain("compacted");
    expect(upstream.turns().at(-1).body.input).toContainEqual(ITEM);
  });

  test("a refusal for size is retried with less, and does not narrow the window of turns", async () => {
    const { upstream, pleat, compact } = await provider({ compactWindow: 4000 });
    expect(await compact(exchanges(22))).toMatchObject({ status: 200, action: "recovered" });
    expect(upstream.turns().length).toBeGreaterThan(1);
    expect((await respond(pleat, [user("Hi.")])).headers["x-pleat-window"]).toBe(`${WINDOW}`);
  });

  test("Azure's address is folded too", async () => {
    const { upstream, compact } = await provider();
    const path = "/openai/v1/responses/compact?api-version=preview";
    expect((await compact(exchanges(60), {}, path)).action).toBe("compacted");
    expect(upstream.turns()[0].url).toMatch(/\/responses\/compact\?api-version=preview$/);
  });

  test.each([
    ["compaction is off", { input: exchanges(60) }, { "x-pleat-compaction": "off" }, {}],
    ["Pleat only observes", { input: exchanges(60) }, {}, { observeOnly: true }],
    ["the history is the provider's", { input: exchanges(60), previous_response_id: "resp_1" }, {}, {}],
    ["it holds only a command", { input: [user("/new")] }, {}, {}],
    ["the client's turns use stored history", { input: exchanges(2) }, { "x-pleat-history": "stored" }, {}],
  ])("it is relayed as it came where %s", async (_name, fields, headers, settings) => {
    const { upstream, compact } = await provider({ config: configWith({}, settings) });
    const body = JSON.stringify({ model: "m", ...fields });
    await compact(body, headers);
    expect(upstream.turns().map(({ path, raw }) => [path, `${raw}`])).toEqual([["/v1/responses/compact", body]]);
  });
});

describe("a turn that ends in a compaction_trigger", () => {
  const longLoop = Array.from({ length: 40 }, (_, n) => [functionCall(`c${n}`), callOutput(`c${n}`, filler(300, n))]);

  test.each([
    ["a reply", exchanges(60)],
    ["a question", [...exchanges(60), user("And now?")]],
    ["a long tool loop", [user("Run them all."), ...longLoop.flat()]],
    ["a reply that is too long by itself", [...exchanges(10), user("Go on."), assistant(filler(12_000))]],
  ])("after %s is folded, keeps the trigger last, and gets one item back", async (_name, history) => {
    const { upstream, pleat } = await provider({ config: hinting({ notifyUser: true }) });
    const answer = await respond(pleat, { input: [...history, TRIGGER], stream: true });
    expect([answer.output, upstream.faults()]).toEqual([[ITEM], []]);
    expect(upstream.turns().at(-1).body).not.toHaveProperty("context_management");
    expect(upstream.turns().at(-1).body.input.at(-1)).toEqual(TRIGGER);
  });

  test("starts no summary for later turns", async () => {
    const { upstream, pleat } = await provider();
    expect((await respond(pleat, [...exchanges(27), TRIGGER])).action).toBe("none");
    await pleat.idle();
    expect(upstream.summaries()).toEqual([]);
    await respond(pleat, [...exchanges(27), user("And now?")]);
    await pleat.idle();
    expect(upstream.summaries()).not.toEqual([]);
  });

  test("reuses the checkpoint, and the chat goes on from the user's messages and the item, however many", async () => {
    const { upstream, pleat } = await provider();
    const { input } = await foldedChat(pleat, NAMED);
    const summaries = upstream.summaries().length;
    expect(await respond(pleat, [...input, TRIGGER], NAMED)).toMatchObject({ action: "reused", output: [ITEM] });
    expect(upstream.summaries()).toHaveLength(summaries);

    const kept = [...input.filter(({ role }) => role === "user"), ITEM];
    for (const next of [kept, [...kept, user("Next?")]]) {
      expect((await respond(pleat, next, NAMED)).said).toBe("OK.");
      expect(upstream.turns().at(-1).body.input).toContainEqual(ITEM);
    }
  });

  test("leaves no trigger in a stored history", async () => {
    const { upstream, pleat } = await provider();
    const stored = { ...NAMED, "x-pleat-history": "stored" };
    for (const item of [user("Hi."), TRIGGER, user("Next?")]) await respond(pleat, [item], stored);
    expect(upstream.turns().at(-1).body.input.slice(2)).toEqual([ITEM, user("Next?")]);
  });
});
