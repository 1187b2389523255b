import { EventEmitter } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import type { Settings } from "../../config/settings.js";
import { ApiError, causeOf } from "../../errors.js";
import type { Checkpoint } from "../../history/checkpoint.js";
import { hasPrefix } from "../../history/identity.js";
import type { Models } from "../../models/models.js";
import type { StoreGuard } from "../../store/guard.js";
import type { Leaser } from "../../store/leases.js";
import type { Metrics } from "../../telemetry/metrics.js";
import type { CheckpointCache } from "../checkpoint/cache.js";
import type { CheckpointMaker } from "../checkpoint/maker.js";
import type { CompactionRequest, JobContext } from "../request.js";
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
  /** Whether there is a newer checkpoint now. It never rejects. */
  done: Promise<boolean>;
}

/** Jobs that may be open for each call that may run: in the background, and with a request waiting. */
const BACKGROUND_JOBS = 4;
const WAITING_JOBS = 16;
/** After a failure that was billed, such as a summary that ran on, and after one that cost nothing. */
const MOST_TURNS_SKIPPED = { billed: 32, free: 2 };
/** A fleeting digest that has held for this many replies was not fleeting after all. */
const SETTLED_REPLIES = 10;

/** Runs each compaction once, however many requests and replicas want it. A job outlives its request. */
export class Compactor {
  readonly #jobs = new Set<Job>();
  readonly events: CompactionEvents = new EventEmitter();

  constructor(
    private readonly deps: Deps,
    private readonly settings: Settings,
  ) {}

  /** Starts the order in the background, unless it is under way or not worth it. */
  prepare(request: CompactionRequest): void {
    if (this.settings.features.observeOnly) return;
    if (this.#running(request) || this.#full(request, BACKGROUND_JOBS) || this.#wasteful(request)) return;
    const { base, history, trigger } = request;
    const replies = () => history.slice(base?.historyLength).filter(({ role }) => role === "assistant").length;
    if (trigger === "upgrade" && base?.fleeting && replies() < SETTLED_REPLIES) return;
    const backoff = this.deps.models.profile(request.target).backoff.get();
    if (backoff && backoff.turnsToSkip-- > 0) return;
    this.#start(request);
  }

  /** Returns once there is a newer checkpoint: a digest, if the models have given none by `deadline`. */
  async compact(request: CompactionRequest, deadline: number): Promise<void> {
    this.events.emit("awaited", request);
    let job = this.#running(request);
    if (this.settings.features.observeOnly || (!job && this.#wasteful(request))) return this.#digest(request, true);
    if (!job && Date.now() < deadline) {
      const full = this.#full(request, WAITING_JOBS);
      if (full)
        throw new ApiError(
          full,
          "too_many_compactions",
          "Too many conversations are waiting for a summary. Try again shortly.",
          2,
        );
      job = this.#start(request);
    }
    if (!job || !(await this.#await(job, deadline))) await this.#digest(request, false);
  }

  /** Waits for the job that is folding this history, if there is one. */
  async join(request: Pick<CompactionRequest, "conversation" | "history">, deadline: number): Promise<void> {
    const job = this.#running(request);
    if (job) await this.#await(job, deadline);
  }

  /** Resolves when no job is open. */
  async idle(): Promise<void> {
    while (this.#jobs.size > 0) await Promise.all([...this.#jobs].map(({ done }) => done));
  }

  async close(): Promise<void> {
    for (const { stop } of this.#jobs) stop.abort();
    await this.idle();
  }

  #running({ conversation, history }: Pick<CompactionRequest, "conversation" | "history">): Job | undefined {
    return [...this.#jobs].find(({ request }) => {
      const shared = request.trigger !== "manual" && !request.base?.boundTo;
      const reaches = shared
        ? request.conversation.tenant === conversation.tenant
        : request.conversation.key === conversation.key;
      return reaches && hasPrefix(history, request.cut, request.history[request.cut - 1]?.hash ?? "");
    });
  }

  /** The status that refuses one more job, where there are too many. */
  #full({ target }: CompactionRequest, perCall: number): 429 | 503 | undefined {
    const { summaries, summariesPerTenant } = this.settings.limits;
    const own = [...this.#jobs].filter(({ context }) => context.account === target.account);
    if (own.length >= summariesPerTenant * perCall) return 429;
    return this.#jobs.size >= summaries * perCall ? 503 : undefined;
  }

  async #await(job: Job, deadline: number): Promise<boolean> {
    this.deps.scheduler.hurry(job.context);
    return Promise.race([job.done, sleep(Math.max(0, deadline - Date.now()), false, { ref: false })]);
  }

  #wasteful(request: CompactionRequest): boolean {
    const assessment = this.deps.runaway?.assess(request) ?? { wasteful: false };
    this.deps.runaway?.remember(assessment);
    return assessment.wasteful;
  }

  #start(request: CompactionRequest): Job {
    const stop = new AbortController();
    const context = { account: request.target.account, signal: stop.signal, spent: { input: 0, output: 0 } };
    const done = this.#run(request, context)
      .catch((error: unknown) => {
        if (!stop.signal.aborted) this.deps.log.error({ cause: causeOf(error) }, "compaction failed");
        return false;
      })
      .finally(() => this.#jobs.delete(job));
    const job = { request, context, stop, done };
    this.#jobs.add(job);
    return job;
  }

  async #run(request: CompactionRequest, context: JobContext): Promise<boolean> {
    const { maker, checkpoints, leaser, guard } = this.deps;
    const { conversation, history, base } = request;
    const release = await leaser.leaseStretch(conversation.tenant, history, request.cut, context.signal);
    try {
      const known = await checkpoints.find(conversation, history, true);
      const isNews = ({ id, kind, cut }: Checkpoint) =>
        kind === "summary" && cut >= (base?.cut ?? 0) && !request.known.some((old) => old.id === id);
      if (request.trigger !== "manual" && known.some(isNews)) return true;

      const made = await this.#logged(request, () => maker.summarise(request, known, context));
      const { backoff } = this.deps.models.profile(request.target);
      const failures = made ? 0 : (backoff.get()?.failures ?? 0) + 1;
      const turnsToSkip =
        context.spent.input > 0
          ? Math.min(3 ** (failures - 1) - 1, MOST_TURNS_SKIPPED.billed)
          : Math.min(failures - 1, MOST_TURNS_SKIPPED.free);
      backoff.set({ failures, turnsToSkip });
      return made !== undefined;
    } finally {
      if (context.spent.input > 0)
        await guard.attempt((store) => store.conversations.charge(conversation, context.spent));
      await release();
    }
  }

  async #digest(request: CompactionRequest, fleeting: boolean): Promise<void> {
    const known = await this.deps.checkpoints.find(request.conversation, request.history, !fleeting);
    await this.#logged(request, () => this.deps.maker.digest(request, known, fleeting));
  }

  async #logged(
    request: CompactionRequest,
    make: () => Promise<Checkpoint | undefined>,
  ): Promise<Checkpoint | undefined> {
    const { log, metrics } = this.deps;
    const facts = { conversation: request.conversation.key, reason: request.trigger, cut: request.cut };
    const automatic = this.settings.features.observeOnly ? "observed compaction" : "embedded run auto-compaction";
    const title = request.trigger === "manual" ? "manual compaction" : automatic;
    const started = Date.now();
    log.info(facts, `${title} start`);
    this.events.emit("started", request);
    const made = await make();
    if (made) this.events.emit("finished", request, made);
    metrics.compaction(request.trigger, made?.kind ?? "failed");
    const result = {
      ...facts,
      kind: made?.kind,
      compactionCount: made?.generation,
      tokens: made?.tokens,
      ms: Date.now() - started,
    };
    log[made?.kind === "summary" ? "info" : "warn"](result, `${title} ${made ? "complete" : "incomplete"}`);
    if (made && this.settings.verbose && request.trigger !== "manual") log.info(facts, "🧹 Auto-compaction complete");
    return made;
  }
}
