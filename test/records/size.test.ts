// What records add to the store.
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { expect, test } from "vitest";
import { bodyIn, conversationIn, DIALECT_NAMES, DIALECTS, sendIn } from "../support/dialects.js";
import { assistant, exchanges, filler, system, toolCall, user } from "../support/histories.js";
import { withMarks } from "../support/messages-shapes.js";
import { rig, startPleat } from "../support/pleat.js";
import { asciiOnly, PRUNING } from "./property.js";

const SYSTEM = system(filler(1500, 77));
const TOOLS = [{ type: "function", function: { name: "run", description: filler(800, 78) } }];
const NO_QUOTES = { pleat: { recall: false } };
/** The rest of a turn's row, and its place in the index. */
const ROW_BYTES = 200;

function sizesIn({ dataDir }) {
  const file = new Sqlite(join(dataDir, "pleat.db"), { readonly: true });
  const records = file.prepare("select length(record) from turns order by at").pluck().all();
  const preambles = file.prepare("select length(body) from preambles").pluck().all();
  file.close();
  const turns = records.map((bytes) => bytes + ROW_BYTES);
  return { mean: turns.reduce((sum, bytes) => sum + bytes) / turns.length, largest: Math.max(...turns), preambles };
}

const longReplies = { reply: ({ ordinal }) => filler(300, ordinal + 5000) };

test.each(DIALECT_NAMES)(
  "%s: a folding chat takes under 1 KB on every turn, and its system text and tools once",
  async (name) => {
    const ollama = name === "ollama";
    const { upstream, pleat } = await rig({ window: 12_000, config: NO_QUOTES, script: { ...longReplies, ollama } });
    const chat = conversationIn(name, pleat, { history: [SYSTEM], tools: TOOLS });
    for (let turn = 0; turn < 40; turn++) {
      await chat.say(filler(200, turn));
      await pleat.idle();
    }
    expect(upstream.summaries().length).toBeGreaterThan(1);
    const { largest, preambles } = sizesIn(pleat);
    expect([largest < 1024 || largest, preambles.length]).toEqual([true, 2]);
  },
);

test("so does one with cache marks that move, through a restart before every turn", async () => {
  const { upstream, pleat: first } = await rig({ script: longReplies });
  const body = bodyIn("messages", [SYSTEM], { tools: TOOLS });
  for (let [turn, pleat] = [0, first]; turn < 8; turn++) {
    body.messages.push(user(filler(200, turn)));
    body.messages.push(
      ...(await sendIn("messages", pleat, withMarks(body, turn), { "x-conversation-id": "one" })).echo,
    );
    await pleat.close();
    pleat = await startPleat({ upstream, dataDir: first.dataDir });
  }
  expect(sizesIn(first).largest).toBeLessThan(1024);
});

const coded =
  (pattern, change = (hex) => hex) =>
  (json) =>
    json.replace(
      pattern,
      (own) =>
        `\\u${change(
          own
            .charCodeAt(own.length - 1)
            .toString(16)
            .padStart(4, "0"),
        )}`,
    );

test.each([
  ["Python", asciiOnly],
  ["Go", coded(/[<>&]/g)],
  [".NET", coded(/[<>&'+\u0080-\uffff]|\\"/g, (hex) => hex.toUpperCase())],
  ["PHP", (json) => asciiOnly(json).replaceAll("/", "\\/")],
])("and a client that sends replies back in the escapes of %s", async (_, spell) => {
  const chinese = (word) => word.replace(/\w/g, (letter) => String.fromCharCode(0x4e00 + letter.charCodeAt(0)));
  const markup = (seed) =>
    filler(900, seed).replace(/(\w+) (\w+) /g, (_, tag, word) => `<${tag} id="a">${chinese(word)}</${tag}>\n`);
  const { upstream, pleat } = await rig({ script: { reply: ({ ordinal }) => markup(ordinal + 100) } });
  const messages = [];
  for (let turn = 0; turn < 5; turn++) {
    messages.push(user(markup(turn)));
    const body = spell(JSON.stringify({ model: "m", messages }, null, 1));
    messages.push(assistant((await sendIn("chat", pleat, body, { "x-conversation-id": "one" })).said));
  }
  expect(sizesIn(pleat).largest).toBeLessThan(1024);
  expect((await pleat.get("/pleat/conversations/one/turns/5/request")).text).toBe(upstream.seen());
});

test("a first request of many messages, and a return to a branch with a large image, store none of them twice", async () => {
  const { pleat } = await rig({ window: 1_000_000 });
  const image = {
    type: "image_url",
    image_url: { url: `data:image/png;base64,${randomBytes(1_000_000).toString("base64")}` },
  };
  const history = [...exchanges(400, 100), user([image])];
  for (const messages of [history, [...exchanges(1, 100), user("Another branch.")], history])
    await pleat.chat(messages, { "x-conversation-id": "one" });
  expect(sizesIn(pleat).largest).toBeLessThan(history.length * 30);
});

test("a pruned tool loop takes under 1 KB a turn", async () => {
  const reply = ({ ordinal }) => ({
    tool_calls: [toolCall(`call_${ordinal}`, "run", { script: filler(100, ordinal) })],
  });
  const { upstream, pleat } = await rig({ window: 16_000, config: PRUNING, script: { reply } });
  const agent = conversationIn("chat", pleat, { history: [SYSTEM], tools: TOOLS });
  await agent.say("Build it.");
  for (let turn = 1; turn < 60; turn++) {
    await agent.send([{ role: "tool", tool_call_id: `call_${turn}`, content: filler(700, turn + 900) }]);
    await pleat.idle();
  }
  expect(upstream.turns().some(({ raw }) => raw.includes("Tool result trimmed"))).toBe(true);
  expect(sizesIn(pleat).mean).toBeLessThan(1024);
});

test.each([
  ["fits", 100_000],
  ["gets fleeting digests", 8000],
])("a client that slides and %s takes under 1 KB a turn", async (_, window) => {
  const history = exchanges(110, 200);
  const script = {
    reply: ({ body }) => history[history.findIndex((one) => body.messages.at(-1).content.endsWith(one.content)) + 1],
  };
  const { pleat } = await rig({ window, config: NO_QUOTES, script });
  const actions = new Set();
  for (let turn = 0; turn < 50; turn++)
    actions.add((await pleat.chat(history.slice(turn * 2, turn * 2 + 101), { "x-conversation-id": "one" })).action);
  expect(actions.has("degraded")).toBe(window === 8000);
  expect(sizesIn(pleat).mean).toBeLessThan(1024);
});

test("system texts that take turns are stored once each for all conversations, and a clock in one adds no copy", async () => {
  const { pleat } = await rig();
  for (const id of ["one", "two"]) {
    const messages = [];
    for (let turn = 0; turn < 6; turn++) {
      messages.push(user(`Step ${turn}.`));
      const text = id === "one" || turn < 2 ? filler(1500, turn % 2) : `${filler(1500, 1)} It is 10:0${turn}.`;
      const { echo } = await sendIn(
        "chat",
        pleat,
        { model: "m", messages: [system(text), ...messages], ...DIALECTS.chat.fields(TOOLS) },
        { "x-conversation-id": id },
      );
      messages.push(...echo);
    }
  }
  const { largest, preambles } = sizesIn(pleat);
  expect([largest < 1024 || largest, preambles.length]).toEqual([true, 3]);
});
