import { expect, test } from "vitest";
import { oversized, partOf, viewAfterFolding, viewIn } from "../support/folding.js";
import { assistant, exchanges, filler, toolRound, user } from "../support/histories.js";
import { configWith, rig, startPleat } from "../support/pleat.js";
import { tokensIn } from "../support/tokens.js";

const ENGLISH = "The greenhouse thermostat should stay at nineteen degrees overnight.";
const CHINESE = "会议室的投影仪需要先按蓝色按钮才能启动。";
const OPENING = [
  ...exchanges(2, 200, 7),
  user("Go on."),
  assistant(`${filler(200)} ${ENGLISH}`),
  user("More."),
  assistant(CHINESE),
];
const QUESTION = "What did you say about thermostats in greenhouses?";

test.each([
  [QUESTION, ENGLISH],
  ["投影仪怎么启动？", CHINESE],
])("the folded passage that matches '%s' is quoted with it", async (question, passage) => {
  const view = await viewAfterFolding(OPENING, { question });
  expect(partOf(view, "recalled")).toContain(passage);
  expect(view.endsWith(`</recalled>\n\n${question}`)).toBe(true);
});

test.each(["Thanks, that is all.", "How do volcanoes form?", "Tell me about the river and the garden."])(
  "nothing is quoted for '%s'",
  async (question) => expect(await viewAfterFolding(OPENING, { question })).not.toContain("<recalled>"),
);

test("pleat.recall switches it off", async () => {
  const view = await viewAfterFolding(OPENING, { question: QUESTION, config: configWith({}, { recall: false }) });
  expect(view).not.toContain(ENGLISH);
});

test("quotes change only the live turn, and stay where they stand", async () => {
  const { upstream, pleat } = await rig({ window: 16_000 });
  const history = [...OPENING, ...oversized()];
  const viewOf = async (...added) => {
    history.push(...added);
    await pleat.chat(history);
    return upstream.turns().at(-1).body.messages;
  };
  const before = await viewOf();
  const asked = await viewOf(assistant("OK."), user(QUESTION));
  expect(asked.slice(0, before.length)).toEqual(before);
  expect(asked.at(-1).content).toContain(ENGLISH);

  const looping = await viewOf(...toolRound("a", "search", { q: "投影仪" }, "投影仪"));
  expect(looping.slice(0, asked.length)).toEqual(asked);
  const later = await viewOf(assistant("Nineteen."), user("Thanks."), assistant("Yes?"), user(QUESTION));
  expect(later.slice(0, looping.length)).toEqual(looping);
  expect(later.at(-1).content).toBe(QUESTION);

  await pleat.close();
  await (await startPleat({ upstream, window: 16_000, dataDir: pleat.dataDir })).chat(history);
  expect(upstream.turns().at(-1).body.messages).toEqual(later);
});

test("standing quotes outlast a restart, which forgets how the model counts", async () => {
  const { upstream, pleat } = await rig({ window: 8000, script: { ratio: 1.4 } });
  const animals = ["quokka", "pangolin", "axolotl", "narwhal"];
  const facts = animals.flatMap((name, n) => [user("Go on."), assistant(`The ${name} sleeps here. ${filler(15, n)}`)]);
  await pleat.chat([...exchanges(5, 200, 1), user("Count this.")]);
  const chat = pleat.conversation({ messages: [...facts, ...exchanges(50)] });
  for (const name of ["weather", ...animals]) await chat.say(`Tell me about the ${name}.`);
  const before = upstream.seen();
  await pleat.close();
  await (await startPleat({ upstream, window: 8000, dataDir: pleat.dataDir })).chat(chat.messages.slice(0, -1));
  expect(upstream.seen()).toBe(before);
});

test("standing quotes all go once a new question's no longer fit beside them", async () => {
  const { upstream, pleat } = await rig({ window: 4000 });
  const animals = ["quokka", "pangolin", "axolotl", "narwhal"];
  const facts = animals.flatMap((name, n) => [user("Go on."), assistant(`The ${name} sleeps here. ${filler(25, n)}`)]);
  const chat = pleat.conversation({ messages: [...facts, ...exchanges(30)] });
  const standing = [];
  for (const name of animals) {
    await chat.say(`Tell me about the ${name}.`);
    const quotes = upstream.seen().match(/<recalled>.*?<\/recalled>/g);
    expect(quotes.at(-1)).toContain(`The ${name} sleeps`);
    standing.push(quotes.length);
  }
  expect(standing.slice(1)).toContain(1);
});

test("a passage that was edited out of the history is not recalled", async () => {
  const { upstream, pleat } = await rig({ window: 16_000 });
  const headers = { "x-conversation-id": "one" };
  await pleat.chat([...OPENING, ...exchanges(70), user(QUESTION)], headers);
  expect(upstream.seen()).toContain("nineteen");
  await pleat.chat([...OPENING.with(5, assistant("Edited.")), ...exchanges(70), user(QUESTION)], headers);
  expect(upstream.seen()).not.toContain("nineteen");
});

test("quotes stay as they are when their tool loop is folded further", async () => {
  const { upstream, pleat } = await rig({ window: 4000 });
  const recent = [user("More."), assistant("A greenhouse thermostat needs a battery.")];
  const history = [...OPENING, ...exchanges(30), ...recent, user(QUESTION)];
  await pleat.chat(history);
  const quotes = partOf(viewIn(upstream), "recalled");
  expect(quotes).toContain(ENGLISH);
  const loop = Array.from({ length: 12 }, (_, n) => toolRound("c", "run", { n }, filler(300, n))).flat();
  expect((await pleat.chat([...history, ...loop])).action).toBe("compacted");
  expect(partOf(viewIn(upstream), "recalled")).toBe(quotes);
});

test("quotes take no more than a twentieth of the room", async () => {
  const { upstream, pleat } = await rig({ window: 4000 });
  const passages = [1, 2, 3, 4].flatMap((n) => [user("Go on."), assistant(`${ENGLISH} ${filler(35, n)}`)]);
  await pleat.chat([...passages, ...exchanges(30), user(QUESTION)]);
  const quotes = partOf(viewIn(upstream), "recalled");
  expect(quotes).toContain(ENGLISH);
  expect(tokensIn(quotes)).toBeLessThanOrEqual(3000 / 20);
});

test("quotes are left out where they would overflow the window", async () => {
  const { upstream, pleat } = await rig({ window: 4000 });
  const ask = (tokens) => pleat.chat([...OPENING, ...exchanges(30), user(`${filler(tokens)} ${QUESTION}`)]);
  await ask(2800);
  expect(viewIn(upstream)).toContain(ENGLISH);
  // Ten tokens too many, with the quotes.
  const { action } = await ask(2800 + 4010 - upstream.turns()[0].tokens);
  expect([action, upstream.turns().length]).toEqual(["reused", 2]);
  expect(viewIn(upstream)).not.toContain(ENGLISH);
});
