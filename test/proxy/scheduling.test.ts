// When Pleat's own calls to a model run.
import { expect, test } from "vitest";
import { eventually, stopClock } from "../support/clock.js";
import { oversized } from "../support/folding.js";
import { exchanges, gate, user } from "../support/histories.js";
import { configWith, rig } from "../support/pleat.js";
import { sendJson, summaryOf } from "../support/upstream.js";

/** Past the mark for background work in a window of 16,000, and under the trigger. */
const nearlyFull = (seed = 0) => [...exchanges(53, 200, seed), user("And?")];

const keyed = (name) => ({ authorization: `Bearer ${name}` });
const logged = (pleat, text) => pleat.logs.filter(({ msg }) => msg.includes(text)).length;
const ownCalls = (upstream) => upstream.requests.filter(({ purpose }) => purpose);

/** Lets open jobs get as far as they can, by asking for more steps of work than they need. No model is involved. */
async function letJobsRun(pleat) {
  for (let step = 0; step < 15; step++) await pleat.chat([...exchanges(1, 20, 100 + step), user("/status")]);
}

/** A summariser that answers nothing until `release` is called. */
async function holding(limits, window = 16_000) {
  const { opened, open } = gate();
  const config = configWith({ memoryFlush: { enabled: false } }, { limits });
  const script = { summary: () => opened };
  return { ...(await rig({ window, script, config })), release: () => open(summaryOf("Done.")) };
}

/** A server that says that it has one slot. */
function local(script) {
  const intercept = ({ path }, response) =>
    path === "/props" && sendJson(response, 200, { default_generation_settings: { n_ctx: 16_000 }, total_slots: 1 });
  return rig({ window: 16_000, known: false, script: { intercept, ...script } });
}

test.each([
  ["in all", { summaries: 2 }, (n) => n],
  ["for one tenant", { summariesPerTenant: 2 }, () => "one"],
])("as many summaries run at once as the limit %s, and no more", async (_, limits, nameOf) => {
  const { upstream, pleat, release } = await holding(limits);
  const answers = Promise.all([0, 1, 2, 3].map((n) => pleat.chat(oversized(n), keyed(nameOf(n)))));
  await eventually(() =>
    expect([logged(pleat, "compaction start"), upstream.summaries().length > 1]).toEqual([4, true]),
  );
  await letJobsRun(pleat);
  expect(upstream.summaries()).toHaveLength(2);
  release();
  expect((await answers).map(({ action }) => action)).toEqual(Array(4).fill("compacted"));
});

test("a summary that a request waits for goes before those in the background", async () => {
  const { upstream, pleat, release } = await holding({ summaries: 1 });
  await pleat.chat(nearlyFull(), keyed("running"));
  await eventually(() => expect(upstream.summaries()).toHaveLength(1));
  await pleat.chat(nearlyFull(), keyed("background"));
  await letJobsRun(pleat);
  const waiting = pleat.chat(oversized(), keyed("waiting"));
  await eventually(() => expect(logged(pleat, "compaction start")).toBe(3));
  await letJobsRun(pleat);
  release();
  await Promise.all([waiting, pleat.idle()]);
  expect(upstream.summaries().map(({ headers }) => headers.authorization)).toEqual(
    ["running", "waiting", "background"].map((name) => keyed(name).authorization),
  );
});

test("background work does not pile up behind a slow summariser", async () => {
  const { upstream, pleat, release } = await holding({ summariesPerTenant: 1 });
  for (let n = 0; n < 6; n++) await pleat.chat(nearlyFull(n));
  release();
  await pleat.idle();
  expect(upstream.summaries()).toHaveLength(4);
});

test.each([
  ["of all tenants", { summaries: 1 }, (n) => n],
  ["of one tenant", { summariesPerTenant: 1 }, () => "one"],
])(
  "with too many conversations %s waiting for a summary, one more gets a digest at once",
  async (_, limits, nameOf) => {
    const { pleat, release } = await holding(limits, 2000);
    const answers = Array.from({ length: 17 }, (_, n) =>
      pleat.chat([...exchanges(10, 200, n), user("And?")], keyed(nameOf(n))),
    );
    expect(await Promise.race(answers)).toMatchObject({ status: 200, headers: { "x-pleat-degraded": "digest" } });
    release();
    expect((await Promise.all(answers)).filter(({ action }) => action === "compacted")).toHaveLength(16);
  },
);

test.each([
  ["a turn's time has run out", ({ path }) => path === "/props", 599_999],
  ["a call has failed after all of that time", ({ purpose }) => purpose === "summary", 600_000],
])("once %s, no turn waits for the summariser until it has answered in time", async (_, isSlow, ms) => {
  const [advance, back] = [stopClock(), gate()];
  const intercept = (request, response) => {
    if (!isSlow(request)) return false;
    upstream.script.intercept = () => false;
    advance(ms);
    return sendJson(response, request.purpose ? 500 : 404, {});
  };
  const config = configWith({ timeoutSeconds: 600, memoryFlush: { enabled: false } });
  const { upstream, pleat } = await rig({ window: 16_000, config, script: { intercept, summary: () => back.opened } });
  for (const seed of [1, 2, 3]) expect((await pleat.chat(oversized(seed))).headers["x-pleat-degraded"]).toBe("digest");
  back.open(summaryOf("Done."));
  await pleat.idle();
  expect((await pleat.chat(oversized(4))).action).toBe("compacted");
});

test("a turn stops waiting when its client has left, and the summary is still made", async () => {
  const { upstream, pleat, release } = await holding({});
  const client = new AbortController();
  const body = JSON.stringify({ model: "m", messages: oversized() });
  const request = { method: "POST", headers: keyed("sk-test"), body, signal: client.signal };
  fetch(`${pleat.url}/chat/completions`, request).catch(() => {});
  await eventually(() => expect(upstream.summaries()).toHaveLength(1));
  client.abort();
  await eventually(() => expect(pleat.logs).toContainEqual(expect.objectContaining({ status: 499 })));
  release();
  await pleat.idle();
  await pleat.chat(oversized());
  expect([upstream.summaries().length, upstream.seen().includes("Done.")]).toEqual([1, true]);
});

test("a local server gets no background work while it answers a user", async () => {
  const release = gate();
  const { upstream, pleat } = await local({ reply: () => release.opened });
  const answer = pleat.chat(nearlyFull());
  await eventually(() => expect([logged(pleat, "compaction start"), upstream.turns().length]).toEqual([1, 1]));
  await letJobsRun(pleat);
  expect(ownCalls(upstream)).toHaveLength(0);
  release.open("OK.");
  await Promise.all([answer, pleat.idle()]);
  expect(upstream.summaries()).toHaveLength(1);
});

test("a local server gets one call at a time, and one that a request waits for does not make way", async () => {
  const release = gate();
  const { upstream, pleat } = await local({ summary: () => release.opened, "memory-flush": () => release.opened });
  const waiting = pleat.chat(oversized());
  await eventually(() => expect(ownCalls(upstream).length).toBeGreaterThan(0));
  await pleat.chat([user("Meanwhile.")]);
  await letJobsRun(pleat);
  expect(ownCalls(upstream)).toHaveLength(1);
  release.open(summaryOf("Done."));
  expect((await waiting).action).toBe("compacted");
});

test("a summariser that is down is asked every third turn at the least, and at once after it has recovered", async () => {
  const intercept = ({ purpose }, response) => purpose && sendJson(response, 500, {});
  const { upstream, pleat } = await rig({ window: 16_000, script: { intercept } });
  const chat = pleat.conversation({ messages: exchanges(70) });
  const asked = [];
  for (let turn = 0; turn < 10; turn++) {
    if (turn === 9) upstream.script.intercept = () => false;
    await chat.say(`Turn ${turn}.`);
    await pleat.idle();
    if (upstream.requests.splice(0).some(({ purpose }) => purpose === "summary")) asked.push(turn);
  }
  expect(asked).toEqual([0, 1, 3, 6, 9]);
  await pleat.chat(nearlyFull(1));
  await pleat.idle();
  expect(upstream.summaries()).toHaveLength(1);
});
