import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { Scheduler } from "../../src/compaction/summary/scheduler.js";
import { eventually } from "../support/clock.js";
import { gate } from "../support/histories.js";
import { configWith } from "../support/pleat.js";
import { folding, long, ownCalls } from "./rig.js";

const { signal } = new AbortController();
const job = () => ({ account: "a", signal });

/** A scheduler whose calls run until they are interrupted. */
function holding(summariesPerTenant) {
  const [scheduler, running] = [new Scheduler({ summaries: 8, summariesPerTenant }), []];
  const hold = (purpose) => (stop) =>
    new Promise((_, reject) => {
      running.push(purpose);
      stop.addEventListener("abort", () => reject(running.splice(running.indexOf(purpose), 1)));
    });
  const start = async (purpose, count) => {
    for (let n = 0; n < count; n++) scheduler.run({ purpose, context: job(), signal }, undefined, hold(purpose));
    await setImmediate();
    return running.toSorted();
  };
  return { scheduler, start };
}

test("notes take at most half of the slots, and give up only those that summaries need", async () => {
  const { start } = holding(4);
  expect(await start("memory-flush", 4)).toEqual(["memory-flush", "memory-flush"]);
  expect(await start("summary", 3)).toEqual(["memory-flush", "summary", "summary", "summary"]);
  expect(await start("summary", 2)).toEqual(Array(4).fill("summary"));
});

test("with one slot, all chunks of a summary come before its notes", async () => {
  const { upstream, pleat } = await folding({}, configWith({}, { limits: { summariesPerTenant: 1 } }));
  await pleat.chat([...long().slice(0, -1), ...long(1)]);
  expect(
    ownCalls(upstream)
      .map(({ purpose }) => purpose)
      .join(),
  ).toMatch(/^(summary,){2,}(memory-flush,?)+$/);
});

test("notes that hang keep no conversation from its summary", async () => {
  const notes = gate();
  const { upstream, pleat } = await folding({ "memory-flush": () => notes.opened });
  const answers = Promise.all([0, 1, 2, 3, 4, 5].map((seed) => pleat.chat(long(seed))));
  await eventually(() => expect(upstream.summaries()).toHaveLength(6));
  notes.open("NO_REPLY");
  expect((await answers).map(({ action }) => action)).toEqual(Array(6).fill("compacted"));
});

test("a long pause holds no slot, and ends when a turn begins to wait", async () => {
  const { scheduler, start } = holding(1);
  const context = job();
  const paused = scheduler.pause({ purpose: "summary", context, signal }, 60_000);
  expect(await start("summary", 1)).toEqual(["summary"]);
  expect(await Promise.race([paused, "still paused"])).toBe("still paused");
  scheduler.hurry(context);
  expect(await paused).toBe(false);
});
