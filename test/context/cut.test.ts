import fc from "fast-check";
import { expect, test } from "vitest";
import { findCut } from "../../src/context/cut.js";
import { requestAt } from "../../src/history/turns.js";
import { histories, historyOf, SEEDED, tokensOf } from "./values.js";

test.each([
  ["everything stays where everything fits", "u10 a10 u10", 0, 30, 0],
  ["the tail starts at a user message", "u10 a10 u10 a10 u10", 0, 40, 2],
  ["a turn is split where that would waste over half of the tail", "u10 c10 t10 c10 t10 a10 u10", 0, 40, 3],
  ["a call stays with all of its results", "u10 c10 t10 t10 c10 t10", 0, 45, 4],
  ["a system note stays with what precedes it", "u10 a10 s10 c10", 0, 20, 3],
  ["a prefill stays with its question", "u10 a10 u900 a10", 0, 20, 2],
  ["a prefill stays with the results that it follows", "u10 c10 t10 c10 t900 a10 s10", 0, 20, 3],
  ["a prefill may be several short messages", "u10 a10 u900 a10 a10", 0, 20, 2],
  ["after a long one, only the assistant's last message is a prefill", "u10 a900 a10 a10", 0, 20, 2],
  ["the newest group stays whatever its size", "u10 c10 t900", 0, 5, 1],
  ["nothing before the floor comes back", "u10 a10 u10 a10 u10", 2, 500, 2],
  ["a floor inside the newest group is the cut", "u10 c10 t10", 2, 500, 2],
])("%s", (_, outline, floor, keep, cut) => expect(findCut(historyOf(outline), floor, keep)).toBe(cut));

test("a cut inside a turn names the user message that started it, and any other names none", () => {
  const history = historyOf("u1 a1 u1 c1 t1 a1");
  expect([1, 2, 3, 5, 6].map((cut) => requestAt(history, cut))).toEqual([[0], [], [2], [2], []]);
});

test("a cut parts no result from its call, and its tail fits unless it is the newest group", () => {
  const property = fc.property(histories, fc.nat(12_000), (history, keep) => {
    const cut = findCut(history, 0, keep);
    expect(["user", "assistant"]).toContain(history[cut].role);
    if (tokensOf(history.slice(cut)) > keep) expect(cut).toBe(history.findLastIndex(({ role }) => role !== "tool"));
  });
  fc.assert(property, SEEDED);
});

test("the tail has at least half of the longest one that fits", () => {
  const property = fc.property(histories, fc.nat(12_000), (history, keep) => {
    const tails = history.flatMap(({ role }, at) => (role === "tool" ? [] : tokensOf(history.slice(at))));
    const longest = Math.max(0, ...tails.filter((tokens) => tokens <= keep));
    expect(tokensOf(history.slice(findCut(history, 0, keep))) * 2).toBeGreaterThanOrEqual(longest);
  });
  fc.assert(property, SEEDED);
});
