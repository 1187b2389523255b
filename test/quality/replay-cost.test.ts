import { expect, test } from "vitest";
import { BatchDropper } from "../../src/replay/batch-dropper.js";
import { Tally } from "../../src/replay/tally.js";

const part = (json: string, tokens = 10, role = "user") => ({ json, text: json, tokens, role });
const names = (parts) => parts.map(({ json }) => json).join("");

test("the baseline drops to half of its room once that is passed, and then only grows", () => {
  const [history, dropper] = [[..."abcdefgh"].map((name) => part(name)), new BatchDropper(40)];
  const sent = history.map((_, at) => names(dropper.keep(history.slice(0, at + 1))));
  expect(sent).toEqual(["a", "ab", "abc", "abcd", "de", "def", "defg", "gh"]);
});

test("the baseline parts no result from its call, and keeps the newest group whatever its size", () => {
  const history = [part("a", 30), part("b", 10, "assistant"), part("c", 10, "tool"), part("d")];
  expect(names(new BatchDropper(40).keep(history))).toBe("d");
  expect(names(new BatchDropper(10).keep(history.slice(0, 3)))).toBe("bc");
});

test("Pleat's own calls are priced by the cache of the turns, which holds every prefix that it has seen", () => {
  const [tally, prompt] = [new Tally(), (letters: string) => [...letters].map((name) => part(name, 1e6))];
  for (const turn of ["abc", "axy"]) tally.add(prompt(turn), true, [], 0);
  tally.addOwnCall(prompt("abs"));
  // Its parts have all been seen, but never at the start.
  tally.addOwnCall(prompt("bc"));
  const score = tally.score({ input: 1, cacheRead: 0.1, output: 4 }, { input: 0, output: 1e6 });
  expect(score).toMatchObject({ summaryTokens: 6e6, summaryTokensCached: 2e6, cacheableShare: 1 / 6 });
  expect(score.cost).toBeCloseTo(8 + 3 * 0.1 + 4);
});
