import { type EstimatedTokens, type ModelTokens, toEstimated } from "../history/tokens.js";

export interface BudgetInput {
  window: ModelTokens;
  /** A smaller window to fold for. Nothing is clipped or refused by it. */
  workingWindow?: ModelTokens | undefined;
  /** What no fold can take out of the view, and so stretches such a window. */
  governing?: { carried: EstimatedTokens; request: EstimatedTokens } | undefined;
  reserveTokens: ModelTokens;
  keepRecentTokens: ModelTokens;
  outputCap: ModelTokens | undefined;
  maxHistoryShare: number | undefined;
  /** The model's tokens per estimated token. */
  ratio: number;
  /** System text and tools. */
  fixed: EstimatedTokens;
  /** The upstream cuts an oversized prompt without a word, so there is no second try. */
  silent: boolean;
  /** The most that a retry may send. */
  ceiling?: EstimatedTokens | undefined;
}

/** The sizes of a whole request at which things happen. */
export interface Budget extends Pick<BudgetInput, "window" | "ratio" | "fixed" | "silent"> {
  /** The window that folds are planned for. */
  workingWindow: ModelTokens;
  /** A compaction starts in the background. */
  ahead: EstimatedTokens;
  /** The view moves to a new checkpoint. */
  trigger: EstimatedTokens;
  /** The request waits for that checkpoint. */
  wait: EstimatedTokens;
  /** The newest group is clipped. */
  limit: EstimatedTokens;
  /** What a compaction aims for. */
  target: EstimatedTokens;
  /** The room for history under the trigger, and its shares. */
  room: EstimatedTokens;
  tail: EstimatedTokens;
  checkpoint: EstimatedTokens;
  /** For instructions, attachments and scaffolding from the folded part. */
  carry: EstimatedTokens;
  /** System text and tools leave no room for a conversation. */
  noRoom: boolean;
}

/** On what stretches a working window, so that it still fits once it has been counted another way. */
const MARGIN = 1.1;
/** Of the room beside what is carried, the most for the request in a checkpoint. */
export const REQUEST_SHARE = 0.6;
const LARGEST_CHECKPOINT = 12_000;
const SMALLEST_ROOM = 100;
/** Of a working window, what history gets whatever else is in the request. */
const LEAST_WORKING_ROOM = 0.25;
/** What a prompt must leave free at the least, for the chat template and a first word. */
const LAST_RESERVE = 16;
/** The error allowed for in an estimate that no refusal will correct. */
const SILENT_MARGIN = 0.1;

/**
 * The room to keep for a reply: its cap, up to 40% of the window. A cap of half the window or more is a client's
 * default rather than a need, and gets a quarter. Between the two the allowance slides, so no window is a cliff.
 */
function outputAllowance(cap: EstimatedTokens, window: EstimatedTokens): EstimatedTokens {
  return Math.min(cap, Math.max(window / 4, window - cap * 1.5));
}

function sharesOf(fixed: EstimatedTokens, room: EstimatedTokens) {
  return { fixed, room, target: fixed + room * 0.6, checkpoint: Math.min(room * 0.3, LARGEST_CHECKPOINT) };
}

/** The budget for a compaction, for which what is `carried` past the cut is as fixed as the system text. */
export function budgetBeside(budget: Budget, carried: EstimatedTokens): Budget {
  return { ...budget, ...sharesOf(budget.fixed + carried, Math.max(0, budget.room - carried)) };
}

/**
 * The room for what is carried past a checkpoint. It is the one that the checkpoint was made with, since the ratio drifts and
 * a restart forgets it. A room that has shrunk by more than that is another model's, or a retry's.
 */
export function carryRoomOf({ carryRoom }: { carryRoom?: number | undefined }, { carry }: Budget): EstimatedTokens {
  return carryRoom !== undefined && carryRoom <= carry * 1.25 ? carryRoom : carry;
}

export const isBudgeted = ({ workingWindow, window }: Budget) => workingWindow < window;

/** The budget once the provider's cache has lapsed. A fold then breaks nothing, so it comes as soon as it is worth making. */
export function budgetWhenCold(budget: Budget): Budget {
  const line = Math.min(budget.ahead, (budget.target + budget.trigger) / 2);
  return { ...budget, ahead: line, trigger: line, wait: line };
}

/** What a `window` allows: the largest request, the room for history, and how far that may be passed without a wait. */
function spaceIn(window: EstimatedTokens, { ratio, fixed, reserveTokens, outputCap }: BudgetInput, silent: boolean) {
  const reserve = Math.min(toEstimated(reserveTokens, ratio), window / 4);
  const output = outputAllowance(toEstimated(outputCap ?? 0, ratio), window);
  const limit = silent ? window * (1 - SILENT_MARGIN) : window - LAST_RESERVE / ratio;
  // Beside a large system prompt the allowance yields, or nothing would be left for history.
  const room = Math.max(Math.min(limit, window - Math.max(reserve, output)) - fixed, (limit - fixed) / 3, 0);
  const grace = silent ? 0 : Math.max(0, Math.min(limit, window - Math.max(reserve / 2, output)) - fixed - room);
  return { limit, room, grace };
}

export function budgetFor(input: BudgetInput): Budget {
  const { ratio, fixed, silent } = input;
  const workingWindow = Math.min(input.window, input.workingWindow ?? Number.POSITIVE_INFINITY);
  const real = Math.min(toEstimated(input.window, ratio), input.ceiling ?? Number.POSITIVE_INFINITY);
  const window = Math.min(real, toEstimated(workingWindow, ratio));
  const most = spaceIn(real, input, silent);
  const working = window < real ? spaceIn(window, input, false) : most;
  const { carried = 0, request = 0 } = input.governing ?? {};
  // A budget that the system prompt uses up would otherwise fold on every turn.
  const least = carried * MARGIN + Math.max(window * LEAST_WORKING_ROOM, (request * MARGIN) / REQUEST_SHARE);
  const room = Math.min(most.room, Math.max(working.room, least));
  const trigger = fixed + room;
  return {
    window: input.window,
    workingWindow,
    ratio,
    silent,
    ahead: trigger - Math.min(window * 0.1, room * 0.2),
    trigger,
    wait: fixed + Math.min(room + working.grace, most.room + most.grace),
    limit: most.limit,
    ...sharesOf(fixed, room),
    tail: Math.min(toEstimated(input.keepRecentTokens, ratio), window * (input.maxHistoryShare ?? 1)),
    carry: Math.min(most.room / 2, Math.max(room / 2, carried * MARGIN)),
    noRoom: (most.limit - fixed) * ratio < SMALLEST_ROOM,
  };
}
