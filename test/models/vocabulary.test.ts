import fc from "fast-check";
import { Tiktoken } from "js-tiktoken/lite";
import ranks from "js-tiktoken/ranks/o200k_base";
import { expect, test } from "vitest";
import { Vocabulary } from "../../src/tokens/vocabulary.js";

test("every text counts as many tokens as js-tiktoken's encoder makes of it", () => {
  const [encoder, vocabulary] = [new Tiktoken(ranks), new Vocabulary(ranks)];
  const from = (characters: string) => fc.string({ unit: fc.constantFrom(...characters), maxLength: 40 });
  const texts = fc.oneof(
    fc.string({ unit: "binary" }),
    fc.base64String(),
    fc.lorem(),
    ...["ab", "etaoinshr", " \n\t=-", "今天的会议改到下午", "привет", "👩‍👧é\ud800"].map(from),
    fc.constant("<|endoftext|>"),
  );
  fc.assert(
    fc.property(texts, (text) => {
      expect(vocabulary.count(text)).toBe(encoder.encode(text, [], []).length);
    }),
    // In these two it matters which of two equal pairs is joined first.
    { numRuns: 1500, seed: 1, examples: [["aaaaaat"], ["taaaaaa"]] },
  );
});
