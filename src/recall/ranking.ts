// Scores passages by the words that they share with a question.
import { termsOf } from "../history/terms.js";
import { headAndEnd, isQuestion, sentencesOf } from "../history/text.js";
import { countBelow, K1, type Prefix } from "./passage-index.js";

const QUESTION_CHARS = 1000;
const AROUND_QUESTION = 12;
/** What a passage gains of the best score one, two and more messages away. An answer often names nothing of its topic. */
const NEIGHBOURS = [0.3, 0.15, 0.08];
const MOST_PERSON_WEIGHT = 3;
/** Of the `passages` best matches, the `terms` that `least` share are searched too, at this `weight`. */
const FEEDBACK = { passages: 20, terms: 25, least: 3, weight: 0.2 };
/** Such a term says nothing where more than this share of all passages has it. */
const COMMON = 0.1;

export const termsAsked = (question: string) => termsOf(headAndEnd(question, QUESTION_CHARS));

/** Each term's weight. Those around a message's last question share a fixed weight, so a long one does not drown it. */
export function weighedTerms(message: string): Map<string, number> {
  const asked = termsOf(sentencesOf(headAndEnd(message, QUESTION_CHARS)).findLast(isQuestion) ?? "");
  const all = [...termsAsked(message)];
  const around = asked.size > 0 ? Math.min(1, AROUND_QUESTION / (all.length - asked.size)) : 1;
  return new Map(all.map((term) => [term, asked.has(term) ? 1 : around]));
}

export function highest(scores: Float32Array): number {
  let most = 0;
  for (let n = 0; n < scores.length; n++) if ((scores[n] ?? 0) > most) most = scores[n] ?? 0;
  return most;
}

/** BM25 for each passage from number `first` on, with a weight for each term. */
export function wordScores(prefix: Prefix, terms: Iterable<string>, weightOf = (_: string) => 1, first = 0) {
  const scores = new Float32Array(prefix.size);
  for (const term of terms) {
    const [holders, weight] = [prefix.index.holders(term), weightOf(term) * prefix.rarity(term) * (K1 + 1)];
    addTerm(scores, prefix.damping, weight, holders, countBelow(holders, first), countBelow(holders, prefix.size));
  }
  return scores;
}

/** Most of a search's time goes here. On its own, V8 compiles it to a tight loop. */
function addTerm(
  scores: Float32Array,
  damping: Float64Array,
  weight: number,
  holders: readonly number[],
  from: number,
  to: number,
) {
  for (let at = from; at < to; at++) {
    const n = holders[at] ?? 0;
    scores[n] = (scores[n] ?? 0) + weight / (damping[n] ?? 1);
  }
}

/** Each passage's final score, given how well it matches the `asked` terms by itself. */
export function ranked(prefix: Prefix, asked: ReadonlyMap<string, number>, own: Float32Array): Float32Array {
  const shared = sharedTerms(prefix, inContext(prefix, own), asked);
  const related = wordScores(prefix, shared.keys(), (term) => shared.get(term) ?? 0);
  const scale = (FEEDBACK.weight * highest(own)) / (highest(related) || 1);
  for (let n = 0; n < own.length; n++) related[n] = (own[n] ?? 0) + scale * (related[n] ?? 0);
  return inContext(prefix, related);
}

/** The words that the best matches have in common. They lead from "food spending" to "I spent $12 on lunch". */
function sharedTerms(prefix: Prefix, scores: Float32Array, asked: ReadonlyMap<string, number>): Map<string, number> {
  const found = new Map<string, { times: number; weight: number }>();
  for (const n of bestOf(scores, FEEDBACK.passages)) {
    for (const term of termsOf(prefix.passage(n).text)) {
      const { times, weight } = found.get(term) ?? { times: 0, weight: 0 };
      if (!asked.has(term)) found.set(term, { times: times + 1, weight: weight + (scores[n] ?? 0) });
    }
  }
  const common = [...found].filter(
    ([term, { times }]) => times >= FEEDBACK.least && prefix.holding(term) <= prefix.size * COMMON,
  );
  const telling = common
    .map(([term, { weight }]) => ({ term, weight, worth: weight * prefix.rarity(term) }))
    .sort((a, b) => b.worth - a.worth);
  return new Map(telling.slice(0, FEEDBACK.terms).map(({ term, weight }) => [term, weight]));
}

/** The scores with the neighbours' added. The person's count for more where the assistant does most of the talking. */
function inContext(prefix: Prefix, own: Float32Array): Float32Array {
  const personWeight = Math.min(MOST_PERSON_WEIGHT, Math.max(1, prefix.answeredPerSaid ** 2));
  const { places, roles } = prefix.index;
  // With a margin, since reading past an end is slow.
  const margin = NEIGHBOURS.length;
  const best = new Float32Array(prefix.before + margin * 2);
  for (let n = 0; n < own.length; n++) {
    const at = (places[n] ?? 0) + margin;
    best[at] = Math.max(best[at] ?? 0, own[n] ?? 0);
  }
  const near = new Float32Array(prefix.before);
  for (let away = 1; away <= margin; away++) {
    const share = NEIGHBOURS[away - 1] ?? 0;
    for (let at = 0; at < near.length; at++)
      near[at] = (near[at] ?? 0) + share * Math.max(best[at + margin - away] ?? 0, best[at + margin + away] ?? 0);
  }
  const scores = new Float32Array(own.length);
  for (let n = 0; n < own.length; n++) {
    const score = ((own[n] ?? 0) + (near[places[n] ?? 0] ?? 0)) * (roles[n] === "user" ? personWeight : 1);
    // An earlier question shares the words, but seldom holds the answer.
    scores[n] = score * (1 - prefix.asking(n) / 2);
  }
  return scores;
}

/** The numbers of the `most` passages with the highest scores, and of the later one where two are level. */
export function bestOf(scores: Float32Array, most: number): number[] {
  const best = (some: number[]) => some.sort((a, b) => (scores[b] ?? 0) - (scores[a] ?? 0) || b - a).slice(0, most);
  let [found, least]: [number[], number] = [[], 0];
  for (let n = scores.length - 1; n >= 0; n--) {
    // Thinned as it goes, which spares sorting them all.
    if ((scores[n] ?? 0) <= least || found.push(n) < most * 2) continue;
    found = best(found);
    least = scores[found.at(-1) ?? 0] ?? 0;
  }
  return best(found);
}
