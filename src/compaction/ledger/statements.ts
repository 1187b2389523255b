import type { History, Message } from "../../history/message.js";
import { isFromPerson, splitByOrigin, wordsOf } from "../../history/origins.js";
import { termsOf } from "../../history/terms.js";
import { headAndEnd, sentencesOf } from "../../history/text.js";
import { paced } from "../../pace.js";
import { withAmendments } from "./amendments.js";
import { amendmentStrength, factStrength, ruleStrength } from "./cues.js";
import { memoised } from "./memo.js";
import { Shortlist } from "./shortlist.js";

/** The user's own words, and where they stand in the history. */
export interface Statement {
  text: string;
  index: number;
  /** Its place among all statements, which are shown in order. */
  order: number;
}

interface Candidate {
  text: string;
  rule: number;
  fact: number;
  amendment: number;
  terms: readonly string[];
}

type Rated = Candidate & Statement & { times: number; novelty: number; score: number };

const READ_CHARS = 12_000;
/** A longer sentence counts only where it is plainly a rule. */
const LONG_SENTENCE = 400;
const LONGEST = 1000;
/** A message this short is kept whole with its rule, as the rest usually explains it. */
const SHORT_MESSAGE = 160;
/** Past this a message is mostly pasted material, whose orders are not the user's. */
const PASTED_CHARS = 2500;
const MOST = 150;
const OPENING_MESSAGES = 40;

const RULE_LIST = /(?:rules?|guidelines|constraints|conventions|preferences|regeln|vorgaben|规则|要求).{0,40}[:：]$/i;
const APP_COMMAND = /^\/[a-z][a-z-]*(?: |$)/;
const LIST_ITEM = /^(?:[-*•]|\d{1,2}[.)、])/;

/** Past this many, a term that has not been seen yet stays rare. */
const MOST_TERMS = 60_000;

const bytesOf = ({ terms }: Candidate) => 250 + terms.length * 32;
const candidatesIn = memoised(readCandidates, bytesOf);

function ownSentences(message: Message): string[] {
  const own = splitByOrigin(message).reduce((sum, { origin, text }) => sum + (origin === "person" ? text : "\n"), "");
  return sentencesOf(headAndEnd(own, READ_CHARS));
}

function mayCount(sentence: string): boolean {
  const { length } = sentence;
  if (APP_COMMAND.test(sentence)) return false;
  return length >= 4 && length <= LONGEST && (length <= LONG_SENTENCE || ruleStrength(sentence.slice(0, 100)) === 2);
}

function readCandidates(message: Message): Candidate[] {
  const sentences = ownSentences(message).filter(mayCount);
  const said = wordsOf(message);
  let listed = false;
  let rated = sentences.map((text, at) => {
    listed = (listed && LIST_ITEM.test(text)) || RULE_LIST.test(sentences[at - 1] ?? "");
    const pasted = said.length > PASTED_CHARS && at > 2 && at < sentences.length - 3 ? 0.5 : 1;
    return { text, rule: listed ? 2 : ruleStrength(text) * pasted, fact: factStrength(text) * pasted };
  });
  const rule = Math.max(0, ...rated.map((sentence) => sentence.rule));
  const whole = said.trim();
  if (rule >= 2 && whole.length <= SHORT_MESSAGE && !/[\n<>`]/.test(whole)) rated = [{ text: whole, rule, fact: 0 }];
  return rated.map((sentence) => ({
    ...sentence,
    amendment: amendmentStrength(sentence.text),
    terms: [...termsOf(sentence.text)],
  }));
}

/** The user's standing rules, and what else they said that may matter. Both lists have the likeliest first. */
export async function rankStatements(history: History): Promise<{ rules: Statement[]; facts: Statement[] }> {
  const holders = new Map<string, number>();
  // Small talk and routine requests reuse their words. A rule or a fact brings words of its own.
  const noveltyOf = ({ terms, times }: Rated) =>
    terms.reduce((sum, term) => sum + times / (holders.get(term) ?? times), 0) / (terms.length + 1);
  const worthOf = (one: Rated) =>
    2 * (one.rule + one.amendment) + Number(one.index < OPENING_MESSAGES) + one.fact * noveltyOf(one);
  // A repeated sentence stands where it was last said, so that it follows any rule that it replaces.
  const said = new Shortlist<Rated>(bytesOf, worthOf);
  let order = 0;
  await paced(history.entries(), ([index, message]) => {
    if (!isFromPerson(message)) return;
    for (const candidate of candidatesIn(message)) {
      for (const term of candidate.terms) {
        const before = holders.get(term) ?? 0;
        if (before > 0 || holders.size < MOST_TERMS) holders.set(term, before + 1);
      }
      if (candidate.rule + candidate.fact === 0) continue;
      const times = (said.get(candidate.text)?.times ?? 0) + 1;
      const { text, rule, fact, amendment, terms } = candidate;
      said.set(text, { text, rule, fact, amendment, terms, index, order: order++, times, novelty: 0, score: 0 });
    }
  });

  const rated = said.values();
  await paced(rated, (statement) => {
    statement.novelty = noveltyOf(statement);
  });
  // Rules are mostly laid down at the start, and the newest ones override.
  const placed = ({ index }: Statement) => (index < OPENING_MESSAGES ? 1.3 : (0.5 * index) / history.length);
  // A plain order counts where it is one of the first things said, and not one step in a long request.
  const isRule = ({ rule, index }: Rated) =>
    rule >=
    (index < OPENING_MESSAGES && (history[index] ? wordsOf(history[index]).length : 0) <= SHORT_MESSAGE ? 0.5 : 1);
  const best = (list: Rated[], scoreOf: (statement: Rated) => number) => {
    for (const statement of list) statement.score = scoreOf(statement);
    return list.sort((a, b) => b.score - a.score).slice(0, MOST);
  };
  const rules = withAmendments(
    best(rated.filter(isRule), (rule) => rule.rule + 1.5 * rule.novelty + placed(rule)),
    rated,
  );
  const facts = best(
    rated.filter((fact) => !isRule(fact) && fact.novelty > 0.1 && !(fact.amendment && rules.includes(fact))),
    // A rule that no wording gives away is likeliest to be among the first things said. Short ones cost less room.
    (fact) =>
      ((fact.fact + fact.rule) * fact.novelty * (fact.index < OPENING_MESSAGES ? 2 : 1)) /
      Math.sqrt(20 + fact.text.length),
  );
  return { rules, facts };
}
