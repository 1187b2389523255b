// Plain values for the pure planning code: no server, no tokenizer.
import fc from "fast-check";
import { budgetFor } from "../../src/context/budget.js";
import { RUNS, SEED } from "../support/runs.js";

export const SEEDED = { seed: SEED, numRuns: RUNS * 40 };

const ROLES = { u: "user", a: "assistant", c: "assistant", t: "tool", s: "system" };

/** From "u100 c20 t500 a50": a user, an assistant's call, its tool result and an assistant, with their tokens. */
export function historyOf(outline: string) {
  return outline.split(" ").map((word, at) => ({
    role: ROLES[word[0]],
    text: `Message ${at}.`,
    calls: word[0] === "c" ? [{ id: "call", name: "run", arguments: "{}" }] : [],
    callId: word[0] === "t" ? "call" : undefined,
    media: [],
    tokens: Number(word.slice(1)),
    hash: `hash${at}`,
    from: at * 1000,
    to: at * 1000 + 999,
  }));
}

/** `count` exchanges of 200 tokens, and a question of 100. */
export const chatOf = (count: number) => historyOf(`${"u100 a100 ".repeat(count)}u100`);

const size = fc.oneof({ weight: 9, arbitrary: fc.integer({ min: 5, max: 600 }) }, fc.integer({ min: 600, max: 9000 }));
const round = fc.tuple(size, fc.array(size, { minLength: 1, maxLength: 3 }));
const turn = fc.tuple(size, fc.array(round, { maxLength: 4 }), size);

export const histories = fc.array(turn, { minLength: 1, maxLength: 14, size: "max" }).map((turns) => {
  const words = turns.flatMap(([asked, rounds, answer]) => [
    `u${asked}`,
    ...rounds.flatMap(([call, results]) => [`c${call}`, ...results.map((result) => `t${result}`)]),
    `a${answer}`,
  ]);
  return historyOf(words.slice(0, -1).join(" "));
});

/** With none of the `changes`: background work at 6,500, a switch at 7,500, a wait at 8,750 and a tail of 2,250. */
export const budgetWith = (changes = {}) =>
  budgetFor({
    window: 10_000,
    reserveTokens: 20_000,
    keepRecentTokens: 20_000,
    ratio: 1,
    fixed: 0,
    silent: false,
    ...changes,
  });

export const checkpointAt = (cut: number, changes = {}) => ({
  id: `at ${cut}`,
  kind: "summary",
  trigger: "threshold",
  cut,
  generation: 1,
  text: "The record.",
  tokens: 500,
  window: 10_000,
  allowance: 2250,
  ...changes,
});

export const tokensOf = (messages) => messages.reduce((sum, { tokens }) => sum + tokens, 0);
