import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { manualCut, plan } from "../../src/context/plan.js";
import { budgetWith, chatOf, checkpointAt, histories, historyOf, SEEDED, tokensOf } from "./values.js";

const planFor = (history, changes = {}) =>
  plan({ history, checkpoints: [], budget: budgetWith(), generation: 0, mode: "ahead", pending: false, ...changes });

describe("whether to fold", () => {
  test.each([
    ["not up to the first mark", 32, {}, undefined],
    [
      "in the background past it, leaving room for the tail to grow",
      33,
      {},
      { cut: 54, urgent: false, trigger: "ahead" },
    ],
    ["still in the background past the trigger", 43, {}, { cut: 66, urgent: false, trigger: "ahead" }],
    ["at once where the turn cannot go on", 44, {}, { cut: 68, urgent: true, trigger: "threshold" }],
    ["without background work, not up to the trigger", 37, { mode: "blocking" }, undefined],
    [
      "without background work, at once past it",
      38,
      { mode: "blocking" },
      { cut: 56, urgent: true, trigger: "threshold" },
    ],
    ["at once after a refusal", 38, { mode: "refused" }, { cut: 56, urgent: true, trigger: "overflow" }],
    ["never with compaction off", 90, { mode: "idle" }, undefined],
    ["never where the system prompt fills the window", 90, { budget: budgetWith({ fixed: 9900 }) }, undefined],
    [
      "to half of the byte limit once that is reached",
      10,
      { maxActiveBytes: 20_000 },
      { cut: 12, urgent: true, trigger: "bytes" },
    ],
  ])("%s", (_, exchanges, changes, fold) => expect(planFor(chatOf(exchanges), changes).fold).toEqual(fold));

  test("not where a checkpoint would cost as much as it replaces", () => {
    expect(planFor(historyOf("u50 a50 u9500")).fold).toBeUndefined();
    expect(planFor(historyOf("u100 a100 u9500")).fold).toMatchObject({ cut: 2 });
  });

  test("to a shorter tail where the checkpoint must carry a split turn's request", () => {
    const loopAfter = (request) => historyOf(`u3000 a10 u${request}${" c100 t100".repeat(40)}`);
    const tails = [10, 1000].map(loopAfter).map((history) => tokensOf(history.slice(planFor(history).fold.cut)));
    expect(tails).toEqual([1600, 600]);
  });

  test("again at the same cut, where the checkpoint was made for a far larger window", () => {
    const withAllowance = (allowance) =>
      planFor(historyOf("u9000 a50 u5000"), { checkpoints: [checkpointAt(2, { tokens: 4000, allowance })] });
    expect([withAllowance(2250).fold, withAllowance(12_000).fold?.cut]).toEqual([undefined, 2]);
  });
});

describe("which checkpoint the view uses", () => {
  const ahead = checkpointAt(50, { trigger: "ahead" });
  test.each([
    ["the newest that fits", 45, [checkpointAt(60), checkpointAt(40)], {}, 60],
    ["the smallest where none fits", 90, [checkpointAt(60, { tokens: 5000 }), checkpointAt(50)], {}, 50],
    ["no draft", 45, [checkpointAt(60, { kind: "draft" }), checkpointAt(40)], {}, 40],
    ["none made ahead, while the old view fits", 37, [ahead], {}, undefined],
    ["one made ahead, once it does not", 38, [ahead], {}, 50],
    ["one made ahead, after a refusal", 37, [ahead], { mode: "refused" }, 50],
    ["one made ahead, once it has been used", 37, [ahead], { generation: 1 }, 50],
    [
      "none from a smaller window, where the history fits whole",
      20,
      [checkpointAt(20, { window: 4000 })],
      {},
      undefined,
    ],
    [
      "one that the user asked for, whatever the window",
      20,
      [checkpointAt(20, { window: 4000, boundTo: "c" })],
      {},
      20,
    ],
    ["none that leaves no tail", 20, [checkpointAt(41)], {}, undefined],
    ["one that leaves no tail, before the next message has come", 20, [checkpointAt(41)], { pending: true }, 41],
  ])("%s", (_, exchanges, checkpoints, changes, cut) =>
    expect(planFor(chatOf(exchanges), { checkpoints, ...changes }).checkpoint?.cut).toBe(cut),
  );

  test.each([
    ["the ready one, when the turn that the old one splits ends", "a10 u10", 7, 5],
    ["the old one while that turn goes on", "c10 t10", 7, 3],
    ["the old one where that turn had ended before", "a10 u10 a10 u10", 9, 3],
  ])("%s", (_, more, lastLength, cut) => {
    const checkpoints = [checkpointAt(5, { trigger: "ahead", generation: 2 }), checkpointAt(3)];
    const history = historyOf(`u10 c10 t9000 c10 t10 c10 t10 ${more}`);
    expect(planFor(history, { checkpoints, generation: 1, lastLength }).checkpoint.cut).toBe(cut);
  });

  test("none that would part a result from its call", () => {
    const checkpoints = [checkpointAt(2), checkpointAt(1)];
    expect(planFor(historyOf("u9000 c10 t10 a10 u10"), { checkpoints }).checkpoint.cut).toBe(1);
  });

  test("no second fold starts while one made ahead waits for its turn", () => {
    expect(planFor(chatOf(37), { checkpoints: [ahead] })).toEqual({
      checkpoint: undefined,
      size: 7500,
      fold: undefined,
      ready: ahead,
    });
  });

  test("the size counts the system text, pinned messages, the checkpoint and the tail", () => {
    const history = chatOf(45).with(3, { ...chatOf(45)[3], pin: "unread", tokens: 7 });
    const { size } = planFor(history, { checkpoints: [checkpointAt(80)], budget: budgetWith({ fixed: 30 }) });
    expect(size).toBe(30 + 7 + 500 + 1100);
  });
});

test.each([
  ["nothing", "u10 a10 u10 a10", 4],
  ["nothing", "u10 a10 u10 c10", 3],
  ["turn", "u10 a10 u10 c10 t10", 2],
  ["tail", "u3000 a10 u10 a10", 2],
  ["tail", "u10 a10 u10 a10", undefined],
])("a manual compaction that keeps %s of %s cuts at %s", (keep, outline, cut) =>
  expect(manualCut(historyOf(outline), undefined, budgetWith(), keep)).toBe(cut),
);

test("a fold moves the cut forward to the start of a group, and its tail fits unless it is the newest group", () => {
  const property = fc.property(histories, fc.nat(), (history, place) => {
    const starts = history.flatMap(({ role }, at) => (role === "user" && at > 0 ? at : []));
    const checkpoints = starts.length > 0 && place % 2 ? [checkpointAt(starts[place % starts.length])] : [];
    const { fold, checkpoint } = planFor(history, { checkpoints, mode: "blocking" });
    fc.pre(fold !== undefined);
    expect(fold.cut).toBeGreaterThan(checkpoint?.cut ?? 0);
    expect(history[fold.cut].role).not.toBe("tool");
    if (tokensOf(history.slice(fold.cut)) > 2250)
      expect(fold.cut).toBe(history.findLastIndex(({ role }) => role !== "tool"));
  });
  fc.assert(property, SEEDED);
});

test("once an urgent fold is made, the next plan uses it and asks for no other", () => {
  const property = fc.property(histories, (history) => {
    const { fold } = planFor(history, { mode: "blocking" });
    fc.pre(fold !== undefined);
    const made = checkpointAt(fold.cut, { tokens: 2250 });
    expect(planFor(history, { mode: "blocking", checkpoints: [made] })).toMatchObject({
      checkpoint: made,
      fold: undefined,
    });
  });
  fc.assert(property, SEEDED);
});
