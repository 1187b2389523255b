import { writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { join, split } from "../../src/dialects/messages/blocks.js";
import { bodyIn, conversationIn, DIALECTS, sendIn } from "../support/dialects.js";
import { assistant, exchanges, filler, system, toolCall, toolRound, user } from "../support/histories.js";
import { marksOf } from "../support/messages-cache.js";
import { compactionBlock } from "../support/messages-rules.js";
import { configWith, rig, tempFolder } from "../support/pleat.js";
import { sendJson } from "../support/upstream.js";

const MARK = { cache_control: { type: "ephemeral" } };
const text = (words: string, more = {}) => ({ type: "text", text: words, ...more });
const post = (pleat, messages, fields = {}, headers = {}) =>
  sendIn("messages", pleat, { model: "m", max_tokens: 256, messages, ...fields }, headers);
const viewOf = (upstream) => upstream.turns().at(-1).body.messages;
const loop = (count: number, tokens = 300) =>
  DIALECTS.messages.items(
    Array.from({ length: count }, (_, n) => toolRound(`c${n}`, "run", { n }, filler(tokens, n))).flat(),
  );

test("a sign-in token and the anthropic headers reach the upstream, on a turn and on its summary", async () => {
  const { upstream, pleat } = await rig({ window: 3000 });
  const headers = {
    authorization: "Bearer sk-ant-oat01-x",
    "anthropic-beta": "oauth-2025-04-20",
    "anthropic-other": "1",
  };
  await post(pleat, [...exchanges(20), user("Well?")], {}, { ...headers, "x-api-key": undefined });
  for (const request of [upstream.turns()[0], upstream.summaries()[0]]) {
    expect(request.headers).toMatchObject(headers);
    expect(request.headers).not.toHaveProperty("x-api-key");
  }
});

test.each([false, true])("the prompt's size is the sum of the three input figures (streamed: %s)", async (stream) => {
  const { upstream, pleat } = await rig({ window: 30_000, script: { ratio: 1.4 } });
  const history = [...exchanges(10), user([text("Well?", MARK)])];
  await post(pleat, history, { stream });
  const { headers } = await post(pleat, history, { stream });
  expect(upstream.turns()[1].cache.read).toBeGreaterThan(2000);
  expect(headers["x-pleat-tokens-sent"] / upstream.turns()[1].tokens).toBeCloseTo(1, 1);
});

test("an overflow that cannot be cured opens with Anthropic's words and figures", async () => {
  const { pleat } = await rig({ window: 3000 });
  const { status, json } = await post(pleat, [user("Hi.")], { system: filler(5000) });
  expect([status, json.type, json.error.type]).toEqual([400, "error", "invalid_request_error"]);
  expect(json.error.message).toMatch(/^prompt is too long: \d{4} tokens > 3000 maximum\. .*Shorten the system prompt/);
});

test("a request for no tokens, which only warms the cache, is no overflow", async () => {
  const reply = () => ({ blocks: [], content: "", finish_reason: "length" });
  const { upstream, pleat } = await rig({ window: 30_000, known: false, script: { reply } });
  await post(pleat, [...exchanges(30), user("Well?")], { max_tokens: 0 });
  expect(upstream.turns()).toHaveLength(1);
});

describe("count_tokens", () => {
  const count = (pleat, messages, headers = {}) =>
    pleat.request(
      "POST",
      "/v1/messages/count_tokens",
      { model: "m", messages },
      { ...DIALECTS.messages.headers("sk-test"), ...headers },
    );

  test("starts no summary and stores nothing, and counts the view once there is one", async () => {
    const { upstream, pleat } = await rig({ window: 3000 });
    const history = [...exchanges(30), user("Well?")];
    expect((await count(pleat, history)).json.input_tokens).toBeGreaterThan(6000);
    await pleat.idle();
    expect([upstream.summaries(), (await pleat.get("/pleat/conversations")).json.data]).toEqual([[], []]);

    await post(pleat, history);
    expect((await count(pleat, history)).json).toEqual({ input_tokens: upstream.turns()[0].tokens });
  });

  test("counts a stored history with the new message", async () => {
    const { upstream, pleat } = await rig({ window: 30_000 });
    const stored = { "x-conversation-id": "one", "x-pleat-history": "stored" };
    await post(pleat, [user(filler(500))], {}, stored);
    const { json } = await count(pleat, [user("Well?")], stored);
    await post(pleat, [user("Well?")], {}, stored);
    expect(json.input_tokens).toBe(upstream.turns()[1].tokens);
  });

  test("goes as it came where Pleat only observes", async () => {
    const { pleat } = await rig({
      window: 30_000,
      flags: { contextWindow: "3000" },
      config: configWith({}, { observeOnly: true }),
    });
    const history = [...exchanges(30), user("Well?")];
    await post(pleat, history);
    expect((await count(pleat, history)).json.input_tokens).toBeGreaterThan(6000);
  });
});

test("a subagent is a conversation of its own", async () => {
  const { pleat } = await rig({ window: 3000 });
  const session = { "x-claude-code-session-id": "s" };
  const ids = [];
  for (const agent of [undefined, "a1", "a2", "a1"])
    ids.push((await post(pleat, [user(`Task of ${agent}.`)], {}, { ...session, "x-claude-code-agent-id": agent })).id);
  expect(ids).toEqual(["s", "s:a1", "s:a2", "s:a1"]);
});

test("a title that is asked for before the first turn does not become the conversation", async () => {
  const { pleat } = await rig({ window: 3000 });
  const session = { "x-claude-code-session-id": "s" };
  await post(pleat, [user("Name this chat.")], {}, session);
  await post(pleat, [user("Fix the cent.")], { tools: [{ name: "run", input_schema: {} }] }, session);
  const { text: exported } = await pleat.get("/pleat/conversations/s/transcript");
  const lines = exported
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(lines.find(({ id }) => id === lines.at(-1).parentId).message.content).toEqual([text("Fix the cent.")]);
});

test("a library that goes on with a thread is asked for the history, and any other client is relayed", async () => {
  const { upstream, pleat } = await rig({ window: 3000 });
  const go = (headers) =>
    post(pleat, [user("More.")], { thread: { type: "continue", previous_message_id: "m" } }, headers);
  const helper = { "x-stainless-helper": "BetaToolRunner, message-thread" };
  expect((await go(helper)).json.error.details).toEqual({ error_code: "thread_not_found" });
  expect(upstream.turns()).toEqual([]);
  expect((await go({})).headers["x-pleat-unread"]).toBe("provider-history");
  expect((await go({ ...helper, "x-pleat-compaction": "off" })).status).toBe(200);
});

test("between folds a marked view is read from the cache whole, past the end of a split turn and many questions", async () => {
  const { upstream, pleat } = await rig({ window: 8000, config: configWith({}, { compactAhead: false }) });
  const animals = ["quokka", "pangolin", "axolotl", "narwhal", "okapi", "tapir", "dugong", "kakapo", "numbat", "fossa"];
  const facts = animals.flatMap((name, n) => [user("Go on."), assistant(`The ${name} sleeps here. ${filler(50, n)}`)]);
  const chat = conversationIn("messages", pleat, { history: [...facts, user("Run it all.")], ...MARK });
  chat.items.push(...loop(30));
  await chat.send([]);
  expect(upstream.seen()).toMatch(/<turn-request>\\nRun it all/);
  for (const name of animals) expect((await chat.say(`Tell me about the ${name}.`)).action).toBe("reused");
  const turns = upstream.turns();
  expect(turns.slice(1).map(({ cache }) => cache.read)).toEqual(
    turns.slice(0, -1).map(({ cache }) => cache.read + cache.written),
  );
  expect(upstream.seen().match(/<recalled>/g).length).toBeGreaterThan(3);
  expect(upstream.seen().match(/<recalled>/g).length).toBeLessThan(animals.length);
});

test("stored history does not pile up the cache marks of its requests", async () => {
  const { upstream, pleat } = await rig({ window: 8000 });
  const stored = { "x-conversation-id": "one", "x-pleat-history": "stored" };
  for (let n = 0; n < 6; n++) await post(pleat, [user([text(`Question ${n}.`, MARK)])], {}, stored);
  expect([viewOf(upstream).length, marksOf(upstream.turns().at(-1).body).length]).toEqual([11, 1]);
});

test("the messages of one item do not each repeat its other members", () => {
  const results = Array.from({ length: 50 }, (_, n) => ({ type: "tool_result", tool_use_id: `c${n}` }));
  const item = Buffer.from(JSON.stringify({ ...user(results), extra: "x".repeat(10_000) }));
  const pieces = split(item);
  expect(Buffer.concat(pieces).length).toBeLessThan(item.length * 1.2);
  expect(join(pieces)).toEqual([item]);
});

describe("a context engine", () => {
  function withEngine(assemble: string) {
    const path = `${tempFolder()}/engine.mjs`;
    const engine = `{ info: {}, compact() {}, assemble: ({ messages }) => ({ messages: ${assemble} }) }`;
    writeFileSync(path, `export default (api) => api.registerContextEngine("e", () => (${engine}));`);
    return rig({ window: 4000, config: { plugins: { load: { paths: [path] }, slots: { contextEngine: "e" } } } });
  }
  const history = () => {
    const steps = loop(30);
    Object.assign(steps.at(-1).content[0], MARK);
    return [user("Go."), { ...system("Be careful."), output_config: { effort: "low" } }, ...steps];
  };

  test.each([
    ["trims results", 'messages.map((one) => (one.role === "toolResult" ? { ...one, content: "Trimmed." } : one))'],
    ["keeps only the end", "messages.slice(-4)"],
    [
      "puts a note after a reply",
      '[...messages.slice(0, 2), { role: "assistant", content: "Hm." }, { role: "system", content: "Note." }, ...messages.slice(2)]',
    ],
  ])("that %s leaves a valid request with its cache mark", async (_, assemble) => {
    const { upstream, pleat } = await withEngine(assemble);
    expect((await post(pleat, history())).headers["x-pleat-degraded"]).toBeUndefined();
    expect([upstream.faults(), marksOf(upstream.turns()[0].body).length]).toEqual([[], 1]);
  });

  test("is not asked to count", async () => {
    const { upstream, pleat } = await withEngine("messages.slice(-1)");
    const messages = [...exchanges(2), user("Well?")];
    await pleat.request("POST", "/v1/messages/count_tokens", { model: "m", messages }, DIALECTS.messages.headers("k"));
    expect(upstream.requests.at(-1).body.messages).toEqual(messages);
  });
});

describe("a fold", () => {
  test("takes out the citations of what other messages held, and leaves those of a reply's own search", async () => {
    const { upstream, pleat } = await rig({ window: 4000 });
    const citing = (url) =>
      text("It is so.", { citations: [{ type: "web_search_result_location", url, encrypted_index: "QQ" }] });
    const searched = [
      { type: "server_tool_use", id: "s", name: "web_search", input: {} },
      { type: "web_search_tool_result", tool_use_id: "s", content: [{ url: "https://new.test" }] },
      citing("https://new.test"),
    ];
    await post(pleat, [
      ...exchanges(30),
      user("Search."),
      assistant([...searched, citing("https://old.test")]),
      user("Well?"),
    ]);
    expect(viewOf(upstream).at(-2).content).toEqual([...searched, text("It is so.")]);
  });

  test("puts quotes and the checkpoint after the results that share their message", async () => {
    const { upstream, pleat } = await rig({ window: 4000 });
    const opening = [user("Hello."), assistant("The quokka sleeps under the veranda.")];
    const history = [
      ...opening,
      ...exchanges(30),
      user("Go."),
      ...toolRound("a", "run", {}, "Done."),
      user("Where does the quokka sleep?"),
    ];
    await sendIn("messages", pleat, bodyIn("messages", history));
    expect(viewOf(upstream).at(-1).content).toMatchObject([
      { type: "tool_result" },
      { text: expect.stringContaining("veranda") },
      {},
    ]);
  });

  test("keeps system messages and the effort that they set, after a user's message", async () => {
    const { upstream, pleat } = await rig({ window: 4000 });
    const environment = {
      ...system([text("# Environment: staging", { cache_control: { type: "ephemeral", ttl: "1h" } })]),
      output_config: { effort: "low" },
    };
    const adding = system([{ type: "tool_addition", tool: { type: "tool_reference", name: "deploy" } }]);
    const [first, ...rest] = loop(30);
    const history = [user("Go."), environment, first, rest.shift(), adding, ...rest];
    expect((await post(pleat, history, MARK)).action).toBe("compacted");
    const [opening, ...others] = viewOf(upstream);
    expect(others.slice(0, 3)).toMatchObject([
      { ...environment, content: [text("# Environment: staging")] },
      adding,
      { role: "assistant" },
    ]);
    expect(marksOf({ messages: [opening] })).toEqual([environment.content[0].cache_control]);
    expect(marksOf({ messages: others })).toEqual([]);

    await post(pleat, [...history, assistant("Done."), user("Again."), ...loop(60).slice(60)]);
    expect(JSON.stringify(upstream.summaries().map(({ body }) => body))).not.toContain("staging");
  });

  test("gives one prompt whether the message that the checkpoint joins comes as a string or as blocks", async () => {
    const { upstream, pleat } = await rig({ window: 4000 });
    const history = [...exchanges(30), user("Well?")];
    await post(pleat, history);
    await post(
      pleat,
      history.map(({ role, content }) => ({ role, content: role === "user" ? [text(content)] : content })),
    );
    const [one, other] = upstream.turns().map(({ body }) => body.messages[0]);
    expect(one.content[0].text).toContain("<conversation-record>");
    expect(other).toEqual(one);
  });

  test("never parts a server tool's call from its result, and keeps both as they came", async () => {
    const { upstream, pleat } = await rig({ window: 4000 });
    const rounds = Array.from({ length: 12 }, (_, n) => [
      user(`Search ${n}. ${filler(100, n)}`),
      assistant([
        text(filler(200, n)),
        { type: "server_tool_use", id: `s${n}`, name: "web_search", input: { query: "q" } },
      ]),
      assistant([
        { type: "web_search_tool_result", tool_use_id: `s${n}`, content: [{ encrypted_content: "QUJD" }] },
        text(filler(40 * n, n)),
      ]),
    ]);
    const tails = new Set();
    for (let size = 100; size < 1200; size += 100) {
      const history = [user(`Chat ${size}.`), assistant("Yes."), ...rounds.flat(), user(filler(size))];
      expect((await post(pleat, history)).action).toBe("compacted");
      const kept = viewOf(upstream).slice(1);
      expect(kept).toEqual(history.slice(history.length - kept.length));
      tails.add(kept.length);
    }
    expect(tails.size).toBeGreaterThan(1);
    expect(upstream.faults()).toEqual([]);
  });

  test("clips a reply around its server tool's blocks", async () => {
    const { upstream, pleat } = await rig({ window: 4000 });
    const searched = [
      { type: "server_tool_use", id: "s", name: "web_search", input: { query: "q" } },
      { type: "web_search_tool_result", tool_use_id: "s", content: [{ encrypted_content: "QUJD".repeat(50) }] },
    ];
    const writing = { type: "tool_use", id: "w", name: "write", input: { text: filler(10_000) } };
    const written = user([{ type: "tool_result", tool_use_id: "w", content: "Done." }]);
    expect((await post(pleat, [user("Go."), assistant([...searched, writing]), written])).status).toBe(200);
    expect(viewOf(upstream).at(-2).content.slice(0, 2)).toEqual(searched);
  });

  test("leaves out what the provider's own compaction replaces, and keeps its block in front", async () => {
    const { upstream, pleat } = await rig({ window: 4000 });
    const [block, beta] = [compactionBlock("What came before."), { "anthropic-beta": "compact-2026-01-12" }];
    const compacted = [user(filler(9000)), assistant([block, text("Read.")])];
    expect((await post(pleat, [...compacted, user("Well?")], {}, beta)).action).toBe("none");
    expect((await post(pleat, [...compacted, ...exchanges(30), user("Well?")], {}, beta)).action).toBe("compacted");
    expect(viewOf(upstream)[0]).toEqual(assistant([block]));
  });

  test("tells the late result of a folded call as text, after the results of the step at hand", async () => {
    const intercept = ({ purpose }, response) =>
      !purpose && sendJson(response, 200, { type: "message", content: [text("OK.")] });
    const { upstream, pleat } = await rig({ window: 4000, script: { intercept } });
    const result = (content, status) => ({ type: "tool_result", tool_use_id: "slow", content, status });
    const started = [
      assistant([{ type: "tool_use", id: "slow", name: "build", input: {} }]),
      user([result("Started.", "running")]),
    ];
    const steps = loop(30);
    steps.at(-1).content.unshift(result("Built in 412 s.", "completed"));
    expect((await post(pleat, [user("Go."), ...started, ...steps])).action).toBe("compacted");
    expect(viewOf(upstream).at(-1).content).toMatchObject([
      { tool_use_id: "c29" },
      { text: expect.stringMatching(/slow of build has ended[\s\S]*412 s/) },
    ]);
    expect(upstream.seen()).not.toContain('"tool_use_id":"slow"');
  });
});

describe("thinking", () => {
  const calling = ({ ordinal }) => ({ reasoning_content: "Hm.", tool_calls: [toolCall(`t${ordinal}`, "run")] });
  const manual = { thinking: { type: "enabled", budget_tokens: 3000 }, max_tokens: 3500 };

  test("is turned off for a step where the upstream misses the block that a fold took out", async () => {
    const intercept = ({ body, purpose }, response) => {
      const missing =
        !purpose && body?.thinking.type === "enabled" && body.messages.at(-2)?.content[0].type === "tool_use";
      const message = "messages.1.content.0.type: Expected `thinking` or `redacted_thinking`, but found `tool_use`.";
      return missing && sendJson(response, 400, { type: "error", error: { type: "invalid_request_error", message } });
    };
    const { upstream, pleat } = await rig({ window: 8000, script: { reply: calling, intercept, countsOutput: false } });
    const chat = conversationIn("messages", pleat, manual);
    let answer = await chat.say("Go.");
    while (answer.action === "none") {
      const { id } = answer.echo[0].content.at(-1);
      answer = await chat.send([{ role: "tool", tool_call_id: id, content: filler(900, chat.items.length) }]);
    }
    expect([answer.status, upstream.turns().at(-1).body.thinking]).toEqual([200, { type: "disabled" }]);
  });

  test("keeps its budget below a cap that had to be lowered", async () => {
    const { upstream, pleat } = await rig({ window: 4000 });
    expect((await post(pleat, [user(filler(1500))], manual)).status).toBe(200);
    const { max_tokens: cap, thinking } = upstream.turns().at(-1).body;
    expect([cap < 3000, thinking.type, upstream.faults()]).toEqual([true, "enabled", []]);
  });
});
