import type { Score } from "../replay/tally.js";
import { counted, dollars, percent, pricesLine, type Report, summariesLine, WAY_NAMES } from "./replay-report.js";
import { figure, table } from "./table.js";

/** One report for each budget, from the largest down. The first has none. */
export interface Sweep {
  window: number;
  sweep: [Report, ...Report[]];
}

type Column = [name: string, read: (score: Score, report: Report) => string];

export function describeSweep({ window, sweep }: Sweep): string {
  const [first] = sweep;
  const tableOf = (way: "pleat" | "dropOldest", more: Column[] = []) => {
    const evidence: Column = [
      "Evidence in view",
      (_, { questions }) => percent(questions?.evidenceInView[way] ?? null),
    ];
    const failed: Column = ["Failed turns", (score) => figure(score.failedTurns)];
    const columns: Column[] = [
      ["Cost", (score) => dollars(score.cost)],
      ["Identifiers kept", (score) => percent(score.identifiers.share)],
      ...(first.questions ? [evidence] : []),
      ["Cacheable", (score) => percent(score.cacheableShare)],
      ...more,
      ...(sweep.some((report) => report[way].failedTurns > 0) ? [failed] : []),
    ];
    const rows = sweep.map((report) => [
      report.contextBudget === null ? "none" : figure(report.contextBudget),
      ...columns.map(([, read]) => read(report[way], report)),
    ]);
    return [WAY_NAMES[way], table([["Budget", ...columns.map(([name]) => name)], ...rows], 0), ""];
  };
  const asked = first.questions ? ` and ${counted(first.questions.asked, "question")}` : "";
  return [
    `${counted(first.turns, "turn")} in a window of ${figure(window)} tokens, with ${counted(first.pleat.identifiers.needed, "identifier")}${asked}.`,
    "",
    ...tableOf("pleat", [
      ["Compactions", (_, report) => figure(report.compactions)],
      ["Turns that waited", (score) => figure(score.turnsWaited)],
    ]),
    ...tableOf("dropOldest"),
    summariesLine(first),
    pricesLine(first),
    "To use a budget, give `pleat serve` or `pleat run` --context-budget TOKENS.",
  ].join("\n");
}
