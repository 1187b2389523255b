// A statement without its later correction misleads. No list of words tells a correction in every language, so a
// statement brings along what its speaker said of the same matter later, whatever that was.
import { termsOf } from "../history/terms.js";
import type { Prefix } from "./passage-index.js";
import { highest, wordScores } from "./ranking.js";

/** How many of the best passages bring their sequels. */
const FOLLOWED = 3;
/** A sequel shares words as telling as one that this many passages hold. */
const RARE_HOLDERS = 4;
/** Passages with this much of the highest likeness are as good as the likest. */
const ALIKE = 0.7;

/** The passages in `order`, each of the first with its sequels behind it. */
export function withSequels(prefix: Prefix, order: readonly number[]): number[] {
  const first = order.slice(0, FOLLOWED).flatMap((n) => [n, ...sequelsOf(prefix, n)]);
  return [...new Set([...first, ...order])];
}

function sequelsOf(prefix: Prefix, n: number): number[] {
  if (prefix.passage(n).role === "tool" || prefix.asking(n) > 0.5) return [];
  return [afterthoughtOf(prefix, n), newestLike(prefix, n)].filter((other) => other >= 0);
}

/** The speaker's very next message, where it is about as short and asks nothing: "Sorry, I meant Friday." */
function afterthoughtOf(prefix: Prefix, n: number): number {
  const { at, role, text } = prefix.passage(n);
  for (let next = prefix.index.totals(at + 1).passages; next < prefix.size; next++) {
    const other = prefix.passage(next);
    if (other.at > at + 2) break;
    if (other.role === role) return other.text.length < text.length * 1.5 && prefix.asking(next) === 0 ? next : -1;
  }
  return -1;
}

/** Of the speaker's later passages that are most like this one, the newest. */
function newestLike(prefix: Prefix, n: number): number {
  const { at, role, text } = prefix.passage(n);
  const first = prefix.index.totals(at + 1).passages;
  const likeness = wordScores(prefix, termsOf(text), undefined, first);
  const { roles } = prefix.index;
  for (let other = first; other < likeness.length; other++) {
    const counts = roles[other] === role && prefix.passage(other).text !== text;
    likeness[other] = counts ? (likeness[other] ?? 0) * (1 - prefix.asking(other)) : 0;
  }
  const least = Math.max(prefix.rarityOf(RARE_HOLDERS), highest(likeness) * ALIKE);
  return likeness.findLastIndex((score) => score >= least);
}
