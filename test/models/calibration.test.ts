import fc from "fast-check";
import { expect, test } from "vitest";
import { Calibration } from "../../src/models/calibration.js";
import { SEEDED } from "../context/values.js";

/** The prompts of a chat that grows by 300 tokens a turn, as `count` reports them. */
const turns = (length: number, count: (size: number) => number, first = 5000) =>
  Array.from({ length }, (_, n) => ({ estimated: first + n * 300, reported: count(first + n * 300) }));
const times = (ratio: number) => (size: number) => size * ratio;

function ratioAfter(silent: boolean, ...runs) {
  const calibration = new Calibration();
  for (const sample of runs.flat()) calibration.observe(sample, silent);
  return calibration.ratio(0);
}

test.each([
  ["a usual tokenizer is learned from one count", [turns(1, times(1.4))], 1.4],
  ["a tokenizer that counts double is learned from three", [turns(3, times(2))], 2],
  ["a thrifty tokenizer is learned from three", [turns(3, times(0.6))], 0.6],
  ["a first count with a search in it is set aside", [turns(1, (size) => size + 20_000)], 1],
  ["so is a first count that leaves out a cached part", [turns(1, times(0.55))], 1],
  ["so are twenty searches in a row", [turns(2, times(1.2)), turns(20, (size) => size * 1.2 + 6000)], 1.2],
  ["so is the same request twenty times", [Array(20).fill(turns(1, times(3))[0])], 1],
  ["so are five turns that read the prompt five times", [turns(1, times(1)), turns(5, times(5))], 1],
  ["so is a count that stands still", [turns(1, times(1)), turns(12, () => 5000, 6500)], 1],
  ["a usual count ends a run", [turns(2, times(2)), turns(1, times(1)), turns(2, times(2))], 1],
  ["a wrong first count is outvoted", [turns(1, times(1.45)), turns(3, times(1))], 1],
])("%s", (_, runs, ratio) => expect(ratioAfter(false, ...runs)).toBeCloseTo(ratio));

test.each([
  ["a dear tokenizer is learned from one count", [turns(1, times(4))], 4],
  ["five low counts in a row lower nothing", [turns(1, times(3)), turns(5, times(1.6))], 3],
  ["truncated counts never do", [turns(1, times(3)), turns(12, () => 8000)], 3],
  ["a count that was too high is outvoted", [turns(1, times(4)), turns(6, times(1))], 1],
])("on a silent server, %s", (_, runs, ratio) => expect(ratioAfter(true, ...runs)).toBeCloseTo(ratio));

test("tiny prompts do not wash out what large ones have shown", () => {
  const titles = Array(10).fill({ estimated: 30, reported: 75 });
  expect(ratioAfter(true, turns(1, times(3)), titles)).toBeGreaterThan(2.9);
});

test("a refusal's count is believed at once", () => {
  const calibration = new Calibration();
  calibration.observe({ estimated: 5000, reported: 5000 }, false);
  calibration.correct({ estimated: 9000, reported: 27_000 });
  expect(calibration.ratio(0)).toBe(3);
});

test("searches of any size, on any turns after the first, leave the ratio of a growing chat near the truth", () => {
  const search = fc.oneof(fc.constant(0), fc.integer({ min: 5000, max: 40_000 }));
  const property = fc.property(
    fc.integer({ min: 9, max: 14 }),
    fc.array(search, { maxLength: 20 }),
    (tenths, searches) => {
      const honest = turns(searches.length + 1, times(tenths / 10));
      const counts = honest.map((turn, n) => ({ ...turn, reported: turn.reported + (searches[n - 1] ?? 0) }));
      expect(ratioAfter(false, counts)).toBeCloseTo(tenths / 10);
    },
  );
  fc.assert(property, SEEDED);
});
