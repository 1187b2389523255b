// Conversations go on while the log fails at seeded moments, and every line is either written whole or counted.
import fc from "fast-check";
import { expect, test } from "vitest";
import { loadSettings } from "../../src/config/load.js";
import { listen } from "../../src/server.js";
import { createLog, reportingLosses } from "../../src/telemetry/log.js";
import { LogOutput } from "../../src/telemetry/output.js";
import { clientOf } from "../support/client.js";
import { eventually } from "../support/clock.js";
import { bodyIn, DIALECT_NAMES, sendIn } from "../support/dialects.js";
import { assistant, filler, user } from "../support/histories.js";
import { tempFolder } from "../support/pleat.js";
import { RUNS, SEED } from "../support/runs.js";
import { startUpstream } from "../support/upstream.js";

const LIMIT = 500;

/** From a turn on, the disk or pipe takes `room` more bytes, at most `bite` at a time, and then fails with `code`. */
const fault = fc.record({
  code: fc.constantFrom("ENOSPC", "EAGAIN", "EPIPE", "EIO", "EBADF"),
  room: fc.oneof(fc.constant(0), fc.nat(400), fc.constant(Number.POSITIVE_INFINITY)),
  bite: fc.integer({ min: 1, max: 300 }),
});
const step = fc.record({
  fault: fc.option(fault, { nil: undefined, freq: 2 }),
  stream: fc.boolean(),
  tokens: fc.integer({ min: 100, max: 700 }),
});

test("promise 6: a failing log fails no turn, holds little, and accounts for each line", async () => {
  const upstream = await startUpstream({ window: 3000 });
  const healthy = () => ({ room: Number.POSITIVE_INFINITY, bite: 4096 });
  const [written, logged, notices] = [[], [], []];
  let sink = healthy();
  const output = new LogOutput((bytes) => {
    const taken = Math.min(bytes.length, sink.room, sink.bite);
    if (taken === 0) throw Object.assign(new Error(), { code: sink.code });
    sink.room -= taken;
    written.push(bytes.slice(0, taken));
    return taken;
  }, LIMIT);
  reportingLosses(output, { write: (line) => notices.push(JSON.parse(line).cause) });
  const write = (line) => {
    logged.push(line);
    output.write(line);
  };
  const dataDir = tempFolder();
  const flags = { upstream: upstream.url, port: "0", contextWindow: "3000", dataDir };
  const server = await listen(loadSettings({ cwd: dataDir, env: {}, flags }), createLog("debug", { write }));
  const seen = { compactions: 0, gaps: 0 };
  let tenants = 0;

  const property = fc.asyncProperty(fc.array(step, { minLength: 15, maxLength: 30 }), async (steps) => {
    const [name, history] = [DIALECT_NAMES[tenants % DIALECT_NAMES.length], []];
    const headers = { key: `sk-${tenants++}` };
    for (const [at, { fault, stream, tokens }] of steps.entries()) {
      if (fault) sink = { ...fault };
      history.push(user(filler(tokens, at)));
      const answer = await sendIn(name, clientOf(server.origin), bodyIn(name, history, { stream }), headers);
      expect([answer.error, answer.said]).toEqual([undefined, "OK."]);
      history.push(assistant(answer.said));
      expect(output.heldBytes).toBeLessThan(LIMIT + Math.max(200, ...logged.map((line) => Buffer.byteLength(line))));
      if (answer.action === "compacted") seen.compactions++;
    }
    await server.idle();
    sink = healthy();
    await eventually(() => expect(output.heldBytes).toBe(0));

    const lines = Buffer.concat(written.splice(0))
      .toString()
      .split(/(?<=\n)/);
    for (const line of lines) {
      const { dropped } = JSON.parse(line);
      if (dropped) seen.gaps++;
      if (dropped) expect(logged.splice(0, dropped)).toHaveLength(dropped);
      else expect(line).toBe(logged.shift());
    }
    expect(logged).toEqual([]);
    upstream.requests.length = 0;
  });
  await fc.assert(property, { seed: SEED, numRuns: RUNS, endOnFailure: true }).finally(() => server.close());
  expect(Math.min(seen.compactions, seen.gaps)).toBeGreaterThan(0);
  expect(notices.length).toBeGreaterThanOrEqual(seen.gaps);
});

test("draining waits for a reader that is behind", async () => {
  let [text, tries] = ["", 0];
  const output = new LogOutput((bytes) => {
    if (++tries < 4) throw Object.assign(new Error(), { code: "EAGAIN" });
    text += Buffer.from(bytes);
    return bytes.length;
  });
  output.write("stopped\n");
  await output.drain();
  expect(text).toBe("stopped\n");
});
