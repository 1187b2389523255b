import { expect, test } from "vitest";
import { assistant, exchanges, filler, system, toolCall, user } from "../support/histories.js";
import { rig, startPleat } from "../support/pleat.js";
import { refuseStale, signatureAfter, thinkingFor } from "../support/signing.js";

const calling = (request) => ({ ...thinkingFor(request), tool_calls: [toolCall(`c${request.ordinal}`, "read")] });
const talking = (request) => ({ ...thinkingFor(request), content: `Reply ${request.ordinal}.` });
const signing = (reply, config = {}) => rig({ window: 8000, config, script: { reply, intercept: refuseStale } });
const staleIn = (upstream) => upstream.turns().filter(({ stale }) => stale).length;
const blocksSent = (upstream) =>
  upstream
    .turns()
    .at(-1)
    .body.messages.flatMap((own) => own.thinking_blocks ?? []);

/** Takes one step of a tool loop. */
async function step(pleat, messages, tokens = 500) {
  const { message } = await pleat.chat(messages);
  const output = filler(tokens, messages.length);
  messages.push(message, { role: "tool", tool_call_id: message.tool_calls[0].id, content: output });
}

const NAMED = { "x-conversation-id": "one" };
const PRUNING = {
  agents: {
    defaults: { contextPruning: { mode: "cache-ttl", softTrim: { maxChars: 900, headChars: 300, tailChars: 300 } } },
  },
};

test.each([
  ["folded", {}],
  ["pruned", PRUNING],
])("a %s tool loop gets back each block that is still valid, and no other", async (_, config) => {
  const { upstream, pleat } = await signing(calling, config);
  const messages = [user("Read it all.")];
  let keptInChangedViews = 0;
  for (let n = 0; n < 36; n++) {
    const [block] = messages.at(-2)?.thinking_blocks ?? [];
    const length = JSON.stringify(messages).length;
    await step(pleat, messages);
    const sent = upstream.turns().at(-1).body.messages;
    if (block?.signature !== signatureAfter(sent.slice(0, -2))) continue;
    expect(sent.at(-2).thinking_blocks).toEqual([block]);
    if (JSON.stringify(sent).length < length) keptInChangedViews++;
  }
  expect(staleIn(upstream)).toBe(0);
  expect(keptInChangedViews).toBeGreaterThan(12);
});

test("blocks made under a folded view outlast a restart", async () => {
  const { upstream, pleat } = await signing(calling);
  const messages = [...exchanges(50), user("Read it all.")];
  await step(pleat, messages, 20);
  await step(pleat, messages, 20);
  await pleat.close();
  await step(await startPleat({ upstream, window: 8000, dataDir: pleat.dataDir }), messages, 20);
  expect([blocksSent(upstream).length, staleIn(upstream)]).toEqual([2, 0]);
});

test("blocks that came after quotes stay, and so do those before a side question", async () => {
  const { upstream, pleat } = await signing(talking);
  const opening = [user("Hello."), assistant("The quokka sleeps under the veranda.")];
  const chat = pleat.conversation({ messages: [...opening, ...exchanges(50)], headers: NAMED });
  await chat.say("Fine.");
  await chat.say("Where does the quokka sleep?");
  expect([upstream.seen().includes("<recalled>"), blocksSent(upstream).length]).toEqual([true, 1]);
  await chat.say("Good.");
  await pleat.chat([...chat.messages, user("Suggest what I might type next.")], NAMED);
  await chat.say("Fine.");
  expect([blocksSent(upstream).length, staleIn(upstream)]).toEqual([3, 0]);
});

test("blocks of a folded view go when the system text changes", async () => {
  const { upstream, pleat } = await signing(talking);
  const chat = pleat.conversation({ messages: [system("It is Monday."), ...exchanges(50)] });
  await chat.say("Fine.");
  chat.messages[0] = system("It is Tuesday.");
  await chat.say("Good.");
  expect([blocksSent(upstream).length, staleIn(upstream)]).toEqual([0, 0]);
});

test("blocks of a folded view go when a larger window brings the whole history back, and stay away", async () => {
  const { upstream, pleat } = await signing(talking);
  const { messages, say } = pleat.conversation({ messages: exchanges(50) });
  await say("Fine.");
  await pleat.close();
  upstream.script.window = 100_000;
  const chat = (await startPleat({ upstream, window: 100_000, dataDir: pleat.dataDir })).conversation({ messages });
  await chat.say("Good.");
  await chat.say("Fine.");
  expect(upstream.turns().at(-1).body.messages).toHaveLength(105);
  expect([blocksSent(upstream).length, staleIn(upstream)]).toEqual([1, 0]);
});

test("a block that Pleat wrongly took for valid costs one unseen retry, once", async () => {
  const { upstream, pleat } = await signing(talking);
  const chat = pleat.conversation({ messages: exchanges(50) });
  await chat.say("Fine.");
  chat.messages.at(-1).thinking_blocks[0].signature = "from another try";
  expect([(await chat.say("Good.")).status, (await chat.say("Fine.")).status]).toEqual([200, 200]);
  expect([blocksSent(upstream).length, staleIn(upstream)]).toEqual([1, 1]);
});

test("a stale block in a chat that Pleat never changed is the client's to hear of", async () => {
  const { upstream, pleat } = await signing(talking);
  const reply = { ...assistant("Hi."), thinking_blocks: [{ type: "thinking", thinking: "", signature: "wrong" }] };
  expect((await pleat.chat([user("Hello."), reply, user("And?")])).status).toBe(400);
  expect(upstream.turns()).toHaveLength(1);
});
