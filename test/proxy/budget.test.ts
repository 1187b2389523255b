// `--context-budget`: a smaller window to fold for.
import { expect, test } from "vitest";
import { stopClock } from "../support/clock.js";
import { exchanges, filler, system, toolRound, user } from "../support/histories.js";
import { configWith, rig, runCli, spawnPleat, startPleat } from "../support/pleat.js";
import { startUpstream } from "../support/upstream.js";

const [WINDOW, BUDGET] = [64_000, 8000];
const TALK = [...exchanges(80), user("And now?")];
const budgeted = (options = {}) => rig({ window: WINDOW, flags: { contextBudget: `${BUDGET}` }, ...options });

/** Sends `TALK` a turn at a time, up to this many messages. Gives each turn's answer. */
async function talk(pleat, end, opening = []) {
  const answers = [];
  for (let length = 1; length <= end; length += 4) {
    answers.push(await pleat.chat([...opening, ...TALK.slice(0, length)]));
    await pleat.idle();
  }
  return answers;
}

test("views stay within the budget, and the real window is reported", async () => {
  const { upstream, pleat } = await budgeted();
  const { headers } = (await talk(pleat, TALK.length)).at(-1);
  const largest = Math.max(...upstream.turns().map(({ tokens }) => tokens));
  expect([largest > BUDGET * 0.7, largest < BUDGET]).toEqual([true, true]);
  expect([headers["x-pleat-window"], Number(headers["x-pleat-compactions"]) > 2]).toEqual([`${WINDOW}`, true]);
});

test.each([
  ["the flag", { args: ["--context-budget", `${BUDGET}`] }, "compacted"],
  ["the variable", { env: { PLEAT_CONTEXT_BUDGET: `${BUDGET}` } }, "compacted"],
  ["the key", { config: configWith({}, { contextBudget: BUDGET }) }, "compacted"],
  ["a budget above the window", { args: ["--context-budget", "900000"] }, "none"],
])("%s", async (_, options, action) => {
  const pleat = await spawnPleat({ upstream: await startUpstream(), window: WINDOW, ...options });
  expect((await pleat.chat(TALK)).action).toBe(action);
});

test.each(["48", "lots"])("a budget of %s is refused", async (budget) => {
  const { code, stderr } = await runCli(["serve", "--context-budget", budget]);
  expect([code, stderr]).toEqual([1, expect.stringMatching(/--context-budget must be a whole number from 1,?024/)]);
});

test.each([
  ["a provider that refuses", {}],
  ["a server that truncates", { ollama: true }],
])("one large document goes through whole, on %s", async (_, script) => {
  const { upstream, pleat } = await budgeted({ script });
  const document = filler(30_000);
  const { action } = await pleat.chat([...exchanges(20), user(document)]);
  expect([action, upstream.seen().includes(document), upstream.truncations()]).toEqual(["compacted", true, []]);
});

test.each([
  ["the open request", (text) => user(`Implement this. ${text}`)],
  ["an instruction", (text) => user(`<project_rules>${text}</project_rules>\nImplement it.`)],
])("%s above the budget stays whole through a tool loop, which folds now and then", async (_, opening) => {
  const config = configWith({}, { frames: { pin: ["<project_rules>"] } });
  const { upstream, pleat } = await budgeted({ config });
  const [text, history] = [filler(10_000), []];
  for (let n = 0; n < 36; n++) {
    const { headers } = await pleat.chat([opening(text), ...history]);
    await pleat.idle();
    expect([n, headers["x-pleat-degraded"], upstream.seen().includes(text)]).toEqual([n, undefined, true]);
    history.push(...toolRound(`c${n}`, "read", { n }, filler(800, n)));
  }
  expect([upstream.summaries().length > 0, upstream.summaries().length < 9]).toEqual([true, true]);
});

test("a smaller budget writes a checkpoint anew, with no call for what it has summarised", async () => {
  const { upstream, pleat } = await rig({ window: WINDOW, flags: { contextBudget: "32000" } });
  const facts = Array.from({ length: 400 }, (_, n) => `id_${n}x${n * 7919} src/part${n}.ts`).join(" ");
  const chat = pleat.conversation({ messages: [user(facts), ...TALK.slice(1, 60)] });
  for (const text of ["One more.", "/compact", "Go on."]) await chat.say(text);
  const smaller = await startPleat({
    upstream,
    window: WINDOW,
    dataDir: pleat.dataDir,
    flags: { contextBudget: "1024" },
  });
  expect((await smaller.chat([...chat.messages, user("And?")])).action).toBe("compacted");
  expect(upstream.summaries()).toHaveLength(1);
});

test("/context names the budget", async () => {
  const { pleat } = await budgeted();
  expect((await pleat.chat([user("/context")])).message.content).toContain("Compacts at 6.0k, for a budget of 8.0k.");
});

test("a system prompt above the budget does not fold on every turn", async () => {
  const { upstream, pleat } = await budgeted();
  const answers = await talk(pleat, 61, [system(filler(10_000))]);
  expect(upstream.summaries().length).toBeGreaterThan(1);
  expect(upstream.summaries().length).toBeLessThan(answers.length / 2);
});

test("once the budget is lifted, a history that fits goes whole again", async () => {
  const { upstream, pleat } = await budgeted();
  await pleat.chat(TALK);
  const lifted = await startPleat({ upstream, window: WINDOW, dataDir: pleat.dataDir });
  expect([(await pleat.chat(TALK)).action, (await lifted.chat(TALK)).action]).toEqual(["reused", "none"]);
});

test("the end of a tool loop changes nothing that was sent", async () => {
  const { upstream, pleat } = await budgeted({ config: configWith({}, { recall: false }) });
  const work = Array.from({ length: 40 }, (_, n) => toolRound(`c${n}`, "read", { n }, filler(200, n))).flat();
  const { message } = await pleat.chat([user("Read it all."), ...work]);
  await pleat.chat([user("Read it all."), ...work, message, user("Thanks.")]);
  const [first, second] = upstream.turns().map(({ body }) => body.messages);
  expect(second.slice(0, -2)).toEqual(first);
});

// biome-ignore format: one row for each case
test.each([
  ["a full view folds once the cache has lapsed", 49, 6, "m", BUDGET, "compacted"],
  ["or moves to the checkpoint that is ready", 53, 6, "m", BUDGET, "compacted"],
  ["or where another model is asked", 49, 0, "n", BUDGET, "compacted"],
  ["but not while the cache is warm", 49, 4, "m", BUDGET, "none"],
  ["nor while the view is small", 33, 6, "m", BUDGET, "none"],
  ["nor without a budget", 49, 6, "m", undefined, "none"],
])("%s", async (_, length, minutes, model, budget, action) => {
  const advance = stopClock();
  const { upstream, pleat } = await (budget ? budgeted() : rig({ window: BUDGET }));
  await talk(pleat, length);
  advance(minutes * 60_000);
  expect((await pleat.chat({ model, messages: TALK.slice(0, length + 2) })).action).toBe(action);
  await pleat.idle();
  expect(upstream.summaries().length).toBeLessThan(2);
  // The view does not go back.
  const next = await pleat.chat({ model, messages: TALK.slice(0, length + 4) });
  expect(next.action).toBe(action === "none" ? "none" : "reused");
});
