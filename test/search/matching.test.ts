import { expect, test } from "vitest";
import { hitsIn, searchMessages } from "../../src/archive/search/matches.js";
import { textContent } from "../../src/history/message.js";

const matchIn = (text, query, more = {}) =>
  searchMessages([{ ...textContent("user", text), body: "{}", ...more }], query)[0];
const marked = (text, query) => hitsIn(text, query).map(({ from, to }) => text.slice(from, to));
const PROSE = "Then the other one came to the door of the house. ".repeat(18);

test("a sentence far into a message is the hit, and not the first of its words", () => {
  const text = `${PROSE}The heron stands in\nthe shallows. ${PROSE}`;
  const { before, hit, after, marks } = matchIn(text, "the heron stands in the shallows");
  expect(hit).toBe("The heron stands in the shallows");
  expect(marks.map(({ from, to }) => (before + hit + after).slice(from, to))).toEqual([hit]);
  expect(marked(text, "the heron stands in the shallows")).toEqual(["The heron stands in\nthe shallows"]);
});

test("words in another order are found where most of them stand closest, however common one is", () => {
  const text = `A heron. ${PROSE.repeat(30)}Shallows, and much later on a heron. ${PROSE}The grey heron likes shallows.`;
  expect(matchIn(text, "shallows heron the").hit).toBe("The grey heron likes shallows");
  const hits = hitsIn(text, "shallows heron the");
  expect(hits.length).toBeLessThan(600);
  expect(hits.slice(-3).map(({ from, to }) => text.slice(from, to))).toEqual(["The", "heron", "shallows"]);
  expect(matchIn(`The ${"x ".repeat(200)}heron`, "the heron").hit).toBe("heron");
});

test.each(['""', "“”", "„“", "«»", "「」", "『』"])("%s make a phrase", ([open, close]) => {
  const query = `${open}red  door${close} key`;
  expect(matchIn("The key to the RED\n\tdoor.", query).hit).toBe("key to the RED door");
  expect(matchIn("The key to the door is red.", query)).toBeUndefined();
});

test("an unclosed quote makes no phrase, and an empty query finds nothing", () => {
  expect(matchIn("The door is red.", '"red door').hit).toBe("door is red");
  for (const query of ["", " ", '""', '"'])
    expect([matchIn('A "door".', query), hitsIn('A "door".', query)]).toEqual([undefined, []]);
});

test("part of a word matches, but the start of a word is preferred", () => {
  expect(matchIn("Concatenate.", "cat").before).toBe("Con");
  expect(hitsIn("Concatenate the cats.", "cat")).toEqual([{ from: 16, to: 19 }]);
});

test("hits are offsets into the text as given, whatever its normal form, and never overlap", () => {
  const text = "Việt café 한글 İ 😀 café, Müller’s".normalize("NFD");
  expect(marked(text, "CAFÉ")).toEqual(["café", "café"].map((word) => word.normalize("NFD")));
  expect(marked(text, "müller's 한글")).toEqual(["한글", "Müller’s"].map((word) => word.normalize("NFD")));
  expect(marked("Ein Café.", "café".normalize("NFD"))).toEqual(["Café"]);
  expect(marked("a red door frame", '"door frame" "red door"')).toEqual(["red door frame"]);
});

test("an excerpt starts and ends between words", () => {
  for (const [gap, shift] of [" ", ","].flatMap((gap) => [0, 1, 2, 3].map((shift) => [gap, "-".repeat(shift)]))) {
    const side = `1234567${gap}`.repeat(30);
    const { before, after } = matchIn(`${side}${shift}heron${shift}${gap}${side}`, "heron");
    expect([before, after]).toEqual([expect.stringMatching(/^…,?1234567/), expect.stringMatching(/1234567,?…$/)]);
  }
});

test("a refusal and a file's name are searched", () => {
  const more = { body: '{"refusal":"I cannot help."}', media: [{ kind: "file", name: "report-Q3.pdf" }] };
  expect(["cannot help", "report-Q3"].map((query) => matchIn("", query, more).hit)).toEqual([
    "cannot help",
    "report-Q3",
  ]);
});

test("a call's arguments are searched without their JSON escapes, unless they are plain text", () => {
  const calling = (given) => ({ calls: [{ id: "a", name: "write", arguments: given }] });
  const json = String.raw`{"text":"one\ntwo \u4f60\u597d \ud83d\ude00 C:\\new"}`;
  expect(matchIn("", '"one two 你好 😀 C:\\new"', calling(json))).toBeDefined();
  expect(matchIn("", "ntwo", calling(json))).toBeUndefined();
  expect(matchIn("", "C:\\new", calling("dir C:\\new"))).toBeDefined();
});

// In quadratic time, each of these would take hours.
test.each([" ", "a", "a ", "\u0301\u0323", '"'])("a search ends on a million of %j", (piece) => {
  const text = `a${piece.repeat(1e6)}, b`;
  expect(matchIn(text, '"a b"')).toBeUndefined();
  expect(marked(text, "a b").at(-1)).toBe("b");
});
