// Text as a search reads it.
import { type Displayed, refusalIn } from "../../dialects/display.js";
import { unescaped } from "../../json/values.js";

/** Scripts that have no spaces between words. Korean has, but joins particles to them. */
export const UNSPACED = String.raw`[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}ー\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]`;
/** A character of a word in any other script. It needs the flag `v`. */
export const SPACED = String.raw`[[\p{L}\p{N}\p{M}]--${UNSPACED}]`;

const INSIDE_WORD = new RegExp(`(?<=${SPACED})${SPACED}`, "vy");
/** `normalize` takes quadratic time on a long run of marks. */
const MANY_MARKS = /\p{M}{31}/u;
/** A character with its marks or Korean jamo, or one that may have another form by itself. */
const CLUSTER = /.[\p{M}\u1160-\u11ff]{1,30}|[^\0-\u02ff]/gsu;

export function insideWord(text: string, at: number): boolean {
  INSIDE_WORD.lastIndex = at;
  return INSIDE_WORD.test(text);
}

/** A text in normal form C, and the way from an offset in that back to one in the original. */
export function normalised(original: string): { text: string; offsetOf: (at: number) => number } {
  if (!MANY_MARKS.test(original) && original.normalize() === original) return { text: original, offsetOf: (at) => at };
  const shifts: { from: number; by: number }[] = [];
  let by = 0;
  const text = original.replace(CLUSTER, (cluster, at: number) => {
    const normal = cluster.normalize();
    if (normal.length === cluster.length) return normal;
    by += cluster.length - normal.length;
    shifts.push({ from: at + cluster.length - by, by });
    return normal;
  });
  const offsetOf = (at: number) => {
    let [low, high] = [0, shifts.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((shifts[middle]?.from ?? 0) <= at) low = middle + 1;
      else high = middle;
    }
    return at + (shifts[low - 1]?.by ?? 0);
  };
  return { text, offsetOf };
}

/** The first `most` characters of a message's text, calls, reasoning, refusal and file names, in normal form. */
export function searchedText(message: Displayed, most?: number): string {
  const { text, calls, reasoning, media } = message;
  const called = calls.flatMap((call) => [call.name, unescaped(call.arguments)]);
  const pieces = [text, ...called, reasoning, refusalIn(message), ...media.map(({ name }) => name)];
  return normalised(pieces.filter(Boolean).join("\n").slice(0, most)).text;
}
