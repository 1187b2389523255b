import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { assistant, exchanges, filler, system, toolRound, user } from "../support/histories.js";
import { rig } from "../support/pleat.js";
import { summaryOf } from "../support/upstream.js";

const CAPTURES = new URL("../fixtures/client-captures/", import.meta.url);
const listed = async (pleat, headers) => (await pleat.get("/pleat/conversations", headers)).json.data;

test.each(readdirSync(CAPTURES).filter((name) => !name.includes("responses")))(
  "the requests in %s are one conversation, with each message stored once",
  async (name) => {
    const rows = readFileSync(new URL(name, CAPTURES), "utf8").trim().split("\n").map(JSON.parse);
    const script = { reply: ({ ordinal }) => rows[ordinal - 1].serverReply };
    const { pleat } = await rig({ script, config: { pleat: { commands: false } } });
    for (const { body } of rows) expect((await pleat.chat(body)).status).toBe(200);
    const messages = rows.at(-1).body.messages.filter(({ role }) => role !== "system" && role !== "developer");
    expect(await listed(pleat)).toMatchObject([{ messages: messages.length + 1 }]);
    const { text } = await pleat.get(`/pleat/conversations/${(await listed(pleat))[0].id}/transcript`);
    expect(text.match(/"role":"(?:user|assistant|toolResult)"/g)).toHaveLength(messages.length + 1);
  },
);

test("a checkpoint is reused however the client serialises the history, and under a new system prompt", async () => {
  const { upstream, pleat } = await rig({ window: 4000 });
  const history = [
    user("Look."),
    ...toolRound("c", "weather", { city: "Zürich", days: 1 }, "Rain."),
    assistant("Rain."),
    ...exchanges(40),
    user("And?"),
  ];
  const { id } = await pleat.chat([system("It is Monday."), ...history]);
  const calls = upstream.summaries().length;

  const cache_control = { type: "ephemeral" };
  const respelt = history.map(({ content, ...message }) => ({
    refusal: null,
    annotations: [],
    content: content === null ? "" : [{ type: "text", text: content, cache_control }],
    ...structuredClone(message),
  }));
  respelt[1].tool_calls[0].function.arguments = '{ "days": 1.0,\n "city": "Z\\u00fcrich" }';
  respelt[1].reasoning_content = "Let me look.";
  const again = await pleat.chat([{ role: "developer", content: "It is Tuesday." }, ...respelt]);
  expect([again.id, again.action]).toEqual([id, "reused"]);
  expect(upstream.summaries()).toHaveLength(calls);
  expect(upstream.turns().at(-1).body.messages[0].content).toBe("It is Tuesday.");
});

test("a regeneration and an edit in the tail keep the conversation and its checkpoint", async () => {
  const { upstream, pleat } = await rig({ window: 4000 });
  const history = exchanges(40);
  const { id } = await pleat.chat(history.slice(0, -5));
  await pleat.chat([...history, user("And?")]);
  await pleat.idle();
  const calls = upstream.summaries().length;
  for (const messages of [
    [...history, user("And?")],
    [...history, user("Or?")],
    [...history.slice(0, -2), user("No.")],
  ]) {
    expect(await pleat.chat(messages)).toMatchObject({ id, action: "reused" });
  }
  expect(upstream.summaries()).toHaveLength(calls);
});

test("an edit before the cut goes back to an earlier checkpoint, and the old text is gone from the view", async () => {
  const summary = ({ raw }) => summaryOf(raw.includes("zebra") ? "A zebra came up." : "Nothing much.");
  const { upstream, pleat } = await rig({ window: 4000, script: { summary } });
  const chat = pleat.conversation();
  for (let turn = 0; turn < 60; turn++)
    await chat.say(`Turn ${turn}. ${turn === 40 ? "zebra" : ""} ${filler(250, turn)}`);
  expect(upstream.seen()).toContain("zebra");
  await pleat.idle();
  const calls = upstream.summaries().length;

  await pleat.chat([...chat.messages.with(80, user("Turn 40, edited.")), user("And?")]);
  expect(upstream.seen()).not.toContain("zebra");
  expect(
    upstream
      .summaries()
      .slice(calls)
      .map(({ raw }) => raw.toString())
      .join(),
  ).not.toContain("Turn 10.");
});

test.each([
  ["differ", ({ ordinal }) => `Hello ${ordinal}.`, 0],
  ["are alike", () => "Hello.", 1],
])(
  "two chats that open with hi, and whose replies %s, end up as two conversations with steady ids",
  async (_, reply, steadyFrom) => {
    const { pleat } = await rig({ script: { reply } });
    const chats = [pleat.conversation(), pleat.conversation()];
    const ids = [new Set(), new Set()];
    for (const turn of [0, 1, 2, 3]) {
      for (const [at, chat] of chats.entries()) {
        const { id } = await chat.say(turn ? `Chat ${at}, turn ${turn}.` : "hi");
        if (turn >= steadyFrom) ids[at].add(id);
      }
    }
    expect((await listed(pleat)).map(({ messages }) => messages)).toEqual([8, 8]);
    expect(ids.map((set) => set.size)).toEqual([1, 1]);
  },
);

test.each(["x-conversation-id", "x-session-id", "x-thread-id", "x-session-affinity", "x-openwebui-chat-id"])(
  "%s names the conversation",
  async (header) => {
    const { pleat } = await rig();
    expect((await pleat.chat([user("Hi")], { [header]: "a/b c" })).id).toBe("a/b c");
    expect((await pleat.get("/pleat/conversations/a%2Fb%20c")).json.messages).toBe(2);
  },
);

test("a side call under the same id sees nothing of the conversation and harms nothing", async () => {
  const { upstream, pleat } = await rig({ window: 4000 });
  const headers = { "x-conversation-id": "one" };
  const chat = pleat.conversation({ headers, messages: exchanges(40) });
  await chat.say("And?");
  const before = await listed(pleat);
  await pleat.chat([user("Write a title.")], headers);
  expect(upstream.turns().at(-1).body.messages).toEqual([user("Write a title.")]);
  expect(await listed(pleat)).toMatchObject([{ messages: before[0].messages, compactions: 1 }]);
  expect((await chat.say("Go on.")).action).toBe("reused");
});

test.each([
  ["another key", { authorization: "Bearer sk-other" }],
  ["another api-key", { authorization: undefined, "api-key": "other" }],
  ["no key", { authorization: undefined }],
  ["another scope", { "x-pleat-scope": "someone" }],
])("a caller with %s shares no summary and no conversation", async (_, other) => {
  const summary = ({ ordinal }) => summaryOf(ordinal === 1 ? "For the first tenant." : "For the second.");
  const { upstream, pleat } = await rig({ window: 16_000, script: { summary } });
  const [history, headers] = [[...exchanges(70), user("And?")], { "x-conversation-id": "one" }];
  await pleat.chat(history, headers);
  expect(await listed(pleat, other)).toEqual([]);
  expect((await pleat.get("/pleat/conversations/one", other)).status).toBe(404);
  await pleat.chat(history, { ...headers, ...other });
  expect(upstream.seen()).toContain("For the second.");
});
