import type { Features } from "../../config/settings.js";
import { shares } from "../../heap.js";
import type { History } from "../../history/message.js";
import { isFromPerson } from "../../history/origins.js";
import { limited } from "../../pace.js";
import { type Identifier, rankIdentifiers } from "./identifiers.js";
import type { Quoted } from "./quotes.js";
import { rankStatements, type Statement } from "./statements.js";
import { type WorkingState, workingState } from "./work/state.js";

/** What must survive a compaction whatever the summariser writes. */
export interface Ledger extends WorkingState {
  /** The index of the user's opening message, or -1. */
  task: number;
  rules: Statement[];
  facts: Statement[];
  identifiers: Identifier[];
}

/** Building one takes memory, and building many at once is no quicker. */
const inTurn = limited(shares.buildsAtOnce);

/** Read from the original messages each time, so that nothing wears away from one checkpoint to the next. */
export function ledgerOf(
  history: History,
  cut: number,
  parts: Features["ledger"],
  nominated: readonly Quoted[] = [],
): Promise<Ledger> {
  return inTurn(() => build(history, cut, parts, nominated));
}

async function build(
  history: History,
  cut: number,
  parts: Features["ledger"],
  nominated: readonly Quoted[],
): Promise<Ledger> {
  const folded = history.slice(0, cut);
  const { rules, facts } = await rankStatements(parts.rules || parts.facts ? folded : [], nominated);
  return {
    task: parts.rules ? folded.findIndex(isFromPerson) : -1,
    rules: parts.rules ? rules : [],
    facts: parts.facts ? facts : [],
    identifiers: parts.identifiers ? await rankIdentifiers(history, cut) : [],
    ...(await workingState(parts.files ? folded : [])),
  };
}
