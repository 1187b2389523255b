import type { Price } from "../config/settings.js";
import { InputError } from "../errors.js";
import { costOf } from "../models/prices.js";
import type { Answer, Answerer, Failed } from "./answerer.js";
import { grade, PASS_MARK } from "./grade.js";
import type { Part } from "./meter.js";
import type { Question } from "./questions.js";

export const WAYS = ["pleat", "dropOldest", "evidenceOnly"] as const;
export type Way = (typeof WAYS)[number];
export type Outcome = (Answer & { score: number; right: boolean }) | Failed;

/** One way's results. Only questions that were answered in all three ways are graded, so that the columns compare. */
export interface AnswerScore {
  right: number;
  accuracy: number | null;
  meanScore: number | null;
  failedCalls: number;
  cutOff: number;
  tokens: Answer["tokens"];
  cost: number;
}

export interface AnswerCard extends Record<Way, AnswerScore> {
  graded: number;
  /** In the file's order. */
  results: (Omit<Question, "evidence"> & Record<Way, Outcome>)[];
}

const MOST_FAILURES_IN_A_ROW = 3;
const NO_VIEW = { failure: "Pleat could not fit the question into the window" };

/** Asks all questions in one way, one after the other, since their prompts begin alike. An empty prompt is a refused one. */
export async function answerAll(
  answerer: Answerer,
  questions: readonly Question[],
  prompts: readonly (readonly Part[])[],
  onOutcome: (done: number, question: Question, outcome: Outcome) => void,
): Promise<Outcome[]> {
  const outcomes: Outcome[] = [];
  for (const [at, question] of questions.entries()) {
    const prompt = prompts[at];
    const answer = prompt?.length ? await answerer.answer(prompt) : NO_VIEW;
    const score = "failure" in answer ? 0 : grade(question, answer.reply);
    const outcome = "failure" in answer ? answer : { ...answer, score, right: score >= PASS_MARK };
    outcomes.push(outcome);
    onOutcome(at + 1, question, outcome);
    const streak = outcomes.length - 1 - outcomes.findLastIndex((own) => !("failure" in own));
    if ("failure" in outcome && streak >= Math.min(MOST_FAILURES_IN_A_ROW, questions.length))
      throw new InputError(`The model keeps failing: ${outcome.failure}. The same command goes on from here.`);
  }
  return outcomes;
}

export function scoreAnswers(
  questions: readonly Question[],
  outcomes: Record<Way, Outcome[]>,
  price: Price,
): AnswerCard {
  const byWay = <T>(make: (way: Way) => T) => Object.fromEntries(WAYS.map((way) => [way, make(way)])) as Record<Way, T>;
  const results = questions
    .map(({ evidence: _, ...question }, at) => ({ ...question, ...byWay((way) => outcomes[way][at] ?? NO_VIEW) }))
    .sort((a, b) => a.number - b.number);
  const graded = results.filter((result) => WAYS.every((way) => !("failure" in result[way])));

  const score = (way: Way): AnswerScore => {
    const answered = (list: typeof results) => list.flatMap(({ [way]: own }) => ("failure" in own ? [] : own));
    const [paid, counted] = [answered(results), answered(graded)];
    const sum = (kind: keyof Answer["tokens"]) => paid.reduce((total, { tokens }) => total + tokens[kind], 0);
    const tokens = { read: sum("read"), cached: sum("cached"), written: sum("written") };
    const right = counted.filter((answer) => answer.right).length;
    const share = (total: number) => (graded.length > 0 ? total / graded.length : null);
    return {
      right,
      accuracy: share(right),
      meanScore: share(counted.reduce((total, answer) => total + answer.score, 0)),
      failedCalls: results.length - paid.length,
      cutOff: paid.filter((answer) => answer.cutOff).length,
      tokens,
      cost: costOf(price, tokens),
    };
  };
  return { graded: graded.length, ...byWay(score), results };
}
