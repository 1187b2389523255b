// What the garbage collector must and must not take.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect, onTestFinished, test } from "vitest";
import { RequestReader } from "../../src/request/reader.js";
import { eventually } from "../support/clock.js";
import { exchanges, gate, user } from "../support/histories.js";
import { configWith, rig, tempFolder } from "../support/pleat.js";
import { summaryOf } from "../support/upstream.js";

setFlagsFromString("--expose-gc");
const collect = runInNewContext("gc");

/** Past the mark for background work in a window of 16,000, and under the trigger. */
const NEARLY_FULL = [...exchanges(53), user("And?")];

/** Gives a check that waits until the one request that was read has been collected. */
function watchRequest() {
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
  return () =>
    eventually(async () => {
      await setImmediate();
      collect();
      expect(requests.map((request) => request.deref() === undefined)).toEqual([true]);
    });
}

test("a background job does not keep its finished request alive", async () => {
  const collected = watchRequest();
  const release = gate();
  const { upstream, pleat } = await rig({ window: 16_000, script: { summary: () => release.opened } });
  await pleat.chat(NEARLY_FULL);
  await eventually(() => expect(upstream.summaries()).toHaveLength(1));
  await collected();
  release.open(summaryOf("Done."));
});

test("nor do the timers of a compaction that an engine delegated", async () => {
  const collected = watchRequest();
  const path = join(tempFolder(), "engine.mjs");
  writeFileSync(
    path,
    `import { delegateCompactionToRuntime as compact } from "openclaw/plugin-sdk/core";
    export default (api) => api.registerContextEngine("e", () => ({ info: {}, assemble: (given) => given, compact }));`,
  );
  const config = { plugins: { load: { paths: [path] }, slots: { contextEngine: "e" } } };
  const { pleat } = await rig({ window: 16_000, config });
  expect((await pleat.chat([...exchanges(10), user("/compact")])).message.content).toContain("Compacted");
  await collected();
});

test("a summary call times out although garbage was collected meanwhile", async () => {
  const summary = () => new Promise(() => collect());
  const config = configWith({ timeoutSeconds: 1, memoryFlush: { enabled: false } });
  const { pleat } = await rig({ window: 16_000, script: { summary }, config });
  await pleat.chat(NEARLY_FULL);
  await pleat.idle();
  expect(pleat.logs).toContainEqual(expect.objectContaining({ msg: "summary call failed", cause: "TimeoutError" }));
});
