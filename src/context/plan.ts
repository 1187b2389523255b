import type { Checkpoint, Trigger } from "../history/checkpoint.js";
import { pinnedBefore, prefillStart, within } from "../history/groups.js";
import { type CountedHistory, lastUserIndex, readingStart, tokensBetween } from "../history/message.js";
import type { EstimatedTokens } from "../history/tokens.js";
import type { Budget } from "./budget.js";
import { findCut, splitTurnStart } from "./cut.js";

export interface PlanInput {
  history: CountedHistory;
  /** Those whose prefix the history contains, newest first. */
  checkpoints: readonly Checkpoint[];
  budget: Budget;
  /** The compactions that the conversation's last view had behind it. */
  generation: number;
  /** `refused`: the upstream refused the last view. `idle`: threshold compaction is off. */
  mode: "ahead" | "blocking" | "refused" | "idle";
  maxActiveBytes: number | undefined;
  /** The next user message is still to come, so the tail may be empty. */
  pending: boolean;
}

export interface Fold {
  cut: number;
  trigger: Trigger;
  /** The request cannot go on without it. */
  urgent: boolean;
}

export interface Plan {
  checkpoint: Checkpoint | undefined;
  size: EstimatedTokens;
  fold: Fold | undefined;
}

/** A checkpoint's frame costs about this much, so folding less gains nothing. */
const SMALLEST_FOLD = 150;

export function viewSize(history: CountedHistory, checkpoint: Checkpoint | undefined, budget: Budget): EstimatedTokens {
  const [cut, start] = [checkpoint?.cut ?? 0, readingStart(history)];
  if (!checkpoint || cut <= start) return budget.fixed + tokensBetween(history, start);
  const pinned = within(history, pinnedBefore(history, cut));
  return budget.fixed + checkpoint.tokens + tokensBetween(pinned, readingStart(pinned)) + tokensBetween(history, cut);
}

/** Which checkpoint the view uses, and whether to make another. */
export function plan(input: PlanInput): Plan {
  const { checkpoint, prepared } = choose(input);
  const size = viewSize(input.history, checkpoint, input.budget);
  return { checkpoint, size, fold: prepared ? undefined : foldFor(input, checkpoint, size) };
}

/** `prepared` says that a newer checkpoint is ready, and will be used once the view passes the trigger. */
function choose({ history, checkpoints, budget, generation, mode, maxActiveBytes, pending }: PlanInput) {
  const fits = (checkpoint?: Checkpoint) => viewSize(history, checkpoint, budget) <= budget.trigger;
  const [wholeFits, end] = [fits(), prefillStart(history)];
  const usable = checkpoints.filter(({ kind, cut, window, boundTo, trigger }) => {
    if (kind === "draft" || history[cut]?.role === "tool" || (cut >= end && !pending)) return false;
    return !wholeFits || window >= budget.window || boundTo !== undefined || trigger === "bytes";
  });
  const smallest = (a: Checkpoint, b: Checkpoint) => viewSize(history, a, budget) - viewSize(history, b, budget);
  const newest = usable.find(fits) ?? usable.toSorted(smallest)[0];
  if (newest?.trigger === "ahead" && newest.generation > generation && mode !== "refused") {
    // Switching breaks the provider's prompt cache, so it is put off for as long as the old view serves.
    const current = usable.find((checkpoint) => checkpoint.generation < newest.generation);
    if (fits(current) && !outgrown(history, current, maxActiveBytes)) return { checkpoint: current, prepared: true };
  }
  return { checkpoint: newest, prepared: false };
}

function outgrown(history: CountedHistory, checkpoint: Checkpoint | undefined, maxBytes: number | undefined): boolean {
  return maxBytes !== undefined && bytesFrom(history, checkpoint?.cut ?? 0) >= maxBytes;
}

function bytesFrom(history: CountedHistory, index: number): number {
  return (history.at(-1)?.to ?? 0) - (history[index]?.from ?? 0);
}

function foldFor(input: PlanInput, base: Checkpoint | undefined, size: number): Fold | undefined {
  const { history, budget, mode, maxActiveBytes } = input;
  if (budget.noRoom || mode === "idle") return undefined;
  const byBytes = outgrown(history, base, maxActiveBytes);
  if (!byBytes && size <= (mode === "ahead" ? budget.ahead : budget.trigger)) return undefined;

  const pressing = size > (mode === "ahead" ? budget.wait : budget.trigger);
  const floor = Math.max(base?.cut ?? 0, readingStart(history));
  const active = tokensBetween(history, floor);
  // Half of the byte limit stays free, so that the guard does not fire again on the next turn.
  const keep = byBytes
    ? Math.min(tailRoom(budget), (active * (maxActiveBytes ?? 0)) / 2 / bytesFrom(history, floor))
    : tailRoom(budget) - Math.max(0, budget.trigger - size);
  const cut = cutKeeping(history, floor, Math.min(keep, budget.tail), budget);
  const unfolded = history.slice(floor);
  const pinned = within(unfolded, pinnedBefore(unfolded, cut - floor));
  const folded = tokensBetween(history, floor, cut) - tokensBetween(pinned, 0);

  const worthIt = folded > (pressing || byBytes ? SMALLEST_FOLD / budget.ratio : budget.room * 0.15);
  const oversized = base !== undefined && pressing && base.allowance > budget.checkpoint * 1.25;
  if (!worthIt && !oversized) return undefined;
  if (pressing) return { cut, urgent: true, trigger: mode === "refused" ? "overflow" : "threshold" };
  return byBytes ? { cut, urgent: true, trigger: "bytes" } : { cut, urgent: false, trigger: "ahead" };
}

function tailRoom(budget: Budget): number {
  return budget.target - budget.fixed - budget.checkpoint;
}

/** A split turn's user message is carried in the checkpoint, at the tail's expense. */
function cutKeeping(history: CountedHistory, floor: number, keep: number, budget: Budget): number {
  const cut = findCut(history, floor, keep);
  const carried = history[splitTurnStart(history, cut)]?.tokens ?? 0;
  const spare = tailRoom(budget) - keep;
  return carried > spare ? findCut(history, floor, keep - (carried - spare)) : cut;
}

/** The cut for a compaction that the user asked for. `undefined` where there is nothing to fold. */
export function manualCut(
  history: CountedHistory,
  base: Checkpoint | undefined,
  budget: Budget,
  keep: "nothing" | "turn" | "tail",
) {
  const floor = Math.max(base?.cut ?? 0, readingStart(history));
  const tail = () => cutKeeping(history, floor, Math.min(budget.tail, tailRoom(budget)), budget);
  const liveTurn = () =>
    Math.max(findCut(history, floor, tokensBetween(history, Math.max(0, lastUserIndex(history)))), tail());
  // Calls whose results are still to come must stay where those results can follow them.
  const settled = history.at(-1)?.calls.length ? findCut(history, floor, 0) : history.length;
  const cut = keep === "nothing" ? settled : keep === "turn" ? liveTurn() : tail();
  return cut > floor ? cut : undefined;
}
