import fc from "fast-check";
import { expect, test } from "vitest";
import { Assembly } from "../../src/store/records/assembly.js";
import { delta } from "../../src/store/records/delta.js";
import { decodeRecord, encodeRecord } from "../../src/store/records/format.js";
import { filler } from "../support/histories.js";
import { SEED } from "../support/runs.js";

const ownBytes = (pieces) => pieces.filter(Buffer.isBuffer).reduce((sum, { length }) => sum + length, 0);

const chunk = fc.oneof(
  fc.uint8Array({ maxLength: 200 }).map(Buffer.from),
  fc.tuple(fc.nat(400), fc.nat(5)).map(([tokens, seed]) => Buffer.from(filler(tokens, seed))),
  fc.tuple(fc.constantFrom("a", "ab\n", "会议"), fc.nat(900)).map(([unit, times]) => Buffer.from(unit.repeat(times))),
);
const edit = fc.record({ at: fc.nat(), removed: fc.nat(300), added: chunk, isSource: fc.boolean() });

test("any chain of edited documents is put together again from its stored records", () => {
  const property = fc.property(
    fc.array(fc.array(edit, { maxLength: 4 }), { minLength: 1, maxLength: 12 }),
    (versions) => {
      const [sources, records] = [new Map(), []];
      let document: Buffer;
      for (const edits of versions) {
        const base = document;
        document ??= Buffer.alloc(0);
        for (const { at, removed, added, isSource } of edits) {
          const place = at % (document.length + 1);
          document = Buffer.concat([document.subarray(0, place), added, document.subarray(place + removed)]);
          if (isSource) sources.set(`m${sources.size}`, added);
        }
        records.unshift(encodeRecord({ end: "", dialect: "chat", view: [], body: delta(document, base, sources) }));
      }
      const [newest, ...earlier] = records.map(decodeRecord);
      const assembly = new Assembly(newest.body);
      for (const { body } of earlier) assembly.fillFromBase(body);
      for (const name of assembly.lacking) assembly.fill(name, sources.get(name));
      expect(assembly.bytes.equals(document)).toBe(true);
    },
  );
  fc.assert(property, { seed: SEED, numRuns: 300 });
});

test("a run that has moved is a few copies, even among messages that differ only by a number", () => {
  const list = (from, to) =>
    Buffer.from(
      Array.from({ length: to - from }, (_, n) => `{"content":"${from + n} ${"lorem ipsum ".repeat(20)}"}`).join(),
    );
  const pieces = delta(list(2, 502), list(0, 500));
  expect(pieces.length).toBeLessThan(12);
  expect(ownBytes(pieces)).toBeLessThan(100);
});

// Released records are read for good.
test("a record that this release wrote keeps its meaning", () => {
  const stored = Buffer.from('{"end":"e","dialect":"chat","base":5,"view":[2],"body":[["",1,3],4,["mX",0,2]]}\n{}four');
  const { view, body, base } = decodeRecord(stored);
  const assembly = new Assembly(body);
  assembly.fillFromBase([Buffer.from("-one-")]);
  assembly.fill("mX", Buffer.from("!?."));
  expect([base, `${view}`, `${assembly.bytes}`]).toEqual([5, "{}", "onefour!?"]);
});
