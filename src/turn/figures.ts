import type { Prepared } from "../engine/engine.js";
import { type EstimatedTokens, toModelTokens } from "../history/tokens.js";
import { calledModel, type TurnFacts, type Usage } from "../history/turn-record.js";
import type { Turn } from "../request/turn.js";
import type { Report } from "./report.js";
import type { Attempt } from "./send.js";

const UNREPORTED: Usage = { input: undefined, output: undefined };

/** What is stored of an answered turn beside its text, and beside what a cache could serve of it. */
export function figuresOf(turn: Turn, attempt: Attempt, report: Report, usage = UNREPORTED) {
  const { prepared, retries = 0, observed = false } = attempt;
  const { action, degradations, generation, received, sent, window } = report;
  const checkpoint = observed ? undefined : prepared.view.checkpoint;
  const parts = observed ? partsOf(turn, prepared, received, false) : partsOf(turn, prepared, sent, true);
  const facts = { degradations, retries, checkpoint, parts, usage, observed, ...calledModel(turn.target) };
  const { length } = turn.request.history;
  return { at: Date.now(), action, length, generation, received, sent, window, facts };
}

function partsOf({ request }: Turn, prepared: Prepared, total: number, isView: boolean): TurnFacts["parts"] {
  const { view, checkpoint, carried, quoted, budget } = prepared;
  const scaled = (tokens: EstimatedTokens | false | undefined) => toModelTokens(tokens || 0, budget.ratio);
  const folds = isView && view.checkpoint !== undefined;
  const parts = {
    system: scaled(request.systemTokens),
    tools: scaled(request.toolTokens),
    instructions: scaled(folds && carried?.tokens),
    checkpoint: scaled(folds && checkpoint?.tokens),
    quotes: scaled(isView && view.quotes && quoted),
  };
  return {
    tail: Math.max(
      0,
      Object.values(parts).reduce((left, tokens) => left - tokens, total),
    ),
    ...parts,
  };
}
