import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { ApiError, causeOf, internalError, placeOf, storeUnavailable } from "../errors.js";
import type { Metrics } from "../telemetry/metrics.js";
import { StoreFailure, type Trouble, troubleIn } from "./failure.js";
import type { Store } from "./store.js";

type Operation<T> = (store: Store) => Promise<T>;
/** Without a `trouble`, the fault is the operation's own. */
type Outcome<T> = { value: T } | { trouble: Trouble | undefined };

/** For how long an operation is tried again, and whether after any trouble or only a lock. */
interface Patience {
  ms: number;
  /** On SQLite the time starts anew whenever another process commits, up to this much in all. */
  queuedMs?: number;
  anyTrouble?: true;
  signal?: AbortSignal;
}

const ATTEMPT: Patience = { ms: 1000, queuedMs: 5000 };
const REQUIRE: Patience = { ms: 5000 };
const INSIST: Patience = { ms: 10_000, anyTrouble: true };
/** How long turns leave a SQLite file alone after they have waited for its lock in vain. */
const REST_MS = 2000;
/** How long a turn waits for one statement. */
const STALL_MS = 3000;
const RETRY_MS = 250;
/** One cause is logged this often at most. */
const LOG_EVERY_MS = 60_000;

/** Runs store operations for requests, so that a failing store does not fail them. */
export class StoreGuard {
  #restsUntil = 0;
  #checking: Promise<Trouble | "ok"> | undefined;
  readonly #deferred = new Map<string, Operation<unknown>>();
  readonly #loggedAt = new Map<string, number>();

  constructor(
    private readonly store: Store,
    private readonly log: Logger,
    private readonly metrics: Metrics,
  ) {
    if (store.unopened) void this.#openLater(store.unopened);
  }

  /**
   * The operation's value, or `undefined` where it failed or is stuck. It may take as long as it keeps moving.
   * One that was stuck may still finish later.
   */
  async attempt<T>(operation: Operation<T>): Promise<{ value: T } | undefined> {
    const outcome = await this.#attempt(operation);
    return "value" in outcome ? outcome : undefined;
  }

  /** For work that is about stored data, and has no result without it. Once this has failed, nothing goes on. */
  async require<T>(operation: Operation<T>): Promise<T> {
    return valueIn(await this.#try(operation, REQUIRE));
  }

  /** The same for a write that is the only copy. It waits out a short outage, unless its client leaves. */
  async insist<T>(write: Operation<T>, signal: AbortSignal): Promise<T> {
    const value = valueIn(await this.#try(write, { ...INSIST, signal }));
    this.#restsUntil = 0;
    return value;
  }

  /** Makes a write once the store is back, if this process lives that long. It must do no harm if made twice. */
  defer(key: string, write: Operation<unknown>): void {
    const waiting = this.#deferred.has(key);
    this.#deferred.set(key, write);
    if (!waiting) void this.#catchUpLater(key);
  }

  /** For an operation that must not overtake the write which was deferred under `key`. */
  async catchUp(key: string): Promise<void> {
    const write = this.#deferred.get(key);
    await write?.(this.store);
    if (this.#deferred.get(key) === write) this.#deferred.delete(key);
  }

  /** Whether the store takes writes, or else why not. */
  health(): Promise<Trouble | "ok"> {
    this.#checking ??= this.#attempt((store) => store.probe.check()).then((outcome) => {
      this.#checking = undefined;
      return "value" in outcome ? "ok" : (outcome.trouble ?? "broken");
    });
    return this.#checking;
  }

  #attempt<T>(operation: Operation<T>): Promise<Outcome<T>> {
    if (Date.now() < this.#restsUntil) return Promise.resolve({ trouble: "locked" });
    const outcome = this.#try(operation, ATTEMPT);
    if (!this.store.shared) return outcome;
    return new Promise((resolve, reject) => {
      const look = () => {
        if (this.store.stalled) resolve(this.#failed(new StoreFailure("locked", "stalled", "it is slow to answer")));
        else timer = setTimeout(look, RETRY_MS);
      };
      let timer = setTimeout(look, STALL_MS);
      outcome.then(resolve, reject).finally(() => clearTimeout(timer));
    });
  }

  async #try<T>(operation: Operation<T>, patience: Patience): Promise<Outcome<T>> {
    if (this.store.unopened) return this.#failed(this.store.unopened);
    const hasTime = this.#countdown(patience);
    for (let pause = 5; ; pause = Math.min(pause * 2, 100)) {
      try {
        return { value: await operation(this.store) };
      } catch (error) {
        // The operation refused its request, and the store itself is well.
        if (error instanceof ApiError) throw error;
        const trouble = troubleIn(error);
        const mayPass = trouble === "locked" || (trouble && patience.anyTrouble);
        const again = mayPass && (await hasTime()) && !this.store.closed;
        if (again) await sleep(pause);
        if (again && !patience.signal?.aborted) continue;
        // SQLite has one lock for everyone. What is locked in PostgreSQL concerns few.
        if (trouble === "locked" && patience.ms > 0 && !this.store.shared) this.#restsUntil = Date.now() + REST_MS;
        return this.#failed(error);
      }
    }
  }

  /** Gives a function to ask after each failure whether there is time for another try. */
  #countdown({ ms, queuedMs = ms }: Patience): () => Promise<boolean> {
    const started = Date.now();
    // PostgreSQL has waited before it fails. SQLite has not, however long the operation has run.
    if (this.store.shared) return async () => Date.now() < started + ms;
    let firstFailure: number | undefined;
    let moved: { version: number | undefined; at: number } | undefined;
    return async () => {
      const [version, now] = [await this.store.dataVersion().catch(() => undefined), Date.now()];
      firstFailure ??= now;
      if (!moved || moved.version !== version) moved = { version, at: now };
      return now < Math.min(moved.at + ms, firstFailure + queuedMs);
    };
  }

  async #catchUpLater(key: string): Promise<void> {
    while (this.#deferred.has(key) && !this.store.closed) {
      const outcome = await this.#try(() => this.catchUp(key), { ms: 0 });
      if ("trouble" in outcome && !outcome.trouble) this.#deferred.delete(key);
      await sleep(RETRY_MS, undefined, { ref: false });
    }
  }

  async #openLater(failure: StoreFailure): Promise<void> {
    this.#failed(failure);
    while (this.store.unopened) {
      await sleep(RETRY_MS, undefined, { ref: false });
      if (this.store.closed) return;
      await this.store.prepare().catch((error: unknown) => this.#report(error));
    }
    this.log.info("store opened");
  }

  #failed(error: unknown): { trouble: Trouble | undefined } {
    const trouble = troubleIn(error);
    if (trouble) {
      this.metrics.storeFailure();
      this.#report(error);
    } else {
      this.metrics.error("store_operation_failed");
      this.log.error({ cause: causeOf(error), at: placeOf(error) }, "internal error in a store operation");
    }
    return { trouble };
  }

  #report(error: unknown): void {
    const [cause, now] = [causeOf(error), Date.now()];
    if (now - (this.#loggedAt.get(cause) ?? 0) < LOG_EVERY_MS) return;
    this.#loggedAt.set(cause, now);
    // Why it cannot be opened quotes no conversation.
    const reason = error === this.store.unopened ? this.store.unopened?.message : undefined;
    this.log.error({ cause, store: troubleIn(error), reason }, "store failed; serving from memory");
  }
}

function valueIn<T>(outcome: Outcome<T>): T {
  if ("value" in outcome) return outcome.value;
  throw outcome.trouble ? storeUnavailable() : internalError();
}
