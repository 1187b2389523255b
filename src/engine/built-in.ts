import { setImmediate } from "node:timers/promises";
import type { CheckpointCache } from "../compaction/checkpoint/cache.js";
import type { Compactor } from "../compaction/jobs/compactor.js";
import type { CompactionRequest, TurnAccess } from "../compaction/request.js";
import type { Settings } from "../config/settings.js";
import { type Budget, budgetFor, budgetWhenCold, isBudgeted } from "../context/budget.js";
import { governingIn } from "../context/carried.js";
import { clipToFit } from "../context/clip.js";
import { dropImages, imagesIn, liveImages } from "../context/images.js";
import { NOTE_TOKENS } from "../context/lookup.js";
import { budgetAt, carriedBy, type Fold, manualCut, type PlanInput, viewSize } from "../context/plan.js";
import { planPruned, pruningOf } from "../context/prune.js";
import { foldedView, type View } from "../context/view.js";
import type { Checkpoint } from "../history/checkpoint.js";
import { UNPRUNED } from "../history/conversation.js";
import { readingStart, tokensBetween } from "../history/message.js";
import type { Count } from "../history/tokens.js";
import { withMediaCosts } from "../models/media.js";
import type { ModelLimits, Models } from "../models/models.js";
import { tokensIn } from "../recall/lines.js";
import type { Meaning } from "../recall/meaning/meaning.js";
import type { QuoteFinder } from "../recall/quotes.js";
import { isFindable, lookupFor } from "../request/lookups.js";
import { onCompactRoute, providerCompacts } from "../request/provider-compaction.js";
import { type ParsedRequest, preambleHash, presentedBy } from "../request/request.js";
import type { Turn } from "../request/turn.js";
import type { Metrics } from "../telemetry/metrics.js";
import { compactionTargets } from "../upstream/target.js";
import { mayReuseCache, prefixOf, turnUpTo } from "./cached-prefix.js";
import { embeddingModelOf } from "./embedding-model.js";
import {
  type Engine,
  type ManualRequest,
  type ManualResult,
  modelSize,
  type Prepared,
  type RetryState,
  type TurnState,
} from "./engine.js";
import { hasLapsed, hasLastTurn, hasMarks } from "./provider-cache.js";
import { withValidThinking } from "./thinking.js";

export interface EngineDeps {
  settings: Settings;
  models: Models;
  checkpoints: CheckpointCache;
  compactor: Pick<Compactor, "prepare" | "compact" | "join">;
  quotes: QuoteFinder;
  meaning: Meaning | undefined;
  metrics: Metrics;
  count: Count;
  /** Stores the turn's first `length` messages, and says whether that worked. */
  storeOriginals(turn: Turn, length: number): Promise<boolean>;
}

type Planned = ReturnType<typeof planPruned> &
  Pick<Prepared, "budget" | "limits" | "history"> & { known: Checkpoint[]; uncounted?: true };

/** A history or generation to plan with, in place of the turn's. `fresh` asks the store for checkpoints whatever is cached. */
type Given = Partial<Pick<PlanInput, "history" | "generation">> & { fresh?: true };

/** Joining another's job, then folding, then folding again for a window that the summary calls revealed. */
const MOST_FOLDS = 4;

const waitOf = ({ deadline, call }: Turn) => ({ deadline, signal: call.signal });

/** Whether a checkpoint's request is worded so that the end of its turn changes nothing, which spares the cache. */
const keepsOpening = (request: ParsedRequest, budget: Budget) => isBudgeted(budget) || hasMarks(request);

/** The engine that OpenClaw's config calls `legacy`. */
export class BuiltInEngine implements Engine {
  constructor(private readonly deps: EngineDeps) {}

  async prepare(turn: Turn, earlier: TurnState): Promise<Prepared> {
    const { compactor, metrics, settings } = this.deps;
    const uncounted = !earlier.retry && !settings.pruning && (await this.#prepareUncounted(turn, earlier));
    if (uncounted) return uncounted;

    let [state, planned] = [earlier, await this.#plan(turn, earlier)];
    const urgent = planned.fold?.urgent;
    if (!state.retry && (planned.checkpoint || urgent)) metrics.lookup(urgent ? "miss" : "hit");
    for (let folds = 0; planned.fold?.urgent && folds < MOST_FOLDS; folds++) {
      turn.call.log.info({ conversation: turn.conversation.key }, "turn waits for a compaction");
      turn.onWait();
      state = await this.#waitFor(turn, state, planned, planned.fold);
      planned = await this.#plan(turn, state, { fresh: true });
    }
    const { fold, checkpoint, limits, budget, ready } = planned;
    const upgrade =
      checkpoint?.kind === "digest" && !state.waited && ({ cut: checkpoint.cut, trigger: "upgrade" } as const);
    const later = fold && !fold.urgent ? fold : upgrade;
    // An estimate alone clips nothing, unless no refusal would ever come.
    const mayClip = ((state.retry !== undefined && !state.retry.onlyImages) || limits.silent) && !budget.noRoom;
    const prepared = await this.#finish(turn, state, planned, mayClip);
    // The cache breaks once for this checkpoint either way. Without the store, though, the next turn would switch back.
    if (prepared.cramped && ready && !state.storeFailed) {
      const switched = await this.#plan(turn, state, { generation: ready.generation });
      return this.#finish(turn, state, switched, mayClip);
    }
    // Last, or on a local server its call could start before the turn is sent, and be cancelled for it.
    if (later && !providerCompacts(turn)) {
      const request = this.#request(turn, planned, later);
      compactor.prepare(request, this.#access(turn, request, limits));
    }
    return prepared;
  }

  async inspect(turn: Turn, state: TurnState): Promise<Prepared> {
    return this.#finish(turn, state, await this.#plan(turn, state));
  }

  async compact(turn: Turn, earlier: TurnState, { keep, focus }: ManualRequest): Promise<ManualResult> {
    turn.onWait();
    await this.deps.compactor.join(turn.conversation, presentedBy(turn.request), waitOf(turn));
    const planned = await this.#plan(turn, {}, { fresh: true });
    const sizes = { before: modelSize(planned), window: planned.budget.window };
    const cut = manualCut(planned.history, planned.checkpoint, planned.budget, keep);
    if (cut === undefined) return { outcome: "skipped", reason: "nothing to compact", ...sizes, state: earlier };
    const state = await this.#waitFor(turn, earlier, planned, { cut, trigger: "manual" }, focus);
    const { checkpoint, size } = await this.#plan(turn, {}, { fresh: true });
    if (checkpoint?.cut !== cut) return { outcome: "failed", reason: "the checkpoint was not kept", ...sizes, state };
    const [after, { generation, kind }] = [modelSize({ ...planned, size }), checkpoint];
    return { outcome: "compacted", ...sizes, after, generation, digest: kind === "digest", state };
  }

  async budgetOf({ request, target }: Turn, retry?: RetryState, counted = request.overcounted) {
    const limits = await this.deps.models.limits(target, request.history);
    const { window, ratio, silent } = limits;
    const history = withMediaCosts(counted, target.model, ratio);
    const { compaction, contextBudget: workingWindow } = this.deps.settings;
    const { reserveTokens, keepRecentTokens, maxHistoryShare } = compaction;
    const outputCap = retry?.outputCap ?? request.fields.outputCap?.tokens;
    const [fixed, ceiling] = [request.systemTokens + request.toolTokens, retry?.ceiling];
    const governing = workingWindow === undefined ? undefined : governingIn(history);
    // biome-ignore format: a list of fields reads better in rows
    const budget = budgetFor({
      window, ratio, silent, workingWindow, governing, reserveTokens, keepRecentTokens, maxHistoryShare, outputCap, fixed, ceiling,
    });
    return { limits, budget, history };
  }

  /** Most turns have room whatever their new messages count, so the counting can go on beside the upstream's work. */
  async #prepareUncounted(turn: Turn, state: TurnState): Promise<Prepared | undefined> {
    const planned = await this.#plan(turn, state, { history: turn.request.overcounted });
    const { checkpoint, fold, size, budget, limits, ready } = planned;
    const inUse = checkpoint?.kind === "summary" && checkpoint.generation === turn.conversation.generation;
    if (checkpoint && !(inUse && checkpoint.window >= budget.workingWindow)) return undefined;
    if (fold || size > budget.trigger || limits.countsOutput || limits.mostImages !== undefined) return undefined;
    const prepared = await this.#finish(turn, state, { uncounted: true, ...planned });
    if (prepared.size > budget.limit || (prepared.cramped && ready)) return undefined;
    if (checkpoint) this.deps.metrics.lookup("hit");
    const recount = async () => {
      // The request goes out first.
      await setImmediate();
      const history = withMediaCosts(await turn.request.counted(), turn.target.model, limits.ratio);
      const added = prepared.size - size;
      return {
        ...prepared,
        history,
        shown: history,
        size: viewSize(history, checkpoint, budget) + added,
      };
    };
    return { recount, ...prepared };
  }

  async #plan(turn: Turn, { retry }: TurnState, given: Given = {}) {
    const { request, conversation } = turn;
    const { compaction, features, pruning } = this.deps.settings;
    this.deps.meaning?.allow(conversation, embeddingModelOf(this.deps.settings, turn));
    const counted = given.history ?? (await request.counted());
    const { budget, limits, history } = await this.budgetOf(turn, retry, counted);
    const known = await this.deps.checkpoints.find(conversation, presentedBy(request, history), given.fresh);
    const cold = isBudgeted(budget) && hasLastTurn(turn) && hasLapsed(turn, limits, this.deps.settings);
    const input: PlanInput = {
      history,
      checkpoints: known,
      budget: cold ? budgetWhenCold(budget) : budget,
      generation: given.generation ?? conversation.generation,
      mode: retry ? "refused" : !compaction.enabled ? "idle" : features.compactAhead ? "ahead" : "blocking",
      pending: Boolean(request.command) || onCompactRoute(turn.call),
      lastLength: known.length > 1 && !keepsOpening(request, budget) ? conversation.lastRequest.length : undefined,
      maxActiveBytes: compaction.maxActiveTranscriptBytes,
    };
    const now = turn.isSideCall ? UNPRUNED : pruningOf(history, conversation);
    const branched = now.trimmed < conversation.pruning.trimmed;
    const idle = conversation.head.length === 0 || Date.now() - conversation.updatedAt >= (pruning?.ttlMs ?? 0);
    const rules = pruning && { ...pruning, findable: isFindable(turn, this.deps.settings) };
    return { history, budget, limits, known, ...planPruned(input, now, rules, idle || branched) };
  }

  #request(turn: Turn, planned: Planned, { cut, trigger }: Omit<Fold, "urgent">, focus?: string): CompactionRequest {
    const { conversation, target, request, call } = turn;
    const { history, checkpoint: base, known } = planned;
    const budget = budgetAt(history, cut, planned.budget);
    const { dialect, fields } = request;
    const targets = { target, dialect, fields, ...compactionTargets(this.deps.settings, call.caller, target) };
    const [preamble, { claim }] = [preambleHash(request), call];
    return { conversation, history, preamble, base, known, cut, trigger, focus, budget, claim, ...targets };
  }

  #access(turn: Turn, request: CompactionRequest, limits: ModelLimits): TurnAccess {
    const { settings, storeOriginals } = this.deps;
    const render = async () => {
      // A server that keeps one prompt will have this turn's by the time that a background call starts.
      const current = limits.provider.serial && request.trigger === "ahead";
      const length = current ? request.history.length : Math.max(request.cut, turn.conversation.lastRequest.length);
      const seen = turnUpTo(turn, request, length);
      const prepared = await this.inspect(seen, {});
      return prepared.checkpoint?.id === request.base?.id ? prefixOf(seen, prepared, request) : undefined;
    };
    return {
      storeOriginals: () => storeOriginals(turn, request.cut),
      cachedPrefix: () => (mayReuseCache(turn, request, limits, settings) ? render() : undefined),
    };
  }

  async #waitFor(turn: Turn, state: TurnState, planned: Planned, fold: Omit<Fold, "urgent">, focus?: string) {
    const request = this.#request(turn, planned, fold, focus);
    const access = this.#access(turn, request, planned.limits);
    const { storeFailed } = await this.deps.compactor.compact(request, waitOf(turn), access);
    return { ...state, waited: true, storeFailed: state.storeFailed || storeFailed };
  }

  /** Turns a plan into a view: clipped where it must and may be, and with quotes where there is room. */
  async #finish(turn: Turn, state: TurnState, planned: Planned, mayClip = false): Promise<Prepared> {
    const { count, quotes, settings } = this.deps;
    const { checkpoint, budget, limits, pruning, history } = planned;
    let { shown, size, edits }: Pick<Planned, "shown" | "size"> & Pick<View, "edits"> = planned;
    const start = readingStart(shown);
    const from = Math.max(checkpoint?.cut ?? 0, start);
    const folds = checkpoint && checkpoint.cut > start;
    let carried = folds ? carriedBy(history, checkpoint, budget) : undefined;
    // A cache that goes by marks finds only what ended at one, so the least change there costs the whole view.
    const marked = folds === true && hasMarks(turn.request);
    if (carried && keepsOpening(turn.request, budget)) carried = { ...carried, request: "either" };
    if (limits.mostImages !== undefined) {
      const attached = imagesIn(carried?.attachments.flatMap((at) => history[at] ?? []) ?? []);
      const fits = attached + liveImages(history.slice(from)) <= limits.mostImages;
      if (carried && !fits) carried = { ...carried, attachments: [] };
      const fewer = dropImages(shown, from, limits.mostImages - (fits ? attached : 0));
      size += tokensBetween(fewer.shown, from) - tokensBetween(shown, from);
      [shown, edits] = [fewer.shown, [...edits, ...fewer.edits]];
    }
    const lookup = folds ? lookupFor(turn, settings, checkpoint) : undefined;
    const noted = lookup ? NOTE_TOKENS : 0;
    size += noted;
    if (size > budget.limit && mayClip) {
      const rest = size - tokensBetween(shown, from);
      const room = Math.max(budget.trigger - rest, (budget.limit - rest) / 2);
      const clips = await clipToFit(shown, from, room, count, isFindable(turn, settings));
      [shown, size, edits] = [clips.shown, rest + tokensBetween(clips.shown, from), [...edits, ...clips.edits]];
    }
    const degradations = [
      ...(checkpoint?.kind === "digest" ? (["digest"] as const) : []),
      ...(size < planned.size + noted ? (["clipped"] as const) : []),
      ...(carried?.outgrown ? (["instructions"] as const) : []),
    ];

    const wanted = checkpoint && settings.features.recall && !turn.request.command;
    const counted = async () => withMediaCosts(await turn.request.counted(), turn.target.model, limits.ratio);
    const { conversation } = turn;
    const { quotes: found, cramped } = wanted
      ? await quotes.find({ conversation, history, counted, checkpoint, budget, carried, marked })
      : { quotes: [], cramped: false };
    // The newest give way first, which changes the least of what was sent. A size that is only an upper bound drops none.
    const quoted = [...found];
    for (let tokens = tokensIn(found); !planned.uncounted && quoted.length > 0 && size + tokens > budget.limit; )
      tokens -= quoted.pop()?.tokens ?? 0;
    const texts = quoted.map(({ text, before }) => ({ text, before }));
    const folded = foldedView(history, checkpoint, edits, texts, carried);
    const view = withValidThinking(turn, { ...folded, lookup }, state);
    const generation = checkpoint?.generation ?? 0;
    size += tokensIn(quoted);
    // biome-ignore format: a list of fields reads better in rows
    return {
      view, size, history, shown, budget, limits, checkpoint, carried, generation, pruning, degradations, cramped, state,
      quoted: tokensIn(quoted),
    };
  }
}
