import { expect, test } from "vitest";
import { retryDelay, shareAllowed } from "../../src/compaction/summary/rate-limits.js";
import { stopClock } from "../support/clock.js";
import { oversized } from "../support/folding.js";
import { tokensIn } from "../support/tokens.js";
import { long, refusing, summarising } from "./rig.js";

const refusal = (message, headers = {}, status = 429) => ({
  status,
  headers,
  text: JSON.stringify({ error: { message } }),
});

test.each([
  ["", { "retry-after": "2" }, 2000],
  ["", { "retry-after": "2", "retry-after-ms": "1500" }, 1500],
  ["", { "retry-after": "Tue, 01 Jan 2030 00:00:30 GMT", date: "Tue, 01 Jan 2030 00:00:00 GMT" }, 30_000],
  ["", { "retry-after": "Mon, 01 Jan 2001 00:00:00 GMT" }, 0],
  ["", { "retry-after": "99999999" }, 3_600_000],
  ["", { "retry-after": "soon" }, undefined],
  ["Please try again in 1m4.5s.", {}, 64_500],
  ["Please try again in 250ms.", {}, 250],
  ["Please retry after 6 seconds.", {}, 6000],
])("%j with %j asks for %s ms", (message, headers, ms) => {
  expect(retryDelay(refusal(message, headers))).toBe(ms);
});

test.each([
  ["Too much on tokens per min (TPM): Limit 5,000, Requested 10,000.", 0.45],
  ["This would exceed your rate limit of 5,000 input tokens per minute.", 0.45],
  ["Quota exceeded for metric: input_token_count, limit: 5000", 0.45],
  ["Request too large for your token quota.", 0.6],
  ["On tokens per minute (TPM): Limit 12000, Used 9000, Requested 10000.", undefined],
  ["On requests per day: Limit 1000, Used 1000.", undefined],
])("after %j, the share of 10,000 tokens to send is %s", (message, share) => {
  expect(shareAllowed(refusal(message), 10_000)).toBe(share);
});

test("a delay may stand in an error's details, and a quota in a header of any such name", () => {
  const text = JSON.stringify([{ error: { message: "Quota.", details: [{ retryDelay: "2s" }] } }]);
  expect(retryDelay({ status: 429, headers: {}, text })).toBe(2000);
  for (const name of ["x-ratelimit-limit-tokens-minute", "anthropic-ratelimit-input-tokens-limit"]) {
    const headers = { [name]: "5000", "x-ratelimit-limit-tokens-day": "900000", "x-ratelimit-remaining-tokens": "600" };
    expect(shareAllowed(refusal("Slow down.", headers), 10_000)).toBe(0.45);
  }
});

test.each([429, 503])("a short retry-after on a %i is waited out", async (status) => {
  const times = [];
  const script = refusing(() => times.push(performance.now()) === 1 && "Busy.", status, { "retry-after-ms": "200" });
  const { pleat } = await summarising(script);
  expect((await pleat.chat(long())).action).toBe("compacted");
  expect(times[1] - times[0]).toBeGreaterThan(190);
});

test("no turn waits out a long one, and the model is left alone until it is over", async () => {
  const advance = stopClock();
  const { upstream, pleat } = await summarising(
    refusing((_, { ordinal }) => ordinal === 1 && "Busy.", 429, { "retry-after": "60" }),
  );
  for (const seed of [0, 1]) expect((await pleat.chat(long(seed))).headers["x-pleat-degraded"]).toBe("digest");
  expect(upstream.summaries()).toHaveLength(1);
  advance(60_000);
  expect((await pleat.chat(long(2))).action).toBe("compacted");
});

test("a model that is always busy is asked only a few times", async () => {
  const { upstream, pleat } = await summarising(refusing(() => "Busy.", 429, { "retry-after": "0" }));
  expect([(await pleat.chat(long())).action, upstream.summaries().length]).toEqual(["degraded", 4]);
});

test.each([413, 429])("chunks shrink to a limit on tokens a minute (%i), and the window stays", async (status) => {
  const sizeOf = (body) => tokensIn(JSON.stringify(body.messages)) + body.max_tokens;
  const why = (body) => sizeOf(body) > 4000 && `On tokens per minute (TPM): Limit 4000, Requested ${sizeOf(body)}.`;
  const { upstream, pleat } = await summarising(refusing(why, status, { "retry-after": "60" }), {}, 16_000);
  for (const seed of [0, 1]) expect((await pleat.chat(oversized(seed))).action).toBe("compacted");
  expect(upstream.summaries().filter(({ answered }) => !answered)).toHaveLength(1);
  expect((await pleat.chat(long(2))).action).toBe("none");
});
