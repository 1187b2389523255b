import { describe, expect, test } from "vitest";
import { savingsOf } from "../../src/archive/savings.js";
import { loadSettings } from "../../src/config/load.js";
import { filler } from "../support/histories.js";
import { startPleat, tempFolder } from "../support/pleat.js";
import { startUpstream } from "../support/upstream.js";

/** Dollars per million tokens. */
const PRICES = {
  dear: { input: 10, cacheRead: 1, output: 30 },
  cheap: { input: 0.1, cacheRead: 0.01, output: 0.4 },
  marked: { input: 10, cacheRead: 1, cacheWrite: 12.5, output: 30 },
  free: { input: 0, output: 0 },
};
const configFor = (baseUrl, compaction = {}) => ({
  models: { providers: { main: { baseUrl, models: Object.entries(PRICES).map(([id, cost]) => ({ id, cost })) } } },
  agents: { defaults: { compaction } },
});

describe("worked examples", () => {
  const turn = ([received, sent, cacheable, cacheableUnchanged], usage = {}, model = "dear", system = 0) => ({
    ...{ received, sent, cacheable, cacheableUnchanged },
    facts: { model, upstream: "main", usage, parts: { system, tools: 0 } },
  });
  const call = (model, usage) => ({ model, upstream: "main", usage });
  function savings(turns, calls = [], spent = { input: 0, output: 0 }) {
    const url = "http://127.0.0.1:1/v1";
    const { routes } = loadSettings({ cwd: tempFolder(), env: {}, config: configFor(url), flags: { upstream: url } });
    return savingsOf({ conversation: { model: "dear", spent }, turns, calls }, routes);
  }
  /** In millionths of a dollar, which are tokens times the prices above. */
  const saved = (...given) => Math.round(savings(...given).dollars * 1e6);

  const [WHOLE, FOLD, AFTER] = [
    [9000, 9000, 8000, 8000],
    [10_000, 3000, 0, 9000],
    [11_000, 4000, 3000, 10_000],
  ];

  test("a turn that goes whole saves nothing, whatever its upstream reports", () => {
    for (const usage of [{}, { input: 9400, cached: 0 }, { input: 8700, cached: 7680 }, { input: 9000, cached: 8900 }])
      expect(saved([turn(WHOLE, usage)])).toBe(0);
  });

  test("a fold loses the cache, and the turns after it save cached tokens", () => {
    // Whole: 1,000 × 10 + 9,000 × 1. As sent: 3,000 × 10.
    expect(saved([turn(FOLD)])).toBe(19_000 - 30_000);
    // Whole: 1,000 × 10 + 10,000 × 1. As sent: 1,000 × 10 + 3,000 × 1.
    expect(saved([turn(AFTER)])).toBe(20_000 - 13_000);
  });

  test("what the upstream reports as cached beats the estimate", () => {
    // As sent: 1,000 × 10 + 2,000 × 1.
    expect(saved([turn(FOLD, { input: 3000, cached: 2000 })])).toBe(19_000 - 12_000);
  });

  test("where the upstream's cache serves nothing, the whole history would have had none either", () => {
    const uncached = [WHOLE, FOLD, AFTER].map((figures) => turn(figures, { input: figures[1], cached: 0 }));
    expect(saved(uncached)).toBe((7000 + 7000) * 10);
  });

  test("a miss that the fold caused is not taken for a cache that serves nothing", () => {
    expect(saved([turn(WHOLE, { cached: 8000 }), turn(FOLD, { cached: 0 })])).toBe(19_000 - 30_000);
  });

  test("writing to the cache is paid for on both sides", () => {
    // Whole: 1,000 × 12.5 + 9,000 × 1. As sent: 3,000 × 12.5.
    expect(saved([turn(FOLD, { input: 3000, cached: 0, cacheWritten: 3000 }, "marked")])).toBe(21_500 - 37_500);
  });

  test("each turn and each call has its own model's price, and a call's cached tokens theirs", () => {
    const turns = [turn(AFTER), turn(AFTER, {}, "cheap")];
    const calls = [
      call("cheap", { input: 6000, output: 500 }),
      call("dear", { input: 6000, cached: 5000, output: 100 }),
    ];
    expect(saved(turns, calls)).toBe(7000 + 70 - (600 + 200) - (10_000 + 5000 + 3000));
    expect(savings(turns, calls)).toMatchObject({ ownTokens: 12_600, tokensNotSent: 14_000, unpriced: [] });
  });

  test("a free summariser costs nothing, and one with no price is named", () => {
    const calls = ["free", "unheard-of"].map((model) => call(model, { input: 6000, output: 500 }));
    expect([saved([turn(AFTER)], calls), savings([turn(AFTER)], calls).unpriced]).toEqual([7000, ["unheard-of"]]);
  });

  test("a paid summariser behind a free model is a loss", () => {
    const given = [[turn(AFTER, {}, "free")], [call("dear", { input: 6000, output: 500 })]];
    expect([saved(...given), savings(...given).share]).toEqual([-75_000, undefined]);
  });

  test("a client that has only its system text cached would have paid in full for its history", () => {
    expect(saved([turn([135_000, 35_000, 34_000, 134_000], { input: 35_000, cached: 20_000 }, "dear", 20_000)])).toBe(
      100_000 * 10,
    );
  });

  test("with no price for any turn there is only a share", () => {
    expect(savings([turn(AFTER, {}, "unheard-of")])).toMatchObject({ dollars: undefined, share: expect.closeTo(0.35) });
  });

  test("turns and calls from before records are priced at the conversation's latest model", () => {
    expect(saved([{ ...turn(AFTER), facts: undefined }], [], { input: 100, output: 10 })).toBe(7000 - 1300);
  });
});

/** What the upstream would bill for these prompts, with a prefix cache that works by whole messages. */
function bill(requests) {
  return requests.reduce((sum, { tokens, body }, at) => {
    const [before, { input, cacheRead }] = [requests[at - 1], PRICES[body.model]];
    const goesOn =
      before?.body.model === body.model &&
      JSON.stringify(body.messages).startsWith(JSON.stringify(before.body.messages).slice(0, -1));
    const cached = goesOn ? before.tokens : 0;
    return sum + ((tokens - cached) * input + cached * cacheRead) / 1e6;
  }, 0);
}

test.each([
  ["12 turns", Array(12).fill("dear"), {}, false],
  ["80 turns", Array(80).fill("dear"), {}, true],
  ["60 turns with a cheap summariser", Array(60).fill("dear"), { model: "main/cheap" }, true],
  ["80 turns, and one on a cheap model", [...Array(80).fill("dear"), "cheap"], {}, true],
])("the savings shown after %s are what the bills differ by", async (_, models, compaction, pays) => {
  const [upstream, direct] = [await startUpstream({ window: 4000 }), await startUpstream()];
  const pleat = await startPleat({ upstream, window: 4000, config: configFor(upstream.url, compaction) });
  const messages = [];
  for (const [turn, model] of models.entries()) {
    await pleat.conversation({ model, messages }).say(filler(300, turn));
    await pleat.idle();
    const body = JSON.stringify({ model, messages: messages.slice(0, -1) });
    await fetch(`${direct.url}/chat/completions`, { method: "POST", body });
  }
  const whole = bill(direct.turns());
  const saved = whole - bill(upstream.turns()) - bill(upstream.summaries()) - bill(upstream.flushes());
  const [, minus, dollars] = /(−?)\$([\d.]+)/.exec((await pleat.get("/pleat/ui")).text);
  expect(Math.abs((minus ? -dollars : +dollars) - saved)).toBeLessThan(whole * 0.05);
  expect(saved > 0).toBe(pays);
});
