// Pleat's estimate of what a cache can serve, beside what the upstream's requests really share.
import { expect, test } from "vitest";
import { Archive } from "../../src/archive/archive.js";
import { chatProtocol } from "../support/chat-protocol.js";
import { conversationIn } from "../support/dialects.js";
import { assistant, exchanges, filler, system, toolCall, user } from "../support/histories.js";
import { rig } from "../support/pleat.js";
import { PRUNING } from "./property.js";

const ONE = { "x-conversation-id": "one" };

/** For each turn: the estimate, the tokens of the messages that it shares with the one before, and whether it shares all. */
async function compared({ upstream, pleat }) {
  const turns = await Archive.use(pleat.settings, async (archive) => archive.turns.list((await archive.list({}))[0]));
  return upstream
    .turns()
    .slice(1)
    .map(({ body }, at) => {
      const before = upstream.turns()[at].body.messages;
      const same = body.messages.findIndex((one, n) => JSON.stringify(one) !== JSON.stringify(before[n]));
      const shared = chatProtocol.tokens({ messages: body.messages.slice(0, same) });
      return { ...turns[at + 1], shared, grew: same === before.length };
    });
}

const largestError = (turns) =>
  Math.max(...turns.map(({ cacheable, shared, sent }) => Math.abs(cacheable - shared) / sent));

test("in a chat whose quotes come and go", async () => {
  const { upstream, pleat } = await rig({ window: 8000 });
  const chat = pleat.conversation({ headers: ONE, messages: [system(filler(200))] });
  for (let turn = 0; turn < 70; turn++) {
    await chat.say(`Topic${turn} follows topic${turn >> 2}. ${filler(250, turn)} What was topic${turn >> 1}?`);
    await pleat.idle();
  }
  const turns = await compared({ upstream, pleat });
  expect(turns.some(({ grew, action }) => !grew && action === "reused")).toBe(true);
  // Quotes that join the checkpoint's message change all of that message, as this test counts.
  const inTail = turns.filter(({ shared, action }) => shared > 300 || action !== "reused");
  expect(largestError(inTail)).toBeLessThan(0.05);
});

test("in a tool loop that is pruned", async () => {
  const reply = ({ ordinal }) => ({ tool_calls: [toolCall(`call_${ordinal}`, "run")] });
  const { upstream, pleat } = await rig({ window: 16_000, config: PRUNING, script: { reply } });
  const agent = conversationIn("chat", pleat, { headers: ONE });
  await agent.say("Build it.");
  for (let turn = 1; turn < 40; turn++)
    await agent.send([{ role: "tool", tool_call_id: `call_${turn}`, content: filler(700, turn) }]);
  const turns = await compared({ upstream, pleat });
  expect(turns.some(({ grew, shared }) => !grew && shared > 1000)).toBe(true);
  expect(largestError(turns)).toBeLessThan(0.05);
});

test("after an edit, and after a change of the system text or the model", async () => {
  const { upstream, pleat } = await rig();
  const edited = [...exchanges(3), user("Another question.")];
  await pleat.chat([system("One."), ...exchanges(5), user("Go on.")], ONE);
  await pleat.chat([system("One."), ...edited], ONE);
  await pleat.chat([system("Two."), ...edited, assistant("OK."), user("And?")], ONE);
  await pleat.chat({ model: "other", messages: [system("Two."), ...edited, assistant("OK."), user("And?")] }, ONE);
  const [edit, ...others] = await compared({ upstream, pleat });
  expect([edit.shared > 500, largestError([edit]) < 0.05, edit.cacheableUnchanged]).toEqual([
    true,
    true,
    edit.cacheable,
  ]);
  expect(others.map(({ cacheable }) => cacheable)).toEqual([0, 0]);
});
