import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { ApiError, causeOf } from "../errors.js";
import type { Metrics } from "../telemetry/metrics.js";
import type { Store } from "./store.js";

/** How long a locked database is waited for, and how long one that was slow to fail is then left alone. */
const LOCK_WAIT_MS = 1000;
const REST_MS = 2000;
const SLOW_FAILURE_MS = 250;
/** How long a turn waits for a database server that has gone quiet. */
const STALL_MS = 3000;
const CONTENTION = /^SQLITE_BUSY|^SQLITE_LOCKED|^40P01$|^40001$/;

/** Runs store operations for requests, so that a failing store does not fail them. */
export class StoreGuard {
  #restsUntil = 0;
  #failing = false;

  constructor(
    private readonly store: Store,
    private readonly log: Logger,
    private readonly metrics: Metrics,
  ) {}

  /** The operation's value, or `undefined` where the store failed or is taking too long. */
  attempt<T>(operation: (store: Store) => Promise<T>): Promise<{ value: T } | undefined> {
    const result = this.#try(operation);
    if (!this.store.shared) return result;
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => resolve(this.#failed("stalled", true)), STALL_MS);
      result.then(resolve, reject).finally(() => clearTimeout(timer));
    });
  }

  /** For work that is about stored data, and has no result without it. */
  async require<T>(operation: (store: Store) => Promise<T>): Promise<T> {
    const result = await this.#try(operation);
    if (result) return result.value;
    throw new ApiError(503, "store_unavailable", "Pleat's store is not answering. Try again shortly.", 2);
  }

  async #try<T>(operation: (store: Store) => Promise<T>): Promise<{ value: T } | undefined> {
    const started = Date.now();
    if (started < this.#restsUntil) return undefined;
    for (;;) {
      try {
        const value = await operation(this.store);
        this.#failing = false;
        return { value };
      } catch (error) {
        // The operation refused its request, and the store itself is well.
        if (error instanceof ApiError) throw error;
        const cause = causeOf(error);
        if (CONTENTION.test(cause) && Date.now() - started < LOCK_WAIT_MS) {
          await sleep(10);
          continue;
        }
        return this.#failed(cause, Date.now() - started > SLOW_FAILURE_MS);
      }
    }
  }

  #failed(cause: string, slowly: boolean): undefined {
    if (slowly) this.#restsUntil = Date.now() + REST_MS;
    if (!this.#failing) this.log.error({ cause }, "store failed; serving from memory");
    this.#failing = true;
    this.metrics.storeFailure();
  }
}
