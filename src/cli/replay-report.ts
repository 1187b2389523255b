import type { Price } from "../config/settings.js";
import { type AnswerCard, type AnswerScore, WAYS, type Way } from "../replay/answers.js";
import { PASS_MARK } from "../replay/grade.js";
import type { Scorecard } from "../replay/replay.js";
import type { Score } from "../replay/tally.js";
import { bar, figure, printable, table } from "./table.js";

export interface Report extends Scorecard {
  summariser: string | null;
  price: Price;
  questions?: { inFile: number; asked: number; evidenceInView: Record<"pleat" | "dropOldest", number | null> };
  answers?: AnswerCard & { model: string; summaryCost: number; journal: string };
}

export const WAY_NAMES: Record<Way, string> = {
  pleat: "Pleat",
  dropOldest: "Drop the oldest in batches",
  evidenceOnly: "Only the evidence",
};

export const percent = (share: number | null) => (share === null ? "-" : `${(share * 100).toFixed(1)}%`);
export const dollars = (cost: number) => `$${cost.toFixed(cost < 1 ? 4 : 2)}`;
export const counted = (count: number, noun: string) => `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;

/** On standard error, which leaves the scorecard alone in a pipe. A log gets ten lines. */
export function showProgress(unit: string, done: number, total: number): void {
  const line = `${bar(done / total, 30)} ${unit} ${done} of ${total}`;
  if (process.stderr.isTTY) process.stderr.write(done === total ? "\r\x1b[K" : `\r${line}`);
  else if (Math.floor((done * 10) / total) > Math.floor(((done - 1) * 10) / total)) console.error(line);
}

/** A line on standard error that stays, above any bar. */
export function showNote(note: string): void {
  console.error(`${process.stderr.isTTY ? "\r\x1b[K" : ""}${printable(note)}`);
}

export function describe(report: Report): string {
  const { contextBudget, questions, answers } = report;
  const budget = contextBudget === null ? "" : `, with a budget of ${figure(contextBudget)}`;
  const measures: [string, (score: Score) => string][] = [
    ["Failed turns", (score) => figure(score.failedTurns)],
    [`Identifiers kept, of ${figure(report.pleat.identifiers.needed)}`, (score) => percent(score.identifiers.share)],
    ["Tokens sent", (score) => figure(score.tokensSent)],
    ["Cacheable share", (score) => percent(score.cacheableShare)],
    ["Summary tokens", (score) => figure(score.summaryTokens)],
    ["Summary tokens cached", (score) => figure(score.summaryTokensCached)],
    ["Cost net of prompt caching", (score) => dollars(score.cost)],
    ["Turns that waited", (score) => figure(score.turnsWaited)],
  ];
  const rows = measures.map(([name, read]) => [name, ...[report.pleat, report.noProxy, report.dropOldest].map(read)]);
  if (questions) {
    const { pleat, dropOldest } = questions.evidenceInView;
    rows.push([`Evidence in view, ${counted(questions.asked, "question")}`, percent(pleat), "-", percent(dropOldest)]);
  }
  return [
    `${counted(report.turns, "turn")} in a window of ${figure(report.window)} tokens${budget}. Compactions: ${report.compactions}. Degraded turns: ${report.degradedTurns}.`,
    "",
    table([["", WAY_NAMES.pleat, "No proxy", WAY_NAMES.dropOldest], ...rows], 1),
    "",
    summariesLine(report),
    pricesLine(report),
    ...(answers && questions ? describeAnswers(answers, questions.inFile) : []),
  ].join("\n");
}

export const summariesLine = ({ summariser, answers }: Report) =>
  summariser
    ? `Summaries came from ${summariser}, and each was finished before the next turn.`
    : `No model ${answers ? "wrote the summaries" : "was used"}: each summary call took two turns and gave empty headings, so code kept what was kept.`;

export const pricesLine = ({ price }: Report) =>
  `Cost is at $${price.input} per million tokens read, $${price.cacheRead} cached and $${price.output} written, as if no turn had failed.`;

function describeAnswers(answers: NonNullable<Report["answers"]>, inFile: number): string[] {
  const { graded, results, model } = answers;
  const measures: [string, (score: AnswerScore, way: Way) => string][] = [
    [`Right answers, of ${figure(graded)}`, (score) => figure(score.right)],
    ["Accuracy", (score) => percent(score.accuracy)],
    ["Mean score", (score) => percent(score.meanScore)],
    ["Failed calls", (score) => figure(score.failedCalls)],
    ["Replies cut off", (score) => figure(score.cutOff)],
    ["Tokens read", (score) => figure(score.tokens.read)],
    ["Of those, cached", (score) => figure(score.tokens.cached)],
    ["Tokens written", (score) => figure(score.tokens.written)],
    ["Cost of the answers", (score) => dollars(score.cost)],
    ["Cost of the summaries", (_, way) => (way === "pleat" ? dollars(answers.summaryCost) : "-")],
  ];
  const rows = measures.map(([name, read]) => [name, ...WAYS.map((way) => read(answers[way], way))]);
  const left = results.length - graded;
  return [
    "",
    `${model} was asked ${figure(results.length)} of ${counted(inFile, "question")}, in three ways.`,
    "",
    table([["", ...WAYS.map((way) => WAY_NAMES[way])], ...rows], 1),
    "",
    `No model judges. A score is the share of the file's answer whose words and figures a reply has, and ${PASS_MARK * 100}% is right.`,
    ...(left > 0
      ? [`Not graded in any column, since a call failed: ${counted(left, "question")}. Run it again to retry.`]
      : []),
  ];
}
