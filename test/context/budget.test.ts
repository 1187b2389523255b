import fc from "fast-check";
import { expect, test } from "vitest";
import { budgetWith, SEEDED } from "./values.js";

test("a large window keeps the reserve free, and caps the checkpoint and the tail", () => {
  expect(budgetWith({ window: 128_000, fixed: 8000 })).toEqual({
    window: 128_000,
    workingWindow: 128_000,
    carry: 50_000,
    ratio: 1,
    fixed: 8000,
    silent: false,
    ahead: 95_200,
    trigger: 108_000,
    wait: 118_000,
    limit: 127_984,
    target: 68_000,
    room: 100_000,
    tail: 20_000,
    checkpoint: 12_000,
    noRoom: false,
  });
});

test.each([
  ["the reserve is at most a quarter of the window", {}, { ahead: 6500, trigger: 7500, wait: 8750, checkpoint: 2250 }],
  ["an output cap above the reserve takes its place", { outputCap: 4000 }, { trigger: 6000, wait: 6000 }],
  ["an output cap of half the window or more takes a quarter", { outputCap: 5000, reserveTokens: 0 }, { wait: 7500 }],
  ["an output cap between the two takes less than it asks for", { outputCap: 4500 }, { trigger: 6750 }],
  [
    "a large system prompt leaves history a third of the rest",
    { fixed: 9084 },
    { room: 300, ahead: 9324, noRoom: false },
  ],
  ["a system prompt that fills the window leaves no room", { fixed: 9900 }, { noRoom: true }],
  ["a server that cuts silently gets a margin, and turns wait sooner", { silent: true }, { limit: 9000, wait: 7500 }],
  [
    "sizes are in estimated tokens, and the window in the model's",
    { ratio: 2 },
    { window: 10_000, trigger: 3750, limit: 4992, tail: 5000 },
  ],
  ["a retry's ceiling stands in for the window", { ceiling: 4000 }, { window: 10_000, trigger: 3000, limit: 3984 }],
  ["maxHistoryShare limits the tail", { maxHistoryShare: 0.1 }, { tail: 1000 }],
])("%s", (_, changes, expected) => expect(budgetWith(changes)).toMatchObject(expected));

const inputs = fc.record({
  window: fc.integer({ min: 128, max: 2_000_000 }),
  reserveTokens: fc.nat(100_000),
  outputCap: fc.option(fc.nat(300_000), { nil: undefined }),
  ratio: fc.integer({ min: 5, max: 80 }).map((tenths) => tenths / 10),
  fixed: fc.nat(50_000),
  silent: fc.boolean(),
});

test("wherever there is room, the marks stand in order and inside the window", () => {
  const property = fc.property(inputs, (input) => {
    const { fixed, target, ahead, trigger, wait, limit, checkpoint, noRoom } = budgetWith(input);
    fc.pre(!noRoom);
    const marks = [fixed + checkpoint, target, ahead, trigger, wait, limit, input.window / input.ratio].map(
      Math.fround,
    );
    expect(marks).toEqual(marks.toSorted((a, b) => a - b));
  });
  fc.assert(property, SEEDED);
});

test("a larger window never has less room", () => {
  const property = fc.property(inputs, fc.nat(100_000), (input, more) => {
    expect(budgetWith({ ...input, window: input.window + more }).room).toBeGreaterThan(budgetWith(input).room - 1e-6);
  });
  fc.assert(property, SEEDED);
});
