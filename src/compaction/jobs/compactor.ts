import { EventEmitter } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import type { Caches } from "../../caches.js";
import type { Settings } from "../../config/settings.js";
import { causeOf } from "../../errors.js";
import { type Presented, promptHash } from "../../history/audience.js";
import type { Checkpoint } from "../../history/checkpoint.js";
import type { Conversation } from "../../history/conversation.js";
import { reaches } from "../../history/core.js";
import { hasPrefix } from "../../history/identity.js";
import type { Models } from "../../models/models.js";
import type { StoreGuard } from "../../store/guard.js";
import type { Leaser } from "../../store/leases.js";
import type { Metrics } from "../../telemetry/metrics.js";
import type { CheckpointCache } from "../checkpoint/cache.js";
import type { CheckpointMaker } from "../checkpoint/maker.js";
import type { CachedPrefix, CompactionRequest, JobContext, TurnAccess } from "../request.js";
import type { Scheduler } from "../summary/scheduler.js";
import type { RunawayGuard } from "./runaway.js";

export type CompactionEvents = EventEmitter<{
  started: [CompactionRequest];
  finished: [CompactionRequest, Checkpoint];
  /** A turn cannot go on until this is done. */
  awaited: [CompactionRequest];
}>;

interface Deps {
  maker: CheckpointMaker;
  checkpoints: CheckpointCache;
  caches: Caches;
  scheduler: Scheduler;
  models: Models;
  guard: StoreGuard;
  leaser: Leaser;
  runaway: RunawayGuard | undefined;
  metrics: Metrics;
  log: Logger;
}

interface Job {
  request: CompactionRequest;
  context: JobContext;
  stop: AbortController;
  /** Its checkpoint may be of no use to a conversation with other system text. */
  readsPrompt: boolean;
  /** Whether there is a newer checkpoint now. It never rejects. */
  done: Promise<boolean>;
}

/** A turn waits until its deadline, or until its client has left. */
type Wait = { deadline: number; signal: AbortSignal };

/** As OpenClaw's log has it. */
const AUTOMATIC = "embedded run auto-compaction";
/** How many jobs may be open for each model call that may run at once: in the background, and awaited. */
const BACKGROUND_JOBS = 4;
const WAITING_JOBS = 16;
/** After a failure that was billed, such as a summary that ran on, and after one that cost nothing. */
const MOST_TURNS_SKIPPED = { billed: 32, free: 2 };
/** Once a fleeting digest has served this many replies, its client is steady enough for a real summary. */
const SETTLED_REPLIES = 10;

/** Runs each compaction once, however many requests and replicas want it. A job outlives its request. */
export class Compactor {
  readonly #jobs = new Set<Job>();
  readonly events: CompactionEvents = new EventEmitter();

  constructor(
    private readonly deps: Deps,
    private readonly settings: Settings,
  ) {
    deps.caches.onErasure(() => this.#stop(({ request }) => deps.caches.isErased(request.conversation)));
  }

  /** Starts a compaction in the background, unless it is under way or not worth it. */
  prepare(request: CompactionRequest, turn: TurnAccess): void {
    const { conversation, base, history, trigger, target } = request;
    if (this.deps.caches.isErased(conversation)) return;
    if (this.#running(conversation, request) || this.#full(request, BACKGROUND_JOBS)) return;
    const assessment = this.deps.runaway?.assess(request);
    this.deps.runaway?.remember(assessment?.fold, request.conversation);
    if (assessment?.wasteful) return;
    const replies = () => history.slice(base?.historyLength).filter(({ role }) => role === "assistant").length;
    if (trigger === "upgrade" && base?.fleeting && replies() < SETTLED_REPLIES) return;
    const backoff = this.deps.models.profile(target).backoff.get();
    if (backoff && backoff.turnsToSkip-- > 0) return;
    this.#start(request, turn.storeOriginals(), turn.cachedPrefix());
  }

  /** Returns once there is a newer checkpoint: a digest, if the models have given none in time, or are too busy or slow to. */
  async compact(request: CompactionRequest, wait: Wait, turn: TurnAccess): Promise<{ storeFailed: boolean }> {
    if (this.deps.caches.isErased(request.conversation)) return this.digest(request, true, "erased");
    this.events.emit("awaited", request);
    let job = this.#running(request.conversation, request);
    const assessment = job ? undefined : this.deps.runaway?.assess(request);
    this.deps.runaway?.remember(assessment?.fold, request.conversation);
    if (assessment?.wasteful) return this.digest(request, "fleeting", "unsteady");
    if (request.trigger !== "manual" && this.#tooSlow(request).get()) {
      // This job shows whether the summariser is back.
      this.prepare(request, turn);
      return this.digest(request, await turn.storeOriginals(), "slow");
    }
    let stored: Promise<boolean> | undefined;
    if (!job && Date.now() < wait.deadline && !this.#full(request, WAITING_JOBS)) {
      stored = turn.storeOriginals();
      job = this.#start(request, stored, turn.cachedPrefix());
    }
    if (job && (await this.#await(job, wait))) return { storeFailed: (await stored) === false };
    // The job that it joined may have gone with another conversation's erasure.
    if (job && this.deps.caches.isErased(job.request.conversation)) return this.compact(request, wait, turn);
    return this.digest(request, await turn.storeOriginals(), this.#whyNone(job, wait));
  }

  /** Makes a checkpoint at once, with no model. `why` says why there is none. */
  async digest(request: CompactionRequest, stored: boolean | "fleeting", why: string, title?: string) {
    const known = await this.deps.checkpoints.find(request.conversation, request, stored !== "fleeting");
    await this.#logged(request, () => this.deps.maker.digest(request, known, stored, why), title);
    return { storeFailed: !stored };
  }

  /** Waits for the job that is folding this history, if there is one. */
  async join(conversation: Conversation, presented: Presented, wait: Wait): Promise<void> {
    const job = this.#running(conversation, presented);
    if (job) await this.#await(job, wait);
  }

  /** Resolves when no job is open. */
  async idle(): Promise<void> {
    while (this.#jobs.size > 0) await Promise.all([...this.#jobs].map(({ done }) => done));
  }

  async close(): Promise<void> {
    await this.#stop(() => true);
    await this.idle();
  }

  async #stop(unwanted: (job: Job) => boolean): Promise<void> {
    const jobs = [...this.#jobs].filter(unwanted);
    for (const { stop } of jobs) stop.abort();
    await Promise.all(jobs.map(({ done }) => done));
  }

  #running(conversation: Conversation, presented: Presented): Job | undefined {
    const { history } = presented;
    return [...this.#jobs].find(({ request, stop, readsPrompt }) => {
      const last = request.history[request.cut - 1];
      if (stop.signal.aborted || request.conversation.tenant !== conversation.tenant) return false;
      if (!hasPrefix(history, request.cut, last?.hash ?? "") && !reaches(history, last?.core)) return false;
      if (request.conversation.key === conversation.key) return true;
      if (request.trigger === "manual" || request.base?.boundTo) return false;
      return !readsPrompt || promptHash(presented, request.cut) === promptHash(request, request.cut);
    });
  }

  #whyNone(job: Job | undefined, { deadline }: Wait): string {
    if (!job) return Date.now() < deadline ? "busy" : "late";
    const last = job.context.calls.findLast(({ purpose }) => purpose === "summary");
    return this.#jobs.has(job) ? "late" : (last?.failure ?? "failed");
  }

  #full({ target }: CompactionRequest, perCall: number): boolean {
    const { summaries, summariesPerTenant } = this.settings.limits;
    const own = [...this.#jobs].filter(({ context }) => context.account === target.account);
    return own.length >= summariesPerTenant * perCall || this.#jobs.size >= summaries * perCall;
  }

  #tooSlow({ summarisers, target }: CompactionRequest) {
    return this.deps.models.profile(summarisers[0] ?? target).tooSlow;
  }

  async #await({ request, context, done }: Job, { deadline, signal }: Wait): Promise<boolean> {
    this.deps.scheduler.hurry(context);
    const timeUp = sleep(Math.max(0, deadline - Date.now()), "late" as const, { ref: false, signal });
    const outcome = await Promise.race([done, timeUp]);
    if (outcome === "late") this.#tooSlow(request).set(true);
    return outcome === true;
  }

  #start(request: CompactionRequest, stored: Promise<boolean>, prefix?: Promise<CachedPrefix | undefined>): Job {
    const stop = new AbortController();
    const context = { account: request.target.account, signal: stop.signal, calls: [] };
    const done = Promise.all([stored, prefix])
      .then((given) => this.#run(request, context, ...given))
      .catch((error: unknown) => {
        if (!stop.signal.aborted) this.deps.log.error({ cause: causeOf(error) }, "compaction failed");
        return false;
      })
      .finally(() => this.#jobs.delete(job))
      .finally(request.claim.keep());
    const readsPrompt = prefix !== undefined || request.base?.readFor !== undefined;
    const job = { request, context, stop, readsPrompt, done };
    this.#jobs.add(job);
    return job;
  }

  async #run(request: CompactionRequest, context: JobContext, stored: boolean, prefix?: CachedPrefix) {
    const { maker, checkpoints, leaser, guard } = this.deps;
    const { conversation, history, base } = request;
    const release = await leaser.leaseStretch(conversation.tenant, history, request.cut, context.signal);
    try {
      const known = await checkpoints.find(conversation, request, true);
      const isNews = ({ id, kind, cut }: Checkpoint) =>
        kind === "summary" && cut >= (base?.cut ?? 0) && !request.known.some((old) => old.id === id);
      if (request.trigger !== "manual" && known.some(isNews)) return true;
      // Another process may have erased it, and this one not have heard yet.
      if ((await guard.attempt(({ erasures }) => erasures.covers(conversation)))?.value) return false;
      context.signal.throwIfAborted();

      const started = Date.now();
      const made = await this.#logged(request, () => maker.summarise(request, known, context, stored, prefix));
      // A job that was stopped says nothing about the model.
      if (context.signal.aborted) return made !== undefined;
      // A background job that ends well may have spent its time making way, so only its speed tells anything.
      const inTime = Date.now() - started < this.settings.compaction.timeoutMs;
      if (inTime || !made) this.#tooSlow(request).set(!inTime);
      const { backoff } = this.deps.models.profile(request.target);
      const failures = made ? 0 : (backoff.get()?.failures ?? 0) + 1;
      const turnsToSkip = context.calls.some(({ usage }) => usage.input)
        ? Math.min(3 ** (failures - 1) - 1, MOST_TURNS_SKIPPED.billed)
        : Math.min(failures - 1, MOST_TURNS_SKIPPED.free);
      backoff.set({ failures, turnsToSkip });
      return made !== undefined;
    } finally {
      const calls = context.calls.map((call) => ({ ...call, folded: history[request.cut - 1]?.hash }));
      if (calls.length > 0) await guard.attempt(({ turns }) => turns.addCalls(conversation, calls));
      await release();
    }
  }

  async #logged(request: CompactionRequest, make: () => Promise<Checkpoint | undefined>, automatic = AUTOMATIC) {
    const { log, metrics } = this.deps;
    const facts = { conversation: request.conversation.key, reason: request.trigger, cut: request.cut };
    const title = request.trigger === "manual" ? "manual compaction" : automatic;
    const started = Date.now();
    log.info(facts, `${title} start`);
    this.events.emit("started", request);
    const made = await make();
    if (made) this.events.emit("finished", request, made);
    metrics.compaction(request.trigger, made?.kind ?? "failed");
    const outcome = { kind: made?.kind, compactionCount: made?.generation, tokens: made?.tokens };
    const result = { ...facts, ...outcome, ms: Date.now() - started };
    log[made?.kind === "summary" ? "info" : "warn"](result, `${title} ${made ? "complete" : "incomplete"}`);
    if (made && this.settings.verbose && request.trigger !== "manual") log.info(facts, "🧹 Auto-compaction complete");
    return made;
  }
}
