// Chats without an id that open with the same messages.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { Conversations } from "../../src/store/conversations.js";
import { thread } from "../responses/client.js";
import { assistant, exchanges, filler, user } from "../support/histories.js";
import { rig, runCli, tempFolder } from "../support/pleat.js";

const PEOPLE = ["Ada", "Ben", "Cem"];
const numbered = { reply: ({ ordinal }) => `Reply ${ordinal}.` };
const speakersIn = async (pleat, id) => {
  const { text } = await pleat.get(`/pleat/conversations/${id}/transcript`);
  return PEOPLE.filter((name) => text.includes(`${name} says`));
};

/** Each person takes these turns, one after the other. Gives the ids that each got. */
async function takeTurns(chats, turns) {
  const ids = chats.map(() => new Set());
  for (const turn of turns)
    for (const [at, chat] of chats.entries()) ids[at].add((await chat.say(`${PEOPLE[at]} says ${turn}.`)).id);
  return ids.map((set) => [...set]);
}

test.each([
  [6, "chat"],
  [30, "responses"],
  [300, "chat"],
])("people whose chats open with %i examples each have their own (%s)", async (count, dialect) => {
  const { pleat } = await rig({ window: 4000 });
  const open = (examples) =>
    dialect === "chat" ? pleat.conversation({ messages: examples }) : thread(pleat, { input: examples, stream: true });
  const ids = await takeTurns(
    PEOPLE.map(() => open(exchanges(count, 20))),
    [1, 2, 3],
  );
  expect(ids.map(({ length }) => length)).toEqual([1, 1, 1]);
  for (const [at, [id]] of ids.entries()) expect(await speakersIn(pleat, id)).toEqual([PEOPLE[at]]);
});

test("nor are they one where each gets a later stretch of the same examples", async () => {
  const { pleat } = await rig();
  const chats = PEOPLE.map((_, at) => pleat.conversation({ messages: exchanges(20, 20).slice(at * 2) }));
  for (const [at, [id]] of (await takeTurns(chats, [1, 2])).entries())
    expect(await speakersIn(pleat, id)).toEqual([PEOPLE[at]]);
});

test.each([
  ["at once", numbered, false],
  ["in turn", numbered, true],
  ["in turn, with the same reply", {}, true],
])("people who follow the examples with the same words %s part at their next", async (_, script, inTurn) => {
  const { pleat } = await rig({ script });
  const chats = PEOPLE.map(() => pleat.conversation({ messages: exchanges(10, 20) }));
  if (!inTurn) for (const chat of chats) await chat.say("hi");
  for (const [at, chat] of chats.entries()) {
    if (inTurn) await chat.say("hi");
    await chat.say(`${PEOPLE[at]} says 1.`);
  }
  for (const [at, [id]] of (await takeTurns(chats, [2])).entries())
    expect(await speakersIn(pleat, id)).toEqual([PEOPLE[at]]);
});

test.each([numbered, {}])("a chat's retries, regenerations and edits stay that chat (%#)", async (script) => {
  const { pleat } = await rig({ script });
  const examples = exchanges(10, 20);
  const first = [...examples, user("Ada says 1.")];
  const { id } = await pleat.chat(first);
  await pleat.chat([...examples, user("Ben says 1.")]);
  const send = async (messages) => {
    const answer = await pleat.chat(messages);
    expect(answer.id).toBe(id);
    return [...messages, answer.message];
  };
  const one = await send(first);
  await send([...one, user("Two.")]);
  const two = await send([...one, user("Two.")]);
  await send([...two, user("Three.")]);
  await send([...two, user("Three, edited.")]);
  await send([...one, user("Two, edited.")]);
});

test("a lone greeting that the examples also open with does not make one of those who follow", async () => {
  const { pleat } = await rig();
  const examples = exchanges(10, 20);
  await pleat.chat(examples.slice(0, 1));
  const chats = PEOPLE.map(() => pleat.conversation({ messages: [...examples] }));
  for (const [at, [id]] of (await takeTurns(chats, [1, 2])).entries())
    expect(await speakersIn(pleat, id)).toEqual([PEOPLE[at]]);
});

test.each([
  ["a prefill", (question) => [user(question), assistant("Sure,")]],
  ["a note", (question) => [user(question), { role: "system", content: `Be brief about: ${question}` }]],
  ["retrieved text", (question) => [user(`<context>A page.</context>\n${question}`)]],
])("where each request ends in %s that never comes back, each person keeps one id", async (_, ending) => {
  const { pleat } = await rig({ script: { reply: ({ ordinal }) => `${ordinal}: ${filler(20)}` } });
  const chats = PEOPLE.map(() => {
    const messages = exchanges(10, 20);
    return {
      async say(question) {
        const answer = await pleat.chat([...messages, ...ending(question)]);
        messages.push(user(question), answer.message);
        return answer;
      },
    };
  });
  const ids = [];
  for (const [at, chat] of chats.entries()) {
    const own = new Set();
    for (const turn of [1, 2, 3, 4]) own.add((await chat.say(`${PEOPLE[at]} says ${turn}.`)).id);
    ids.push([...own]);
  }
  expect(ids.map(({ length }) => length)).toEqual([1, 1, 1]);
  expect(new Set(ids.flat()).size).toBe(3);
});

test("an imported chat does not take in others that open with its examples", async () => {
  const { pleat } = await rig();
  const [examples, file] = [exchanges(10, 20), join(tempFolder(), "chat.json")];
  writeFileSync(file, JSON.stringify([...examples, user("Ada says 1."), assistant("OK.")]));
  await runCli(["conversations", "import", file, "--id", "ada", "--data-dir", pleat.dataDir]);
  const send = (messages) => pleat.chat([...examples, ...messages], { authorization: undefined });
  expect((await send([user("Ben says 1.")])).id).not.toBe("ada");
  expect((await send([user("Ada says 1.")])).id).toBe("ada");
});

test("they stay apart, each under a steady id, while the store cannot say whose they are", async ({
  onTestFinished,
}) => {
  const { pleat } = await rig();
  const locked = Object.assign(new Error("disk I/O error"), { code: "SQLITE_IOERR" });
  const failing = vi.spyOn(Conversations.prototype, "endingAt").mockRejectedValue(locked);
  onTestFinished(() => failing.mockRestore());
  const ids = await takeTurns(
    PEOPLE.map(() => pleat.conversation({ messages: exchanges(10, 20) })),
    [1, 2, 3],
  );
  expect(ids.map(({ length }) => length)).toEqual([1, 1, 1]);
  expect(new Set(ids.flat()).size).toBe(3);
});
