// What the garbage collector must and must not take.
import { setImmediate } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect, onTestFinished, test } from "vitest";
import { RequestReader } from "../../src/request/reader.js";
import { eventually } from "../support/clock.js";
import { exchanges, gate, user } from "../support/histories.js";
import { configWith, rig } from "../support/pleat.js";
import { summaryOf } from "../support/upstream.js";

setFlagsFromString("--expose-gc");
const collect = runInNewContext("gc");

/** Past the mark for background work in a window of 16,000, and under the trigger. */
const NEARLY_FULL = [...exchanges(53), user("And?")];

test("a background job does not keep its finished request alive", async () => {
  const requests = [];
  const { read } = RequestReader.prototype;
  // Not a spy, which would keep each result.
  RequestReader.prototype.read = async function (...given) {
    const request = await read.apply(this, given);
    requests.push(new WeakRef(request));
    return request;
  };
  onTestFinished(() => {
    RequestReader.prototype.read = read;
  });
  const release = gate();
  const { upstream, pleat } = await rig({ window: 16_000, script: { summary: () => release.opened } });
  await pleat.chat(NEARLY_FULL);
  await eventually(() => expect(upstream.summaries()).toHaveLength(1));

  await eventually(async () => {
    await setImmediate();
    collect();
    expect(requests.map((request) => request.deref() === undefined)).toEqual([true]);
  });
  release.open(summaryOf("Done."));
});

test("a summary call times out although garbage was collected meanwhile", async () => {
  const summary = () => new Promise(() => collect());
  const config = configWith({ timeoutSeconds: 1, memoryFlush: { enabled: false } });
  const { pleat } = await rig({ window: 16_000, script: { summary }, config });
  await pleat.chat(NEARLY_FULL);
  await pleat.idle();
  expect(pleat.logs).toContainEqual(expect.objectContaining({ msg: "summary call failed", cause: "TimeoutError" }));
});
