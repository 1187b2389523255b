// What closeness in meaning adds to the words. Each model has its own range of cosines, so only their spread counts.
import { termsOf } from "../../history/terms.js";
import { isQuestion } from "../../history/text.js";
import type { Ask } from "../need.js";
import type { Prefix } from "../passage-index.js";

/** BM25 points for each standard deviation above the mean. A rare word in common gives about 7. */
const POINTS = 3;
/** Need begins at `from` times the score that the best passage would have by chance, and is `most` at `to`. */
const NEED = { from: 0.85, to: 1.35, most: 0.3 };

/** By how many standard deviations each passage is closer than the mean. It is 0 for the others, and where it is not known. */
function standing(closeness: Float32Array): { scores: Float32Array; known: number } {
  const known = closeness.filter(Number.isFinite);
  const mean = known.reduce((sum, one) => sum + one, 0) / known.length;
  const deviation = Math.sqrt(known.reduce((sum, one) => sum + (one - mean) ** 2, 0) / known.length);
  return { scores: closeness.map((one) => Math.max(0, (one - mean) / deviation || 0)), known: known.length };
}

/** The scores by words with those by meaning. */
export function fused(words: Float32Array, closeness: Float32Array): Float32Array {
  const { scores } = standing(closeness);
  return words.map((score, n) => score + POINTS * (scores[n] ?? 0));
}

/**
 * As `needOf`, for a question that shares few words with its answer. Nearly any message is close to some passage, so this
 * counts only for a lone question, and only as far as it turns away from the messages at hand.
 */
export function needByMeaning(prefix: Prefix, closeness: Float32Array, { sentences, known: near }: Ask) {
  const [only = "", ...more] = sentences;
  const asked = [...termsOf(only)];
  if (more.length > 0 || asked.length === 0 || !isQuestion(only)) return 0;
  const fresh = asked.filter((term) => !near.has(term)).length / asked.length;
  const { scores, known } = standing(closeness);
  const best = scores.reduce((most, score, n) => Math.max(most, score * (1 - prefix.asking(n))), 0);
  const byChance = Math.sqrt(2 * Math.log(known + 1));
  const part = Math.min(1, Math.max(0, (best / byChance - NEED.from) / (NEED.to - NEED.from)));
  return NEED.most * part * fresh ** 2;
}
