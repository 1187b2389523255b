import { isDeepStrictEqual } from "node:util";
import type { Prepared } from "../engine/engine.js";
import { hasPrefix } from "../history/identity.js";
import { tokensBetween } from "../history/message.js";
import { type EstimatedTokens, toModelTokens } from "../history/tokens.js";
import { calledModel, type TurnFacts, type TurnFigures, type Usage } from "../history/turn-record.js";
import type { Turn } from "../request/turn.js";
import type { Report } from "./report.js";
import type { Attempt } from "./send.js";

const UNREPORTED: Usage = { input: undefined, output: undefined };

/** What is stored of an answered turn beside its text. */
export function figuresOf(turn: Turn, attempt: Attempt, report: Report, usage = UNREPORTED): TurnFigures {
  const { prepared, retries = 0, observed = false } = attempt;
  const { action, degradations, generation, received, sent, window } = report;
  const checkpoint = observed ? undefined : prepared.view.checkpoint;
  const parts = observed ? partsOf(turn, prepared, received, false) : partsOf(turn, prepared, sent, true);
  const facts = { degradations, retries, checkpoint, parts, usage, observed, ...calledModel(turn.target) };
  const { length } = turn.request.history;
  return {
    at: Date.now(),
    action,
    length,
    generation,
    received,
    sent,
    window,
    facts,
    ...cacheable(turn, prepared, report),
  };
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

/** How much of this turn's prompt a provider's cache could serve: as sent, and had Pleat changed nothing. */
function cacheable({ conversation: before, request }: Turn, { history, budget, pruning }: Prepared, report: Report) {
  const { length, hash } = before.lastRequest;
  // With transcripts off, the earlier system text is not known.
  const sameSystem = before.systemHash === "" || request.systemHash === "" || before.systemHash === request.systemHash;
  if (!hasPrefix(history, length, hash) || !sameSystem || before.model !== request.fields.model)
    return { cacheable: 0, cacheableUnchanged: 0 };
  const added = toModelTokens(tokensBetween(history, length), budget.ratio);
  const samePrefix = report.generation === before.generation && isDeepStrictEqual(pruning, before.pruning);
  return {
    cacheable: samePrefix ? Math.max(0, report.sent - added) : toModelTokens(budget.fixed, budget.ratio),
    cacheableUnchanged: Math.max(0, report.received - added),
  };
}
