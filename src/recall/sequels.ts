// A statement without its later correction misleads. No list of words tells a correction in every language, so a
// statement brings along what its speaker said of the same matter later, whatever that was.
import { termsOf } from "../history/terms.js";
import type { Prefix } from "./passage-index.js";
import { wordScores } from "./ranking.js";

/** How many of the best passages bring their sequels. */
const FOLLOWED = 3;
/** A sequel shares words as telling as one that this many passages hold. */
const RARE_HOLDERS = 4;

/** The passages in `order`, each of the first with its sequels behind it. */
export function withSequels(prefix: Prefix, order: readonly number[]): number[] {
  const first = order.slice(0, FOLLOWED).flatMap((n) => [n, ...sequelsOf(prefix, n)]);
  return [...new Set([...first, ...order])];
}

/** The speaker's newest passage on the same matter, and their very next message where it is a short one. */
function sequelsOf(prefix: Prefix, n: number): number[] {
  const { at, role, text } = prefix.passage(n);
  if (role === "tool" || prefix.asking(n) > 0.5) return [];
  const isLater = (other: number) => prefix.passage(other).at > at && prefix.passage(other).role === role;
  const likeness = wordScores(prefix, termsOf(text)).map((score, other) =>
    isLater(other) && prefix.passage(other).text !== text ? score * (1 - prefix.asking(other)) : 0,
  );
  const least = Math.max(prefix.rarityOf(RARE_HOLDERS), likeness.reduce((a, b) => Math.max(a, b), 0) * 0.7);
  const newest = likeness.findLastIndex((score) => score >= least);
  const next = likeness.findIndex((_, other) => other > n && isLater(other));
  const isAfterthought =
    next >= 0 && prefix.passage(next).at <= at + 2 && prefix.passage(next).text.length < text.length * 1.5;
  return [...(isAfterthought && prefix.asking(next) === 0 ? [next] : []), ...(newest >= 0 ? [newest] : [])];
}
