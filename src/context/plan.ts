import type { Checkpoint, Trigger } from "../history/checkpoint.js";
import { pinnedBefore, prefillStart, within } from "../history/groups.js";
import { type CountedHistory, readingStart, tokensBetween } from "../history/message.js";
import { lastPersonIndex } from "../history/origins.js";
import type { EstimatedTokens } from "../history/tokens.js";
import { isToolWork, requestAt, turnStartsIn } from "../history/turns.js";
import { type Budget, budgetBeside, carryRoomOf } from "./budget.js";
import { type Carried, carriedPast } from "./carried.js";
import { findCut, requestTokens } from "./cut.js";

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
  /** The length of the last request, where the view says whether a checkpoint's request is still open. */
  lastLength?: number | undefined;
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
  /** A newer checkpoint, which will be used once the view passes the trigger. */
  ready: Checkpoint | undefined;
}

/** A checkpoint's frame costs about this much, so folding less gains nothing. */
const SMALLEST_FOLD = 150;
/** A tail is paid for anew at each fold, and an agent's is mostly output that it has acted on. So it gets this much of its room. */
const TOOL_WORK_TAIL = 0.75;

export function carriedBy(history: CountedHistory, checkpoint: Checkpoint, budget: Budget): Carried {
  const [{ cut, historyLength, tokens }, room] = [checkpoint, carryRoomOf(checkpoint, budget)];
  const carried = carriedPast(history, cut, historyLength, room);
  if (carried.tokens === 0) return carried;
  const spare = Math.max(budget.limit * 0.95, budget.wait) - budget.fixed - tokens - tokensBetween(history, cut);
  return carried.tokens > spare ? carriedPast(history, cut, historyLength, room, spare) : carried;
}

/** The budget for a new checkpoint at `cut`. */
export function budgetAt(history: CountedHistory, cut: number, budget: Budget): Budget {
  return budgetBeside(budget, carriedPast(history, cut, history.length, budget.carry).tokens);
}

export function viewSize(history: CountedHistory, checkpoint: Checkpoint | undefined, budget: Budget): EstimatedTokens {
  const [cut, start] = [checkpoint?.cut ?? 0, readingStart(history)];
  if (!checkpoint || cut <= start) return budget.fixed + tokensBetween(history, start);
  const pinned = within(history, pinnedBefore(history, cut));
  const kept = tokensBetween(pinned, readingStart(pinned)) + tokensBetween(history, cut);
  return budget.fixed + checkpoint.tokens + carriedBy(history, checkpoint, budget).tokens + kept;
}

/** Which checkpoint the view uses, and whether to make another. */
export function plan(input: PlanInput): Plan {
  const sizes = new Map<Checkpoint | undefined, EstimatedTokens>();
  const sizeWith = (checkpoint?: Checkpoint) => {
    const size = sizes.get(checkpoint) ?? viewSize(input.history, checkpoint, input.budget);
    sizes.set(checkpoint, size);
    return size;
  };
  const { checkpoint, ready } = choose(input, sizeWith);
  const size = sizeWith(checkpoint);
  return { checkpoint, size, ready, fold: ready ? undefined : foldFor(input, checkpoint, size) };
}

function choose(input: PlanInput, sizeWith: (checkpoint?: Checkpoint) => EstimatedTokens) {
  const { history, checkpoints, budget, generation, mode, maxActiveBytes, pending } = input;
  const fits = (checkpoint?: Checkpoint) => sizeWith(checkpoint) <= budget.trigger;
  const [wholeFits, end] = [fits(), prefillStart(history)];
  const usable = checkpoints.filter(({ kind, cut, window, boundTo, trigger }) => {
    if (kind === "draft" || history[cut]?.role === "tool" || (cut >= end && !pending)) return false;
    return !wholeFits || window >= budget.workingWindow || boundTo !== undefined || trigger === "bytes";
  });
  const smallest = (a: Checkpoint, b: Checkpoint) => sizeWith(a) - sizeWith(b);
  const newest = usable.find(fits) ?? usable.toSorted(smallest)[0];
  if (newest?.trigger === "ahead" && newest.generation > generation && mode !== "refused") {
    // Switching breaks the provider's prompt cache, so it is put off for as long as the old view serves.
    const current = usable.find((checkpoint) => checkpoint.generation < newest.generation);
    const serves = fits(current) && !outgrown(history, current, maxActiveBytes) && !endsRequestIn(current, input);
    if (serves) return { checkpoint: current, ready: newest };
  }
  return { checkpoint: newest, ready: undefined };
}

/** Whether this request ends the turn that a checkpoint splits, which changes the view's opening anyway. */
function endsRequestIn(checkpoint: Checkpoint | undefined, { history, lastLength = 0 }: PlanInput): boolean {
  if (!checkpoint || lastLength <= checkpoint.cut || !turnStartsIn(history, lastLength, history.length)) return false;
  return !turnStartsIn(history, checkpoint.cut, lastLength) && requestAt(history, checkpoint.cut).length > 0;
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
  const keep = (room: number) =>
    byBytes
      ? Math.min(room, (active * (maxActiveBytes ?? 0)) / 2 / bytesFrom(history, floor))
      : room - Math.max(0, budget.trigger - size);
  const cut = cutKeeping(history, floor, budget, keep);
  const unfolded = history.slice(floor);
  const pinned = within(unfolded, pinnedBefore(unfolded, cut - floor));
  const newlyCarried =
    budgetAt(history, cut, budget).fixed - budget.fixed - (base ? carriedBy(history, base, budget).tokens : 0);
  const folded = tokensBetween(history, floor, cut) - tokensBetween(pinned, 0) - newlyCarried;

  const worthIt = folded > (pressing || byBytes ? SMALLEST_FOLD / budget.ratio : budget.room * 0.15);
  const oversized = base !== undefined && pressing && base.allowance > budget.checkpoint * 1.25;
  if (!worthIt && !oversized) return undefined;
  if (pressing) return { cut, urgent: true, trigger: mode === "refused" ? "overflow" : "threshold" };
  return byBytes ? { cut, urgent: true, trigger: "bytes" } : { cut, urgent: false, trigger: "ahead" };
}

/** What is carried past the cut leaves less room, and a split turn's request stands in the checkpoint at the tail's expense. */
function cutKeeping(history: CountedHistory, floor: number, budget: Budget, keep = (room: number) => room): number {
  const share = isToolWork(history.slice(floor)) ? TOOL_WORK_TAIL : 1;
  const tailRoom = ({ target, fixed, checkpoint }: Budget) => (target - fixed - checkpoint) * share;
  const first = Math.min(keep(tailRoom(budget)), budget.tail);
  const cut = findCut(history, floor, first);
  const room = tailRoom(budgetAt(history, cut, budget));
  const left = Math.min(keep(room), room - requestTokens(history, cut));
  return left < first ? findCut(history, floor, left) : cut;
}

/** The cut for a compaction that the user asked for. `undefined` where there is nothing to fold. */
export function manualCut(
  history: CountedHistory,
  base: Checkpoint | undefined,
  budget: Budget,
  keep: "nothing" | "turn" | "tail",
) {
  const floor = Math.max(base?.cut ?? 0, readingStart(history));
  const tail = () => cutKeeping(history, floor, budget);
  const liveTurn = () =>
    Math.max(findCut(history, floor, tokensBetween(history, Math.max(0, lastPersonIndex(history)))), tail());
  // Calls whose results are still to come must stay where those results can follow them.
  const settled = history.at(-1)?.calls.length ? findCut(history, floor, 0) : history.length;
  const cut = keep === "nothing" ? settled : keep === "turn" ? liveTurn() : tail();
  return cut > floor ? cut : undefined;
}
