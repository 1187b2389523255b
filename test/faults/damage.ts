// Seeded damage to a text, and text that is hard on a parser.
import fc from "fast-check";

const NASTY = [...'"\\[]{},: \n0', "\\u", "é", "😀", "null", '"messages":[', '{"role":"system"}'];
export const damage = fc.array(fc.record({ at: fc.nat(), drop: fc.nat(3), put: fc.constantFrom("", ...NASTY) }), {
  maxLength: 2,
});
export const damaged = (text: string, edits) =>
  edits.reduce(
    (now, { at, drop, put }) => now.slice(0, at % (now.length + 1)) + put + now.slice((at % (now.length + 1)) + drop),
    text,
  );

export const text = fc
  .array(fc.oneof(fc.constantFrom(...NASTY), fc.lorem()), { maxLength: 8 })
  .map((parts) => parts.join(""));
