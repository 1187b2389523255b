import type { History, Message } from "../../history/message.js";
import { isFromPerson, wordsOf } from "../../history/origins.js";
import { termsOf } from "../../history/terms.js";
import { paced } from "../../pace.js";
import { withAmendments } from "./amendments.js";
import { amendmentStrength, factStrength, isForOnce, isPlainRule } from "./cues.js";
import { memoised } from "./memo.js";
import type { Quoted } from "./quotes.js";
import { ownSentences, type Sentence } from "./sentences.js";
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
  /** How many witnesses call it a rule: its wording, and a model. */
  rule: number;
  fact: number;
  amendment: number;
  terms: readonly string[];
  leadIn: string | undefined;
}

type Rated = Candidate & Statement & { turn: number; times: number; news: number; score: number };

const READ_CHARS = 12_000;
const LONGEST_FACT = 400;
/** Past this a message is mostly pasted material, whose orders are not the user's. */
const PASTED_CHARS = 2500;
const MOST = 150;
const OPENING_MESSAGES = 40;
/** The words of its own that a bare statement must bring, in all and as a share. A stronger one needs fewer. */
const LEAST_NEWS = { words: 1.5, share: 0.45 };

/** Past this many, a term that has not been seen yet stays rare. */
const MOST_TERMS = 60_000;

const bytesOf = ({ terms }: Candidate) => 250 + terms.length * 32;
const candidatesIn = memoised(readCandidates, bytesOf);

function candidateOf({ text, unquoted, leadIn }: Sentence, pasted = false): Candidate {
  const [own, terms] = [unquoted.trim(), [...termsOf(text)]];
  const listed = own !== "" && leadIn?.ofRules && !isForOnce(own);
  const rule = (listed || (!pasted && isPlainRule(own))) && !leadIn?.forOnce;
  const fact = text.length > LONGEST_FACT ? 0 : factStrength(text, terms.length) * (pasted ? 0.5 : 1);
  return {
    text,
    rule: Number(rule),
    fact,
    amendment: pasted ? 0 : amendmentStrength(own),
    terms,
    leadIn: leadIn?.text,
  };
}

function readCandidates(message: Message): Candidate[] {
  const sentences = ownSentences(message, READ_CHARS);
  const long = wordsOf(message).length > PASTED_CHARS;
  return sentences.map((sentence, at) => candidateOf(sentence, long && at > 2 && at < sentences.length - 3));
}

/** A message's candidates, with the sentences that a model `quoted` from it as rules. */
function withNominated(candidates: readonly Candidate[], quoted: readonly Quoted[]): readonly Candidate[] {
  if (quoted.length === 0) return candidates;
  const unread = quoted.filter(({ text }) => !candidates.some((candidate) => candidate.text === text));
  // "Never do these:" is half of each rule under it.
  const texts = new Set(quoted.flatMap(({ text, leadIn }) => [text, leadIn?.text]));
  return [...candidates, ...unread.map((sentence) => candidateOf(sentence))].map((one) =>
    texts.has(one.text) ? { ...one, rule: one.rule + 1, amendment: Math.max(1, one.amendment) } : one,
  );
}

/** The user's standing rules, and what else they said that may matter. Both lists have the likeliest first. */
export async function rankStatements(
  history: History,
  nominated: readonly Quoted[],
): Promise<{ rules: Statement[]; facts: Statement[] }> {
  const holders = new Map<string, number>();
  // Small talk and routine requests reuse their words. A rule or a fact brings words of its own.
  const newsIn = ({ terms, times, rule, fact }: Rated) => {
    // People repeat what matters to them, but they repeat "thanks, go on" more.
    const own = rule > 0 ? times : Math.min(times, fact > 1 ? 3 : 1);
    return terms.reduce((sum, term) => sum + own / (holders.get(term) ?? times), 0);
  };
  const density = ({ terms }: Rated, news: number) => news / (terms.length + 1);
  const worthOf = (one: Rated) =>
    4 * one.rule + 2 * one.amendment + Number(one.index < OPENING_MESSAGES) + one.fact * density(one, newsIn(one));
  // A repeated sentence stands where it was last said, so that it follows any rule that it replaces.
  const said = new Shortlist<Rated>(bytesOf, worthOf);
  let [order, turn] = [0, 0];
  await paced(history.entries(), ([index, message]) => {
    if (!isFromPerson(message)) return;
    turn++;
    const quoted = nominated.filter((one) => one.index === index);
    for (const { text, rule, fact, amendment, terms, leadIn } of withNominated(candidatesIn(message), quoted)) {
      for (const term of terms) {
        const before = holders.get(term) ?? 0;
        if (before > 0 || holders.size < MOST_TERMS) holders.set(term, before + 1);
      }
      const earlier = said.get(text);
      if (rule + fact + amendment === 0 || (rule === 0 && earlier?.rule)) continue;
      const times = (earlier?.times ?? 0) + 1;
      said.set(text, {
        text,
        rule,
        fact,
        amendment,
        terms,
        leadIn,
        index,
        order: order++,
        turn,
        times,
        news: 0,
        score: 0,
      });
    }
  });

  const rated = said.values();
  await paced(rated, (statement) => {
    statement.news = newsIn(statement);
  });
  const best = (list: Rated[], scoreOf: (statement: Rated) => number) => {
    for (const statement of list) statement.score = scoreOf(statement);
    return list.sort((a, b) => b.score - a.score).slice(0, MOST);
  };
  // Rules are mostly laid down at the start, and the newest ones override.
  const placed = ({ index }: Statement) => (index < OPENING_MESSAGES ? 1.3 : (0.5 * index) / history.length);
  const likeliest = best(
    rated.filter(({ rule }) => rule > 0),
    (one) => one.rule + 1.5 * density(one, one.news) + placed(one),
  );
  const leadIns = new Set(likeliest.map(({ leadIn }) => leadIn));
  for (const one of likeliest) if (leadIns.has(one.text)) one.score = Number.POSITIVE_INFINITY;
  const rules = withAmendments(likeliest, rated);
  const listed = new Set(rules);
  const others = rated.filter((one) => one.rule === 0 && !listed.has(one));
  // A rule that no wording gives away is likeliest to be among the first things said.
  const weight = ({ fact, index }: Rated) => fact * (index < OPENING_MESSAGES ? 2 : 1);
  const isNews = (one: Rated) =>
    weight(one) * one.news >= LEAST_NEWS.words && weight(one) * density(one, one.news) >= LEAST_NEWS.share;
  const facts = best(
    others.filter(isNews),
    // Short ones cost less room.
    (one) => (weight(one) * density(one, one.news)) / Math.sqrt(20 + one.text.length),
  );
  return { rules, facts };
}
