import { once } from "node:events";
import { expect, test } from "vitest";
import { eventually } from "../support/clock.js";
import { assistant, exchanges, filler, gate, system, toolRound, user } from "../support/histories.js";
import { configWith, rig } from "../support/pleat.js";
import { THOROUGH } from "../support/runs.js";
import { sendJson, summaryOf } from "../support/upstream.js";

const waits = (pleat) => pleat.logs.filter(({ msg }) => msg === "turn waits for a compaction").length;
/** Past the mark for background work in a window of 16,000, and under the trigger. */
const nearlyFull = (seed = 0) => exchanges(53, 200, seed);

test("a summary is made in the background, and the view switches to it only at the trigger", async () => {
  const { upstream, pleat } = await rig({ window: 16_000 });
  const chat = pleat.conversation({ messages: nearlyFull() });
  expect((await chat.say("One.")).action).toBe("none");
  await pleat.idle();
  expect(upstream.summaries()).toHaveLength(1);
  expect((await chat.say("Two.")).action).toBe("none");
  expect((await chat.say(filler(1200))).action).toBe("compacted");
  expect([upstream.summaries().length, waits(pleat)]).toEqual([1, 0]);
});

test("a request waits only when it would not fit otherwise, and then joins the running job", async () => {
  const release = gate();
  const { upstream, pleat } = await rig({ window: 16_000, script: { summary: () => release.opened } });
  const chat = pleat.conversation({ messages: nearlyFull() });
  await chat.say("One.");
  expect((await chat.say(filler(1500))).action).toBe("none");
  const waiting = chat.say(filler(2500));
  await eventually(() => expect(waits(pleat)).toBe(1));
  release.open(summaryOf("At last."));
  expect((await waiting).action).toBe("compacted");
  expect(upstream.summaries()).toHaveLength(1);
});

test("pleat.compactAhead switches it off", async () => {
  const { upstream, pleat } = await rig({ window: 16_000, config: configWith({}, { compactAhead: false }) });
  await pleat.chat([...nearlyFull(), user("One.")]);
  await pleat.idle();
  expect(upstream.summaries()).toEqual([]);
});

test("on a local server, background work makes way for the user and then goes on", async () => {
  const begun = gate();
  const intercept = ({ path, purpose, ordinal }, response) => {
    if (path === "/props")
      return sendJson(response, 200, { default_generation_settings: { n_ctx: 16_000 }, total_slots: 1 });
    if (purpose === "summary" && ordinal === 1) begun.open(response);
    return purpose === "summary" && ordinal === 1;
  };
  const { upstream, pleat } = await rig({ window: 16_000, known: false, script: { intercept } });
  const chat = pleat.conversation({ messages: nearlyFull() });
  await chat.say("One.");
  const cancelled = once(await begun.opened, "close");
  await chat.say("Two.");
  await Promise.all([cancelled, pleat.idle()]);
  expect(upstream.summaries().map(({ answered }) => answered)).toEqual([undefined, true]);
  expect((await chat.say(filler(1200))).action).toBe("compacted");
});

test("an emergency digest gives way to a real summary once the summariser is back", async () => {
  const intercept = ({ purpose }, response) => purpose && sendJson(response, 500, {});
  const { upstream, pleat } = await rig({ window: 16_000, script: { intercept } });
  const chat = pleat.conversation({ messages: exchanges(70) });
  expect((await chat.say("One.")).action).toBe("degraded");
  upstream.script.intercept = () => false;
  await chat.say("Two.");
  await pleat.idle();
  expect(await chat.say("Three.")).toMatchObject({ action: "reused", headers: { "x-pleat-compactions": "1" } });
  expect(upstream.seen()).toContain("Summary number");
});

const rounds = (count, outputOf) =>
  Array.from({ length: count }, (_, n) => [
    user(`Step ${n}. ${filler(60, n)}`),
    ...toolRound(`c${n}`, "run", { n }, outputOf(n)),
    assistant(`Did ${n}.`),
  ]).flat();

const UNRULY = {
  "slides its own window": (turn) => exchanges(80 + turn).slice(turn * 2),
  "slides it and keeps its first message": (turn) => exchanges(80 + turn).toSpliced(2, turn * 2),
  "rewrites an old tool result": (turn) => rounds(50 + turn, (n) => (n === 0 ? `Seen ${turn} times.` : filler(250, n))),
  "blanks one more old tool result": (turn) => rounds(50 + turn, (n) => (n < turn ? "[cleared]" : filler(250, n))),
  "moves a note along": (turn) => exchanges(80 + turn).toSpliced(20 + turn * 2, 0, system("A note.")),
};

async function turnsWithSummaries(historyAt, { config = {}, turns }) {
  const { upstream, pleat } = await rig({ window: 8000, config });
  let paid = 0;
  for (let turn = 0; turn < turns; turn++) {
    expect((await pleat.chat([...historyAt(turn), user(`Turn ${turn}.`)])).status).toBe(200);
    await pleat.idle();
    if (upstream.requests.splice(0).some(({ purpose }) => purpose)) paid++;
  }
  return paid;
}

test.each(Object.entries(UNRULY))(
  "a client that %s on every turn is answered, with summaries on at most one turn in ten",
  async (_, historyAt) => {
    const turns = THOROUGH ? 50 : 20;
    const paid = await turnsWithSummaries(historyAt, { turns });
    // The first break in the prefix may be an edit, and still gets its summary.
    expect(paid).toBeGreaterThan(1);
    expect(paid).toBeLessThanOrEqual(turns / 10);
  },
);

test("a client that stops sliding its window gets a summary again", async () => {
  const { upstream, pleat } = await rig({ window: 8000 });
  const slid = UNRULY["slides its own window"];
  for (let turn = 0; turn < 4; turn++) await pleat.chat([...slid(turn), user(`Turn ${turn}.`)]);
  const chat = pleat.conversation({ messages: slid(4) });
  const actions = [];
  for (let turn = 0; turn < 14; turn++) {
    actions.push((await chat.say(`Turn ${turn}.`)).action);
    await pleat.idle();
  }
  expect(actions.join(" ")).toMatch(/^(degraded ){10,12}reused/);
  expect(upstream.seen()).toContain("Summary number");
});

test("pleat.runawayGuard switches that off", async () => {
  const config = configWith({}, { runawayGuard: false });
  expect(await turnsWithSummaries(UNRULY["slides its own window"], { config, turns: 6 })).toBe(6);
});

test("a summariser that keeps running on is asked again ever more rarely", async () => {
  const summary = () => ({ content: "And so on and so", finish_reason: "length" });
  const { upstream, pleat } = await rig({ window: 16_000, script: { summary } });
  const chat = pleat.conversation({ messages: exchanges(70) });
  let paid = 0;
  for (let turn = 0; turn < 40; turn++) {
    await chat.say(`Turn ${turn}.`);
    await pleat.idle();
    if (upstream.requests.splice(0).some(({ purpose }) => purpose === "summary")) paid++;
  }
  expect(paid).toBeGreaterThan(2);
  expect(paid).toBeLessThanOrEqual(5);
});
