import { expect, test } from "vitest";
import { fused } from "../../src/recall/meaning/fusion.js";
import { assistant, user } from "../support/histories.js";
import { folded, meaningRig, NAMED } from "./rig.js";

const WORDS = Float32Array.of(0, 4, 0, 1, 2);

test("a model's range of cosines makes no difference, and a passage with no vector keeps its score", () => {
  const wide = Float32Array.of(0.75, 0, 0.125, Number.NaN, -0.125);
  const narrow = wide.map((cosine) => 0.75 + cosine / 8);
  const scores = [...fused(WORDS, wide)];
  expect([...fused(WORDS, narrow)]).toEqual(scores.map((score) => expect.closeTo(score, 4)));
  expect(scores).toEqual([expect.toSatisfy((score) => score > 4), 4, 0, 1, 2]);
});

test("a model that gives every text the same vector changes nothing", () => {
  expect(fused(WORDS, new Float32Array(5).fill(0.9))).toEqual(WORDS);
});

test.each([
  ["a remark", "I saw a dog today.", []],
  ["a question that nothing folded is close to", "Which volcano erupted?", []],
  ["a question about what is at hand", "Which dog?", [user("Hi."), assistant("Here is a dog.")]],
])("meaning alone has nothing quoted for %s", async (_, message, atHand) => {
  const { pleat, upstream } = await meaningRig();
  await pleat.fold();
  await pleat.chat([...folded(), ...atHand, user(message)], NAMED);
  expect(upstream.seen()).not.toContain("<recalled>");
});
