import fc from "fast-check";
import { expect, test } from "vitest";
import { textContent } from "../../src/history/message.js";
import { PassageIndex, Prefix } from "../../src/recall/passage-index.js";
import { bestOf } from "../../src/recall/ranking.js";
import { hitsOf } from "../../src/recall/retriever.js";
import { filler } from "../support/histories.js";

function indexOf(texts, mostBytes?) {
  const index = new PassageIndex(mostBytes);
  const messages = texts.map((text, at) => ({ ...textContent(at % 2 ? "assistant" : "user", text), hash: `${at}` }));
  Array.from(index.adding(messages));
  return index;
}
const found = (index, query, before = index.length) => hitsOf({ prefix: new Prefix(index, before), query }, 10);

test("passages hold all of a message's text, on one line each and well-formed", () => {
  const piece = fc.constantFrom(
    "word ",
    "End. ",
    "\n",
    "\r\n",
    "😀".repeat(200),
    "x".repeat(333),
    "你好。",
    "\u2028",
    " ",
  );
  const property = fc.property(fc.array(piece, { maxLength: 200, size: "max" }), (pieces) => {
    const texts = indexOf([pieces.join("")]).passages.map(({ text }) => text);
    expect(texts.join("").replace(/\s/g, "")).toBe(pieces.join("").replace(/\s/g, ""));
    expect(texts.filter((text) => !text.isWellFormed() || /[^\S ]/.test(text) || text.length > 640)).toEqual([]);
  });
  fc.assert(property, { seed: 14, numRuns: 60 });
});

test("a search gives the same however far the index has grown since", () => {
  const texts = Array.from({ length: 80 }, (_, n) => `${filler(8 + (n % 7) * 9, n)} ${n % 9 ? "" : "quokka"}`);
  const later = Array.from({ length: 80 }, (_, n) => (n % 2 ? `quokka ${filler(300, n)}` : "river"));
  const hits = found(indexOf(texts), "Where is the quokka by the river?");
  expect(hits).toHaveLength(10);
  expect(found(indexOf([...texts, ...later]), "Where is the quokka by the river?", 80)).toEqual(hits);
});

const padding = (count) => Array.from({ length: count }, (_, n) => (n % 2 ? filler(60, n) : "Go on."));

test("the passage with every word leads, though the person has often said one of them", () => {
  const chatter = Array.from({ length: 12 }, (_, n) => (n % 2 ? filler(60, n) : `Greenhouse ${n}.`));
  const answer = `The greenhouse thermostat is set. ${filler(30)}`;
  const index = indexOf([...padding(201), answer, ...padding(20), ...chatter]);
  expect(found(index, "greenhouse thermostat")[0].text).toContain("thermostat");
});

test("a long message does not drown its last question", () => {
  const names = Array.from({ length: 60 }, (_, n) => `name${n}`);
  const index = indexOf([...padding(40), "The quokka sleeps.", "Yes.", ...padding(10), names.slice(0, 7).join(" ")]);
  expect(found(index, `${names.join(" ")}. Where does the quokka sleep?`)[0].text).toBe("The quokka sleeps.");
});

test("a message too long for the index leaves room for those after it", () => {
  const index = indexOf(["Read it.", filler(50_000), "The quokka sleeps here."], 100_000);
  expect(found(index, "quokka")[0].text).toBe("The quokka sleeps here.");
  expect(index.bytes).toBeLessThan(100_000);
});

test("the best passages are those that sorting them all would give", () => {
  const property = fc.property(
    fc.array(fc.nat(9), { size: "medium" }),
    fc.integer({ min: 1, max: 12 }),
    (scores, most) => {
      const sorted = [...scores.keys()].filter((n) => scores[n] > 0).sort((a, b) => scores[b] - scores[a] || b - a);
      expect(bestOf(Float32Array.from(scores), most)).toEqual(sorted.slice(0, most));
    },
  );
  fc.assert(property, { seed: 14 });
});
