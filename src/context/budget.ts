export interface BudgetInput {
  /** In the model's tokens, as are the next three. */
  window: number;
  reserveTokens: number;
  keepRecentTokens: number;
  outputCap: number | undefined;
  maxHistoryShare: number | undefined;
  /** The model's tokens per estimated token. */
  ratio: number;
  /** System text and tools, estimated. */
  fixed: number;
  /** The upstream cuts an oversized prompt without a word, so there is no second try. */
  silent: boolean;
  /** The most that a retry may send, estimated. */
  ceiling?: number | undefined;
}

/** Sizes of a whole request, in estimated tokens. Only `window` is in the model's own. */
export interface Budget {
  window: number;
  ratio: number;
  fixed: number;
  /** A compaction starts in the background. */
  ahead: number;
  /** The view moves to a new checkpoint. */
  trigger: number;
  /** The request waits for that checkpoint. */
  wait: number;
  /** The newest group is clipped. */
  limit: number;
  /** What a compaction aims for. */
  target: number;
  /** The room for history under the trigger, and its shares. */
  room: number;
  tail: number;
  checkpoint: number;
  recall: number;
  /** System text and tools leave no room for a conversation. */
  noRoom: boolean;
}

const LARGEST_CHECKPOINT = 12_000;
const LARGEST_RECALL = 1000;
const SMALLEST_ROOM = 100;
/** What a prompt must leave free at the least, for the chat template and a first word. */
const LAST_RESERVE = 16;
/** The error allowed for in an estimate that no refusal will correct. */
const SILENT_MARGIN = 0.1;

export function budgetFor(input: BudgetInput): Budget {
  const { ratio, fixed, silent } = input;
  const window = Math.min(input.window / ratio, input.ceiling ?? Number.POSITIVE_INFINITY);
  const reserve = Math.min(input.reserveTokens / ratio, window / 4);
  const output = Math.min((input.outputCap ?? 0) / ratio, window / 2);
  const limit = silent ? window * (1 - SILENT_MARGIN) : window - LAST_RESERVE / ratio;
  // Beside a large system prompt the allowance yields, or nothing would be left for history.
  const room = Math.max(Math.min(limit, window - Math.max(reserve, output)) - fixed, (limit - fixed) / 3, 0);
  const trigger = fixed + room;
  return {
    window: input.window,
    ratio,
    fixed,
    ahead: trigger - Math.min(window * 0.1, room * 0.2),
    trigger,
    wait: silent ? trigger : Math.max(trigger, Math.min(limit, window - Math.max(reserve / 2, output))),
    limit,
    target: fixed + room * 0.6,
    room,
    tail: Math.min(input.keepRecentTokens / ratio, window * (input.maxHistoryShare ?? 1)),
    checkpoint: Math.min(room * 0.3, LARGEST_CHECKPOINT),
    recall: Math.min(room * 0.05, LARGEST_RECALL),
    noRoom: (limit - fixed) * ratio < SMALLEST_ROOM,
  };
}
