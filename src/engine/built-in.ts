import { setImmediate } from "node:timers/promises";
import type { CompactionRequest } from "../compaction/request.js";
import type { Budget } from "../context/budget.js";
import { manualCut, type Plan, type PlanInput, plan, viewSize } from "../context/plan.js";
import { prune, pruneStep } from "../context/prune.js";
import type { Checkpoint, Trigger } from "../history/checkpoint.js";
import type { Pruning } from "../history/conversation.js";
import { pinnedBefore } from "../history/groups.js";
import { type History, readingStart, tokensBetween } from "../history/message.js";
import type { ModelLimits } from "../models/models.js";
import { recordHistory } from "../turn/record.js";
import { helpersOf } from "../turn/targets.js";
import type { Prepared, RetryState, Turn } from "../turn/turn.js";
import { budgetOf, clipTail } from "./budget.js";
import type { Engine, ManualRequest, ManualResult } from "./engine.js";

/** A plan, with what it was made from. `shown` is the history after pruning. */
interface Planned extends Plan {
  budget: Budget;
  limits: ModelLimits;
  known: readonly Checkpoint[];
  shown: History;
  pruning: Pruning;
}

/** Joining another's job, then folding, then folding again for a window that the summary calls revealed. */
const MOST_FOLDS = 4;

export const builtInEngine: Engine = {
  prepare: async (turn, retry) => (!retry && (await prepareUncounted(turn))) || prepare(turn, retry),
  inspect: async (turn, retry) => render(turn, await planFor(turn, retry), false),
  compact,
};

/** Most turns have room whatever their new messages count, so the counting can go on beside the upstream's work. */
async function prepareUncounted(turn: Turn): Promise<Prepared | undefined> {
  const { services, request, conversation } = turn;
  if (services.settings.pruning) return undefined;
  const planned = await planAsIs(turn, undefined, false);
  const { checkpoint, fold, size, budget, limits } = planned;
  const settled =
    !checkpoint ||
    (checkpoint.kind === "summary" &&
      checkpoint.generation === conversation.generation &&
      checkpoint.window >= budget.window);
  if (!settled || fold || size > budget.trigger || limits.countsOutput) return undefined;
  if (checkpoint) services.metrics.lookup("hit");
  const prepared = await render(turn, planned, false);
  const exact = async () => {
    // The request goes out first.
    await setImmediate();
    await request.counted();
    return render(turn, planned, false);
  };
  return { ...prepared, exact };
}

async function prepare(turn: Turn, retry: RetryState | undefined): Promise<Prepared> {
  const { compactor, metrics } = turn.services;
  let planned = await planFor(turn, retry);
  if (!retry && (planned.checkpoint || planned.fold?.urgent)) metrics.lookup(planned.fold?.urgent ? "miss" : "hit");
  for (let folds = 0; planned.fold?.urgent && folds < MOST_FOLDS; folds++) {
    turn.call.log.info({ conversation: turn.conversation.key }, "turn waits for a compaction");
    turn.waiting();
    turn.waited = true;
    await compactor.compact(compactionRequest(turn, planned, planned.fold.cut, planned.fold.trigger), turn.deadline);
    planned = await planFor(turn, retry, true);
  }
  const { fold, checkpoint } = planned;
  if (fold && !fold.urgent) compactor.prepare(compactionRequest(turn, planned, fold.cut, fold.trigger));
  else if (checkpoint?.kind === "digest" && !turn.waited)
    compactor.prepare(compactionRequest(turn, planned, checkpoint.cut, "upgrade"));
  const mayClip = turn.services.settings.compaction.enabled || retry !== undefined || planned.limits.silent;
  return render(turn, planned, mayClip && !planned.budget.noRoom);
}

async function compact(turn: Turn, { keep, focus }: ManualRequest): Promise<ManualResult> {
  const { compactor } = turn.services;
  const { history } = turn.request;
  turn.waiting();
  await compactor.join({ conversation: turn.conversation, history }, turn.deadline);
  const planned = await planFor(turn, undefined, true);
  const { budget } = planned;
  const [before, window] = [Math.round(planned.size * budget.ratio), budget.window];
  const cut = manualCut(history, planned.checkpoint, budget, keep);
  if (cut === undefined) return { outcome: "skipped", reason: "nothing to compact", before, window };
  turn.waited = true;
  await compactor.compact({ ...compactionRequest(turn, planned, cut, "manual"), focus }, turn.deadline);
  const { checkpoint, size } = await planFor(turn, undefined, true);
  if (checkpoint?.cut !== cut) return { outcome: "failed", reason: "the checkpoint was not kept", before, window };
  return {
    outcome: "compacted",
    before,
    after: Math.round(size * budget.ratio),
    window,
    generation: checkpoint.generation,
    digest: checkpoint.kind === "digest",
  };
}

async function planFor(turn: Turn, retry: RetryState | undefined, fresh = false): Promise<Planned> {
  await turn.request.counted();
  return planAsIs(turn, retry, fresh);
}

async function planAsIs(turn: Turn, retry: RetryState | undefined, fresh: boolean): Promise<Planned> {
  const { services, request, conversation } = turn;
  const { compaction, features, pruning: rules } = services.settings;
  const { budget, limits } = await budgetOf(turn, retry);
  const known = await services.checkpoints.find(conversation, request.history, fresh);
  const automatic = features.compactAhead && !features.observeOnly ? "ahead" : "blocking";
  const planWith = (pruning: Pruning, mode: PlanInput["mode"]) => {
    const shown = rules ? prune(request.history, pruning, rules) : request.history;
    const input = { history: shown, checkpoints: known, budget, generation: conversation.generation, mode };
    const planned = plan({
      ...input,
      pending: Boolean(request.command),
      maxActiveBytes: compaction.maxActiveTranscriptBytes,
    });
    return { ...planned, budget, limits, known, shown, pruning };
  };

  const mode = retry ? "refused" : compaction.enabled ? automatic : "idle";
  let planned = planWith(turn.isSideCall ? { trimmed: 0, cleared: 0 } : conversation.pruning, mode);
  // A server that truncates never refuses, so not fitting is its refusal.
  if (mode === "idle" && limits.silent && planned.size > budget.limit) return planWith(planned.pruning, "refused");
  if (rules) {
    // A step breaks the prompt cache. It is taken when that has expired anyway, or where it puts off a compaction.
    const cut = planned.checkpoint?.cut ?? 0;
    const rest = planned.size - tokensBetween(planned.shown, cut);
    const cold = conversation.head.length === 0 || Date.now() - conversation.updatedAt >= rules.ttlMs;
    if (cold || planned.size > budget.ahead) {
      const stepped = planWith(
        pruneStep(request.history, cut, rest, budget.window / budget.ratio, planned.pruning, rules),
        mode,
      );
      if (cold || stepped.size <= budget.ahead - budget.room * 0.15) planned = stepped;
    }
  }
  return planned;
}

function compactionRequest(
  turn: Turn,
  { checkpoint: base, known, budget }: Planned,
  cut: number,
  trigger: Trigger,
): CompactionRequest {
  const { conversation, request, target } = turn;
  const commit = () => recordHistory(turn, cut);
  return {
    conversation,
    history: request.history,
    base,
    known,
    cut,
    trigger,
    budget,
    dialect: request.dialect,
    target,
    ...helpersOf(turn),
    commit,
  };
}

async function render(turn: Turn, planned: Planned, mayClip: boolean): Promise<Prepared> {
  const { services, conversation, request } = turn;
  const { checkpoint, budget, limits, shown, pruning } = planned;
  const cut = checkpoint?.cut ?? 0;
  let tail = cut === 0 ? shown : shown.slice(cut);
  const unclipped = viewSize(shown, checkpoint, budget);
  let size = unclipped;

  if (size > budget.limit && mayClip) {
    const unread = Math.max(0, readingStart(shown) - cut);
    const rest = size - tokensBetween(tail, unread);
    const room = Math.max(budget.trigger - rest, (budget.limit - rest) / 2);
    tail = [...tail.slice(0, unread), ...(await clipTail(services.count, tail.slice(unread), room))];
    size = rest + tokensBetween(tail, unread);
  }
  const clipped = size < unclipped;

  const wanted = checkpoint && services.settings.features.recall && !request.command;
  const recalled = wanted ? await services.quotes.recall(conversation, request.history, checkpoint, budget) : undefined;
  const recall = recalled && size + recalled.tokens <= budget.limit ? recalled : undefined;
  const view = { pinned: pinnedBefore(shown, cut), checkpoint: checkpoint?.text, tail, ...(recall && { recall }) };
  return {
    view,
    size: size + (recall?.tokens ?? 0),
    budget,
    limits,
    checkpoint,
    generation: checkpoint?.generation ?? 0,
    pruning,
    clipped,
  };
}
