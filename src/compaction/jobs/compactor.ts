import { setTimeout as sleep } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import type { Logger } from "pino";
import type { Settings } from "../../config/settings.js";
import { ApiError, causeOf } from "../../errors.js";
import type { Checkpoint } from "../../history/checkpoint.js";
import { hasPrefix } from "../../history/identity.js";
import type { StoreGuard } from "../../store/guard.js";
import type { Leaser } from "../../store/leaser.js";
import type { Metrics } from "../../telemetry/metrics.js";
import { modelKey } from "../../upstream/target.js";
import type { Shelf } from "../checkpoint/cache.js";
import type { CheckpointMaker } from "../checkpoint/maker.js";
import type { Order } from "../request.js";
import type { Errand } from "../summary/model-caller.js";
import type { RunawayGuard } from "./runaway.js";

/** Told when a compaction starts, and again with what it made. */
export type Watcher = (order: Order, made?: Checkpoint) => void;

interface Deps {
  watch: Watcher;
  maker: CheckpointMaker;
  shelf: Shelf;
  guard: StoreGuard;
  leaser: Leaser;
  runaway: RunawayGuard | undefined;
  metrics: Metrics;
  log: Logger;
}

interface Job {
  order: Order;
  errand: Errand;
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
  /** By model. After a failure, background work sits out a growing number of turns. */
  readonly #setbacks = new LRUCache<string, { failures: number; skip: number }>({ max: 10_000, ttl: 600_000 });

  constructor(
    private readonly deps: Deps,
    private readonly settings: Settings,
  ) {}

  /** Starts the order in the background, unless it is under way or not worth it. */
  prepare(order: Order): void {
    if (this.settings.features.observeOnly) return;
    if (this.#running(order) || this.#full(order, BACKGROUND_JOBS) || this.deps.runaway?.wasteful(order)) return;
    const { base, history, trigger } = order;
    const replies = () => history.slice(base?.historyLength).filter(({ role }) => role === "assistant").length;
    if (trigger === "upgrade" && base?.fleeting && replies() < SETTLED_REPLIES) return;
    const setback = this.#setbacks.get(modelKey(order.target));
    if (setback && setback.skip-- > 0) return;
    this.#start(order);
  }

  /** Returns once there is a newer checkpoint: a digest, if the models have given none by `deadline`. */
  async compact(order: Order, deadline: number): Promise<void> {
    let job = this.#running(order);
    if (this.settings.features.observeOnly || (!job && this.deps.runaway?.wasteful(order)))
      return this.#digest(order, true);
    if (!job && Date.now() < deadline) {
      const full = this.#full(order, WAITING_JOBS);
      if (full)
        throw new ApiError(
          full,
          "too_many_compactions",
          "Too many conversations are waiting for a summary. Try again shortly.",
          2,
        );
      job = this.#start(order);
    }
    if (!job || !(await this.#await(job, deadline))) await this.#digest(order, false);
  }

  /** Waits for the job that is folding this history, if there is one. */
  async join(order: Pick<Order, "conversation" | "history">, deadline: number): Promise<void> {
    const job = this.#running(order);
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

  #running({ conversation, history }: Pick<Order, "conversation" | "history">): Job | undefined {
    return [...this.#jobs].find(({ order }) => {
      const shared = order.trigger !== "manual" && !order.base?.boundTo;
      const reaches = shared
        ? order.conversation.tenant === conversation.tenant
        : order.conversation.key === conversation.key;
      return reaches && hasPrefix(history, order.cut, order.history[order.cut - 1]?.hash ?? "");
    });
  }

  /** The status that refuses one more job, where there are too many. */
  #full({ target }: Order, perCall: number): 429 | 503 | undefined {
    const { summaries, summariesPerTenant } = this.settings.limits;
    const own = [...this.#jobs].filter(({ errand }) => errand.account === target.account);
    if (own.length >= summariesPerTenant * perCall) return 429;
    return this.#jobs.size >= summaries * perCall ? 503 : undefined;
  }

  async #await(job: Job, deadline: number): Promise<boolean> {
    job.errand.urgent = true;
    const timer = new AbortController();
    const late = sleep(Math.max(0, deadline - Date.now()), false, { signal: timer.signal }).catch(() => false);
    return Promise.race([job.done, late]).finally(() => timer.abort());
  }

  #start(order: Order): Job {
    const stop = new AbortController();
    const errand = {
      account: order.target.account,
      urgent: false,
      signal: stop.signal,
      spent: { input: 0, output: 0 },
    };
    const done = this.#run(order, errand)
      .catch((error: unknown) => {
        if (!stop.signal.aborted) this.deps.log.error({ cause: causeOf(error) }, "compaction failed");
        return false;
      })
      .finally(() => this.#jobs.delete(job));
    const job = { order, errand, stop, done };
    this.#jobs.add(job);
    return job;
  }

  async #run(order: Order, errand: Errand): Promise<boolean> {
    const { maker, shelf, leaser, guard } = this.deps;
    const { conversation, history, base } = order;
    const release = await leaser.leaseStretch(conversation.tenant, history, order.cut, errand.signal);
    try {
      const known = await shelf.find(conversation, history, true);
      const isNews = ({ id, kind, cut }: Checkpoint) =>
        kind === "summary" && cut >= (base?.cut ?? 0) && !order.known.some((old) => old.id === id);
      if (order.trigger !== "manual" && known.some(isNews)) return true;

      const made = await this.#logged(order, () => maker.summarise(order, known, errand));
      const failures = made ? 0 : (this.#setbacks.get(modelKey(order.target))?.failures ?? 0) + 1;
      const skip =
        errand.spent.input > 0
          ? Math.min(3 ** (failures - 1) - 1, MOST_TURNS_SKIPPED.billed)
          : Math.min(failures - 1, MOST_TURNS_SKIPPED.free);
      this.#setbacks.set(modelKey(order.target), { failures, skip });
      return made !== undefined;
    } finally {
      if (errand.spent.input > 0)
        await guard.attempt((store) => store.conversations.charge(conversation, errand.spent));
      await release();
    }
  }

  async #digest(order: Order, fleeting: boolean): Promise<void> {
    const known = await this.deps.shelf.find(order.conversation, order.history, !fleeting);
    await this.#logged(order, () => this.deps.maker.digest(order, known, fleeting));
  }

  async #logged(order: Order, make: () => Promise<Checkpoint | undefined>): Promise<Checkpoint | undefined> {
    const { log, metrics, watch } = this.deps;
    const facts = { conversation: order.conversation.key, reason: order.trigger, cut: order.cut };
    const automatic = this.settings.features.observeOnly ? "observed compaction" : "embedded run auto-compaction";
    const title = order.trigger === "manual" ? "manual compaction" : automatic;
    const started = Date.now();
    log.info(facts, `${title} start`);
    watch(order);
    const made = await make();
    if (made) watch(order, made);
    metrics.compaction(order.trigger, made?.kind ?? "failed");
    const result = {
      ...facts,
      kind: made?.kind,
      compactionCount: made?.generation,
      tokens: made?.tokens,
      ms: Date.now() - started,
    };
    log[made?.kind === "summary" ? "info" : "warn"](result, `${title} ${made ? "complete" : "incomplete"}`);
    if (made && this.settings.verbose && order.trigger !== "manual") log.info(facts, "🧹 Auto-compaction complete");
    return made;
  }
}
