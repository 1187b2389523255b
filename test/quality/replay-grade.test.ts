import { expect, test } from "vitest";
import { grade, PASS_MARK } from "../../src/replay/grade.js";

const AMOUNTS = "; tea 4.5; tea 3.25; lunch_out 1200";

test.each([
  ["case, endings and markup do not count", "Renew passport", "You are **renewing** your Passports.", 1],
  ["each part of a list weighs the same", "Renew passport; Call Ida; Fix the bike; Oslo", "Oslo, and call Ida.", 0.5],
  ["a word inside another is not that word", "war", "Towards software.", 0],
  ["a figure counts however it is written", "1150000", "It is $1,150,000.00.", 1],
  ["a figure inside another is not that figure", "45", "It is 145, or 45.5.", 0],
  ["a small number may be a word", "3", "You have three.", 1],
  ["a date may be in another order", "7 May 2023", "On May 7th, 2023.", 1],
  ["the numbers of a list are no figures", "2", "1. Cats\n2. Dogs", 0],
  ["amounts count without their labels", AMOUNTS, "4.50 and 1,200.", 2 / 3],
  ["the sum of amounts stands for all of them", AMOUNTS, "$1,207.75 in all.", 1],
  ["and so does their mean", AMOUNTS, "402.58 on average.", 1],
  ["a wrong sum does not", AMOUNTS, "Tea and lunch out came to 1,204.50.", 0],
  ["one amount is not taken for the mean", "1; 2; 3", "It is 2.", 1 / 3],
  ["text without spaces is read", "杭州", "你住在杭州市。", 1],
  ["the question's own words earn nothing", "Harbour plan: dredge first", "The harbour plan.", 0],
  ["unless they are all of the answer", "harbour", "The harbour.", 1],
])("%s", (_name, answer, reply, score) => {
  expect(grade({ question: "What of the harbour plan?", answer }, reply)).toBeCloseTo(score);
});

test("a date in the wrong month is not right", () => {
  expect(grade({ question: "When?", answer: "7 May 2023" }, "7 June 2023")).toBeLessThan(PASS_MARK);
});
