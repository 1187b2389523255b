// Scores passages by the words that they share with a question.
import { termsOf } from "../history/terms.js";
import { headAndEnd } from "../history/text.js";
import type { PassageIndex } from "./passage-index.js";

const QUESTION_CHARS = 1000;
/** BM25's two constants. A term counts once in a passage. */
const [K1, B] = [1.2, 0.75];
/** What a passage gains of the best score in the messages one and two away. An answer often names nothing of its topic. */
const NEIGHBOURS = [0.3, 0.15];
const MOST_PERSON_WEIGHT = 3;

/** BM25 for each passage of the messages before `before`. */
export function wordScores(index: PassageIndex, before: number, question: string): Float32Array {
  const { passages, terms } = index.totals(before);
  const scores = new Float32Array(passages);
  for (const term of termsOf(headAndEnd(question, QUESTION_CHARS))) {
    const holders = index.holders(term, passages);
    const rarity = Math.log(1 + (passages - holders.length + 0.5) / (holders.length + 0.5));
    for (const n of holders) {
      const length = ((index.lengths[n] ?? 0) * passages) / terms;
      scores[n] = (scores[n] ?? 0) + (rarity * (K1 + 1)) / (1 + K1 * (1 - B + B * length));
    }
  }
  return scores;
}

/** The scores with those of each passage's neighbours, and the person's weighted by how much more the assistant says. */
export function inContext(index: PassageIndex, before: number, own: Float32Array): Float32Array {
  const { said, answered } = index.totals(before);
  const weight = Math.min(MOST_PERSON_WEIGHT, Math.max(1, answered / Math.max(1, said)));
  const best = new Float32Array(before);
  for (let n = 0; n < own.length; n++) {
    const at = index.passages[n]?.at ?? 0;
    best[at] = Math.max(best[at] ?? 0, own[n] ?? 0);
  }
  return own.map((score, n) => {
    const { at = 0, role } = index.passages[n] ?? {};
    const near = NEIGHBOURS.reduce(
      (sum, share, k) => sum + share * Math.max(best[at - k - 1] ?? 0, best[at + k + 1] ?? 0),
      0,
    );
    return (score + near) * (role === "user" ? weight : 1);
  });
}

/** The numbers of the `most` passages with the highest scores, and of the later one where two are level. */
export function bestOf(scores: Float32Array, most: number): number[] {
  const least = Math.max(scores.toSorted().at(-most) ?? 0, Number.MIN_VALUE);
  const found: number[] = [];
  for (let n = 0; n < scores.length; n++) if ((scores[n] ?? 0) >= least) found.push(n);
  return found.sort((a, b) => (scores[b] ?? 0) - (scores[a] ?? 0) || b - a).slice(0, most);
}
