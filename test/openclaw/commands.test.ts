import OpenAI from "openai";
import { expect, test } from "vitest";
import { viewIn } from "../support/folding.js";
import { assistant, exchanges, system, toolRound, user } from "../support/histories.js";
import { configWith, rig } from "../support/pleat.js";

async function chatting({ config = {}, ...fields } = {}) {
  const { upstream, pleat } = await rig({ window: 32_000, config, script: { alternation: true } });
  const chat = pleat.conversation({ messages: [system("Be brief."), ...exchanges(20)], ...fields });
  return { upstream, pleat, chat, id: (await chat.say("The last question.")).id };
}

test.each([false, true])(
  "/status and /context are answered by Pleat, and left out of later views (streamed: %s)",
  async (stream) => {
    const { upstream, chat, id } = await chatting({ stream });
    const status = await chat.say("/status");
    expect(status.message.content).toMatch(/^📚 Context: 4\.\dk\/32\.0k \(1\d%\) · 🧹 Compactions: 0\n/);
    expect((await chat.say(" /Context ")).message.content).toMatch(/System prompt: \d+[\s\S]*Messages in view \(42\)/);
    expect(upstream.turns()).toHaveLength(1);
    expect([status.id, (await chat.say("Go on.")).id]).toEqual([id, id]);
    expect(upstream.turns()[1].body.messages).toEqual([...chat.messages.slice(0, 43), user("Go on.")]);
  },
);

test("the official client's stream helper accepts a command's answer", async () => {
  const { pleat } = await rig();
  const request = { model: "m", messages: [user("/status")], stream_options: { include_usage: true } };
  const answer = await new OpenAI({ baseURL: pleat.url, apiKey: "k" }).chat.completions
    .stream(request)
    .finalChatCompletion();
  expect(answer).toMatchObject({
    choices: [{ finish_reason: "stop", message: { role: "assistant" } }],
    usage: { total_tokens: 0 },
  });
});

test("/compact with no keepRecentTokens summarises everything, with its focus", async () => {
  const { upstream, chat } = await chatting();
  expect((await chat.say("/compact: Focus on the API")).message.content).toMatch(
    /^⚙️ Compacted \(4\.\dk → [\d.k]+\) • Context /,
  );
  const { raw } = upstream.summaries().at(-1);
  for (const text of ["Focus on the API", "Answer 0.", "The last question."]) expect(raw.toString()).toContain(text);
  expect((await chat.say("/status")).message.content).toContain("🧹 Compactions: 1");
  expect((await chat.say("/compact")).message.content).toMatch(/^⚙️ Compaction skipped: nothing to compact/);

  expect((await chat.say("Go on.")).action).toBe("reused");
  expect(
    upstream
      .turns()
      .at(-1)
      .body.messages.map(({ role }) => role),
  ).toEqual(["system", "user"]);
  expect(viewIn(upstream)).not.toMatch(/\/compact|Compacted|\/status/);
});

test("/compact keeps the tail that keepRecentTokens names", async () => {
  const { upstream, chat } = await chatting({ config: configWith({ keepRecentTokens: 500 }) });
  await chat.say("/compact");
  await chat.say("Go on.");
  const { messages } = upstream.turns().at(-1).body;
  expect(messages[1].content).toMatch(/^<conversation-record>[\s\S]*\n\nQuestion 18\./);
  expect(messages.slice(2, -1)).toEqual(chat.messages.slice(38, 43));
});

test("a manual checkpoint binds only its own conversation", async () => {
  const { pleat, chat } = await chatting({ headers: { "x-conversation-id": "one" } });
  const history = [...chat.messages, user("Go on.")];
  await chat.say("/compact");
  expect((await pleat.chat(history, { "x-conversation-id": "two" })).action).toBe("none");
  expect((await pleat.chat(history, { "x-conversation-id": "one" })).action).toBe("reused");
});

test.each([
  ["/new", {}, "✅ New session started."],
  ["/reset", { "x-conversation-id": "mine" }, "✅ Session reset."],
])("after %s the model sees nothing from before, under a new id", async (command, headers, answer) => {
  const { upstream, pleat, chat, id } = await chatting({ headers });
  const restarted = await chat.say(command);
  expect(restarted.message.content).toBe(answer);
  const ids = [(await chat.say("Hello.")).id, (await chat.say("Again.")).id];
  expect(upstream.turns().at(-1).body.messages).toEqual([
    system("Be brief."),
    user("Hello."),
    assistant("OK."),
    user("Again."),
  ]);
  expect(ids).toEqual([restarted.id, restarted.id]);
  expect(restarted.id).not.toBe(id);
  expect(upstream.summaries()).toEqual([]);
  expect((await pleat.get(`/pleat/conversations/${id}`)).json.messages).toBe(42);
});

test.each(["/help", "/status of the order?", "Please run /compact", "/newsletter", "/compact.js is broken"])(
  "'%s' is relayed",
  async (text) => {
    const { pleat } = await rig();
    expect((await pleat.chat([user(text)])).message.content).toBe("OK.");
  },
);

test("a tool's output is never a command, and pleat.commands: false turns them off", async () => {
  const on = await rig();
  expect((await on.pleat.chat([user("Go."), ...toolRound("a", "f", {}, "/new")])).message.content).toBe("OK.");
  const { upstream, chat } = await chatting({ config: configWith({}, { commands: false }) });
  await chat.say("/new");
  await chat.say("Go on.");
  expect(upstream.turns().at(-1).body.messages).toEqual(chat.messages.slice(0, -1));
});

test("POST /compact compacts the stored conversation, and its client's next turn uses that", async () => {
  const { upstream, pleat, chat, id } = await chatting();
  const { json } = await pleat.request("POST", `/pleat/conversations/${id}/compact`, { focus: "the dates" });
  expect(json).toMatchObject({ id, compacted: true, compactions: 1 });
  expect(upstream.summaries()[0].raw.toString()).toContain("the dates");
  expect(await chat.say("Go on.")).toMatchObject({ id, action: "reused" });
  expect((await pleat.request("POST", "/pleat/conversations/none/compact")).status).toBe(404);
});

test("x-pleat-compaction: force compacts now, keeps the live turn, and holds afterwards", async () => {
  const { upstream, chat } = await chatting();
  expect((await chat.say("The live turn.", { "x-pleat-compaction": "force" })).action).toBe("compacted");
  expect(viewIn(upstream)).toMatch(/<\/conversation-record>\n\nThe live turn\.$/);
  expect((await chat.say("Go on.")).action).toBe("reused");
});

test("a command is answered where the client puts instructions after it", async () => {
  const { upstream, pleat } = await rig();
  const [before, note] = [[user("Hi."), assistant("Hello.")], { role: "system", content: "Stay in character." }];
  const { message } = await pleat.chat([...before, user("/status"), note]);
  expect([message.content, upstream.turns()]).toEqual([expect.stringContaining("Compactions: 0"), []]);
  await pleat.chat([...before, user("/status"), message, user("On."), note]);
  expect(upstream.turns()[0].body.messages).toEqual([...before, user("On."), note]);
});
