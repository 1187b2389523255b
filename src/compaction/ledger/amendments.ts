import { termsOf } from "../../history/terms.js";

interface Ranked {
  /** How plainly it takes something back: 0, 1 or 2. */
  amendment: number;
  order: number;
  /** How many of the person's messages came before its own. */
  turn: number;
  terms: readonly string[];
  score: number;
}

/** The newest match for a rule may be a false one, so the one before it is kept too. */
const MOST_PER_RULE = 2;
const MOST_READ = 2000;
/** These do not say what a rule is about. */
const OF_ANY_RULE = termsOf("always never going forward want need immer nie niemals");

/**
 * A rule that outlives its own repeal is worse than none. So a later statement that lifts or changes one of `rules`
 * joins them, ranked just above it.
 */
export function withAmendments<T extends Ranked>(rules: readonly T[], statements: readonly T[]): T[] {
  const changes = statements
    .filter(({ amendment }) => amendment > 0)
    .sort((a, b) => a.order - b.order)
    .slice(-MOST_READ);
  const scores = new Map(rules.map((rule) => [rule, rule.score]));
  for (const rule of rules) {
    const terms = new Set(rule.terms.filter((term) => !OF_ANY_RULE.has(term)));
    const amending = changes.filter(({ order, turn, amendment, terms: own }) => {
      if (order <= rule.order) return false;
      // A bare "Scratch that." names nothing, and means what was said last.
      if (amendment === 2 && own.length <= 2 && turn <= rule.turn + 1) return true;
      const shared = own.filter((term) => terms.has(term)).length;
      return shared * amendment >= Math.max(2, Math.min(terms.size, own.length) / 2);
    });
    for (const statement of amending.slice(-MOST_PER_RULE))
      scores.set(statement, Math.max(scores.get(statement) ?? 0, rule.score + 0.001));
  }
  return [...scores].sort(([, a], [, b]) => b - a).map(([statement]) => statement);
}
