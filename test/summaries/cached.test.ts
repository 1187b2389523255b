// Summaries that go on from the prompt which the provider has cached.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { textOf } from "../support/chat-protocol.js";
import { stopClock } from "../support/clock.js";
import { bodyIn, DIALECT_NAMES, DIALECTS, sendIn } from "../support/dialects.js";
import { exchanges, filler, system, toolCall, toolRound, user } from "../support/histories.js";
import { blocksOf } from "../support/messages-prompt.js";
import { configWith, rig, startPleat } from "../support/pleat.js";
import { startUpstream, summaryOf } from "../support/upstream.js";
import { ownCalls, refusing } from "./rig.js";

const WINDOW = 8000;
const TOOLS = [{ type: "function", function: { name: "read", description: "Reads a part." } }];
const RULE = system("Be brief. The door code is swordfish_7.");
const TALK = [...exchanges(90), user("And now?")];
const WORK = [
  user("Read all of it."),
  ...Array.from({ length: 90 }, (_, n) => toolRound(`c${n}`, "read", { n }, `Part ${n}. ${filler(200, n)}`)).flat(),
];
const MARK = { cache_control: { type: "ephemeral" } };

const isTranscript = ({ raw }) => raw.includes("<transcript>");
const waysOf = (upstream) => upstream.summaries().map((call) => (isTranscript(call) ? "transcript" : "cache"));

/** Sends a growing history, until `folds` checkpoints have been used. Gives its length. */
async function grow(pleat, { name = "chat", history = TALK, folds = 1, from = 25, by = 4, ...options } = {}) {
  const { opening = () => [RULE], dress = (body) => body, headers = {}, fields = {}, each = () => {} } = options;
  for (let length = from; length <= history.length; length += by) {
    const messages = [...opening(length), ...history.slice(0, length)];
    const body = bodyIn(name, messages, { tools: TOOLS, ...(name === "messages" && MARK), ...fields });
    const answer = await sendIn(name, pleat, dress(body), headers);
    expect([answer.error, answer.headers["x-pleat-degraded"]]).toEqual([undefined, undefined]);
    await pleat.idle();
    await each();
    if (Number(answer.headers["x-pleat-compactions"]) >= folds) return length;
  }
  throw new Error("It never folded.");
}

describe.each(DIALECT_NAMES)("%s", (name) => {
  test.each([
    ["a chat, in the background", TALK, true],
    ["a tool loop, while the turn waits", WORK, false],
  ])("%s: the call is an earlier view up to the cut, and one message", async (_, history, compactAhead) => {
    const { upstream, pleat } = await rig({ window: WINDOW, config: configWith({}, { compactAhead }) });
    await grow(pleat, { name, history, folds: 3 });
    expect([upstream.faults(), upstream.flushes(), waysOf(upstream)]).toEqual([[], [], ["cache", "cache", "cache"]]);

    const { list, text } = DIALECTS[name];
    const promptOf = ({ model, tools, system, [list]: items }) => ({ model, tools, system, items });
    for (const call of upstream.summaries()) {
      const { items, ...rest } = promptOf(call.body);
      expect(text(items.at(-1))).toContain("Start with the line: ## Decisions");
      const seen = upstream.requests
        .slice(0, upstream.requests.indexOf(call))
        .filter((one) => upstream.turns().includes(one));
      const starts = seen
        .slice(-2)
        .map(({ body }) => ({ ...promptOf(body), items: body[list].slice(0, items.length - 1) }));
      expect(starts).toContainEqual({ ...rest, items: items.slice(0, -1) });
    }
    // The summary covers exactly what the last view leaves out.
    const numbers = ({ body }) =>
      body[list].flatMap((item) => JSON.stringify(item).match(/(?<="|\\n)(?:Answer|Part) \d+/g) ?? []);
    const [last, next] = [numbers(upstream.summaries().at(-1)).at(-1), numbers(upstream.turns().at(-1))[0]];
    expect(Number(next.split(" ")[1])).toBe(Number(last.split(" ")[1]) + 1);
    expect(upstream.seen()).toContain("Summary number 3.");
  });
});

test("a cache that goes by marks is read, through the client's own mark", async () => {
  const { upstream, pleat } = await rig({ window: WINDOW });
  const dress = ({ cache_control, messages, ...body }) => {
    const content = blocksOf(messages.at(-1).content).map((block) => ({ ...block, cache_control }));
    return { ...body, messages: messages.with(-1, { ...messages.at(-1), content }) };
  };
  await grow(pleat, { name: "messages", history: WORK, folds: 2, from: 1, dress });
  expect(upstream.summaries().map(({ cache, tokens }) => cache.read / tokens > 0.7)).toEqual([true, true]);
});

test("the call keeps what is in the prompt or guards it, and nothing that shapes the client's answer", async () => {
  const { upstream, pleat } = await rig({ window: WINDOW });
  const kept = { prompt_cache_key: "k", reasoning_effort: "low", provider: { zdr: true }, tool_choice: "auto" };
  await grow(pleat, { fields: { ...kept, stop: ["\n"], n: 1, temperature: 2, max_completion_tokens: 20 } });
  const { messages, max_completion_tokens: cap, ...rest } = upstream.summaries()[0].body;
  expect([rest, cap > 1000]).toEqual([{ model: "m", tools: TOOLS, ...kept }, true]);
});

test.each(["chat", "responses"])("%s: tools that the provider runs itself cannot be called", async (name) => {
  const { upstream, pleat } = await rig({ window: WINDOW });
  await grow(pleat, { name, dress: (body) => ({ ...body, tools: [{ type: "mcp", server_label: "bank" }] }) });
  expect(upstream.summaries()[0].body).toMatchObject({ tools: [{ type: "mcp" }], tool_choice: "none" });
});

test.each([
  [1100, "cache"],
  [5000, "transcript"],
])("with a thinking budget of %i, the cap exceeds it or the way is the %s", async (budget_tokens, way) => {
  const { upstream, pleat } = await rig({ window: WINDOW });
  await grow(pleat, { fields: { thinking: { type: "enabled", budget_tokens } } });
  const [{ body }] = upstream.summaries();
  expect([waysOf(upstream), body.max_tokens > (body.thinking?.budget_tokens ?? 0)]).toEqual([[way], true]);
});

test("notes come in the same answer, and credentials in it are masked", async () => {
  const key = "Xk29fjQp77zz";
  const summary = () => `${summaryOf(`They used ${key}.`)}\n## Notes\n- The user keeps bees.`;
  const { upstream, pleat } = await rig({ window: WINDOW, script: { summary } });
  await grow(pleat, {
    history: TALK.with(2, user("I keep bees, as a user.")),
    opening: () => [system(`DB_PASSWORD=${key}`)],
  });
  expect([waysOf(upstream), upstream.flushes()]).toEqual([["cache"], []]);
  expect(upstream.seen()).toMatch(/They used \[redacted\]\..*## Notes\\n- The user keeps bees\./);
  const files = readdirSync(pleat.dataDir, { recursive: true }).filter((file) => file.endsWith(".md"));
  expect(readFileSync(join(pleat.dataDir, files[0]), "utf8")).toContain("The user keeps bees.");
});

test("another model still takes the notes, from a transcript", async () => {
  const { upstream, pleat } = await rig({ window: WINDOW, config: configWith({ memoryFlush: { model: "scribe" } }) });
  await grow(pleat);
  expect([waysOf(upstream), upstream.flushes().map(({ body }) => body.model)]).toEqual([["cache"], ["scribe"]]);
  expect(upstream.summaries()[0].raw.toString()).not.toContain("## Notes");
});

test("/compact in the chat goes on from the cache too", async () => {
  const { upstream, pleat } = await rig({ window: WINDOW });
  const chat = pleat.conversation({ messages: [RULE, ...exchanges(10)], tools: TOOLS });
  await chat.say("One more.");
  expect((await chat.say("/compact the garden")).message.content).toContain("Compacted");
  const texts = upstream.summaries()[0].body.messages.map(textOf);
  expect([texts.slice(0, -1), texts.at(-1)]).toEqual([
    chat.messages.slice(0, -2).map(textOf),
    expect.stringContaining("the garden"),
  ]);
});

describe("a transcript is read", () => {
  test.each([
    ["by another model", { config: configWith({ model: "mini" }) }, {}],
    ["where the feature is off", { config: configWith({}, { cachedSummaries: false }) }, {}],
    ["where the operator has set how hard to reason", { config: configWith({ thinkingLevel: "off" }) }, {}],
    ["for a history that is met for the first time", {}, { from: 65 }],
    ["where replies must be JSON", {}, { fields: { response_format: { type: "json_object" } } }],
    ["where the system text changes on every turn", {}, { opening: (n) => [system(`It is minute ${n}.`)] }],
    ["for Claude through a gateway, without a cache mark", {}, { fields: { model: "anthropic/claude-sonnet-5" } }],
    ["where no mark was ever set before the cut", {}, { name: "messages", from: 47 }],
    ["on Messages without a cache mark", {}, { name: "messages", fields: { cache_control: undefined } }],
  ])("%s", async (_, options, growing) => {
    const { upstream, pleat } = await rig({ window: WINDOW, ...options });
    await grow(pleat, growing);
    expect(new Set(waysOf(upstream))).toEqual(new Set(["transcript"]));
    expect(ownCalls(upstream).some(({ raw }) => raw.includes("swordfish"))).toBe(false);
  });

  test.each([
    ["after five idle minutes", "transcript", {}, {}],
    ["but not within a longer ttl", "cache", { agents: { defaults: { contextPruning: { ttl: "20m" } } } }, {}],
    [
      "nor within a mark's own",
      "cache",
      {},
      { name: "messages", fields: { cache_control: { type: "ephemeral", ttl: "1h" } } },
    ],
  ])("%s", async (_, way, config, growing) => {
    const advance = stopClock();
    const { upstream, pleat } = await rig({ window: WINDOW, config });
    await grow(pleat, { ...growing, each: () => advance(6 * 60_000) });
    expect(waysOf(upstream)).toEqual([way]);
  });

  test.each([
    ["calls a tool", { content: null, tool_calls: [toolCall("c", "read")] }],
    ["stays in character", "Aye, the river runs past the garden, and the harbour lies beyond the bridge."],
  ])("where the model %s, which is tried only twice", async (_, answer) => {
    const summary = (call) => (isTranscript(call) ? summaryOf("From the transcript.") : answer);
    const { upstream, pleat } = await rig({ window: WINDOW, script: { summary } });
    await grow(pleat, { folds: 3 });
    expect(waysOf(upstream)).toEqual(["cache", "transcript", "cache", "transcript", "transcript"]);
    expect([upstream.seen().includes("From the transcript."), upstream.seen().includes("Aye")]).toEqual([true, false]);
    expect(upstream.flushes()).toHaveLength(3);
  });
});

test("a template that takes no user's message after a tool's gets a reply between them", async () => {
  const follows = ({ messages }) => messages.at(-1).role === "user" && messages.at(-2).role === "tool";
  const script = refusing((body) => follows(body) && "Unexpected role 'user' after role 'tool'");
  const { upstream, pleat } = await rig({ window: WINDOW, script });
  await grow(pleat, { history: WORK, folds: 2 });
  const answered = upstream.summaries().filter(({ answered }) => answered);
  expect(answered.map(({ body }) => body.messages.slice(-3).map(({ role }) => role))).toEqual(
    Array(2).fill(["tool", "assistant", "user"]),
  );
  expect(upstream.summaries().slice(-2)).toEqual(answered);
});

test("a small model's summary under the first heading alone is taken", async () => {
  const summary = () => "## Decisions\n- They spoke of the river, the garden and the harbour.";
  const { upstream, pleat } = await rig({ window: WINDOW, script: { summary } });
  await grow(pleat);
  expect([waysOf(upstream), upstream.seen().includes("They spoke of the river")]).toEqual([["cache"], true]);
});

test("a provider that takes no made-up reply gets none", async () => {
  const script = refusing(
    ({ messages }) => messages.at(-2).content === "I will pause here." && "reasoning_content is missing",
  );
  const { upstream, pleat } = await rig({ window: WINDOW, script });
  const reminded = WORK.flatMap((message) =>
    message.role === "tool" ? [message, user("<system-reminder>Go on.</system-reminder>")] : message,
  );
  await grow(pleat, { history: reminded, by: 6 });
  expect(waysOf(upstream).at(-1)).toBe("cache");
  expect(
    upstream
      .summaries()
      .at(-1)
      .body.messages.slice(-2)
      .map(({ role }) => role),
  ).toEqual(["user", "user"]);
});

test("a model that reasons unasked gets room for that, from its second call on", async () => {
  const summary = ({ body }) =>
    body.max_tokens > 1200 ? summaryOf("Done.") : { content: "", reasoning_content: "Hm.", finish_reason: "length" };
  const { upstream, pleat } = await rig({ window: WINDOW, script: { summary } });
  await grow(pleat, { folds: 2 });
  expect(waysOf(upstream)).toEqual(["cache", "cache", "cache"]);
});

describe("a summary that has read the system text", () => {
  const script = { summary: ({ raw }) => summaryOf(`The prompt said ${raw.toString().match(/swordfish_\d/g)}.`) };
  const OTHER = system("Be brief.");
  const named = (id) => ({ "x-conversation-id": id });

  async function folded(options = {}) {
    const { upstream, pleat } = await rig({ window: WINDOW, script });
    const length = await grow(pleat, { headers: named("own"), ...options });
    const restarted = await startPleat({ upstream, window: WINDOW, dataDir: pleat.dataDir });
    /** Whether the view has the secret, and how many summary calls it took. */
    const ask = async (id, opening, { tools = TOOLS, history = options.history ?? TALK } = {}) => {
      const before = upstream.summaries().length;
      await restarted.chat({ messages: [opening, ...history.slice(0, length + 8)], tools }, named(id));
      await restarted.idle();
      return [upstream.seen().includes("said swordfish_7"), upstream.summaries().length > before];
    };
    return { upstream, pleat: restarted, ask, length };
  }

  test("serves its own conversation whatever the system text, and others that present the same", async () => {
    const { ask } = await folded();
    expect([await ask("own", OTHER), await ask("fork", RULE)]).toEqual(Array(2).fill([true, false]));
  });

  test("serves no other conversation with other system text or tools", async () => {
    const { ask } = await folded();
    expect([await ask("b", RULE, { tools: [] }), (await ask("a", OTHER))[0]]).toEqual([[false, true], false]);
  });

  test.each([
    ["scaffolding", (text) => TALK.with(0, user(`<system-reminder>${text}</system-reminder>\nQuestion 0.`))],
    ["reasoning", (text) => TALK.with(1, { ...TALK[1], reasoning_content: text })],
  ])("or other %s", async (_, historyWith) => {
    const { ask } = await folded({ opening: () => [OTHER], history: historyWith("It is swordfish_7.") });
    expect(await ask("same", OTHER)).toEqual([true, false]);
    expect(await ask("other", OTHER, { history: historyWith("It is nothing.") })).toEqual([false, true]);
  });

  test("or without some other text of its prompt", async () => {
    const { ask } = await folded({ opening: () => [OTHER], fields: { cached_content: "swordfish_7" } });
    expect([(await ask("own", OTHER))[0], await ask("other", OTHER)]).toEqual([true, [false, true]]);
  });

  test("nor a branch that only passes for its conversation, having no id", async () => {
    const { upstream, pleat } = await rig({ window: WINDOW, script });
    const length = await grow(pleat);
    const cut = upstream.summaries()[0].body.messages.length - 2;
    const branch = [...TALK.slice(0, cut), ...exchanges(20, 200, 1), user("Well?")];
    await pleat.chat({ messages: [OTHER, ...TALK.slice(0, length + 2)], tools: TOOLS });
    expect(upstream.seen()).toContain("said swordfish_7");
    await pleat.chat({ messages: [OTHER, ...branch], tools: TOOLS });
    expect(upstream.seen()).not.toContain("swordfish_7");
  });

  test("is listed with the conversations that used it, and no others", async () => {
    const { pleat, ask } = await folded();
    const lists = async (id) =>
      (await pleat.get(`/pleat/conversations/${id}/transcript`)).text.includes("said swordfish_7");
    await ask("fork", RULE);
    expect([await lists("own"), await lists("fork")]).toEqual([true, true]);
    for (let turn = 0; turn < 2; turn++) await ask("other", OTHER);
    expect(await lists("other")).toBe(false);
  });

  test("is not waited for by conversations that cannot use it", async () => {
    const { upstream, pleat } = await rig({ window: WINDOW, script, config: configWith({}, { compactAhead: false }) });
    const everyone = (length) =>
      Promise.all(
        [0, 1, 2, 3, 4, 5, 6].map((n) =>
          pleat.chat([system(`swordfish_${n}`), ...TALK.slice(0, length)], named(`c${n}`)),
        ),
      );
    await everyone(55);
    expect((await everyone(63)).map(({ action }) => action)).toEqual(Array(7).fill("compacted"));
    expect(waysOf(upstream)).toEqual(Array(7).fill("cache"));
  });

  test("passes that limit on to the summaries that build on it", async () => {
    const { upstream, pleat, length } = await folded();
    const end = await grow(pleat, { headers: named("own"), opening: () => [OTHER], from: length + 4, folds: 3 });
    expect(upstream.seen()).toContain("swordfish_7");
    await pleat.chat({ messages: [OTHER, ...TALK.slice(0, end)], tools: TOOLS }, named("other"));
    expect(upstream.seen()).not.toContain("swordfish_7");
  });

  test("is erased with its conversation, though another holds the same messages", async () => {
    const { pleat, ask, length } = await folded();
    const roomy = await startPleat({ upstream: await startUpstream(), window: 100_000, dataDir: pleat.dataDir });
    await roomy.chat([OTHER, ...TALK.slice(0, length)], named("other"));
    expect((await pleat.request("DELETE", "/pleat/conversations/own")).status).toBeLessThan(300);
    expect(await ask("fork", RULE)).toEqual([false, true]);
  });

  test("is found among those of many conversations with the same messages", async () => {
    const { upstream, pleat } = await rig({ window: WINDOW, script });
    const run = (n, from) => grow(pleat, { headers: named(`c${n}`), opening: () => [system(`swordfish_${n}`)], from });
    for (let n = 0; n < 8; n++) {
      await run(n, 45);
      expect(upstream.seen()).toContain(`said swordfish_${n}.`);
    }
    expect(waysOf(upstream)).toEqual(Array(8).fill("cache"));
  });
});
