import type { Logger } from "pino";
import type { Caches, Owner } from "../../caches.js";
import { causeOf, placeOf } from "../../errors.js";

type Task = { owner: Owner; stop: AbortController; done: Promise<unknown> };

/** Work that outlives its request. Each task ends with its conversation, with the process, or when its time is up. */
export class Tasks {
  readonly #open = new Set<Task>();
  #closed = false;

  constructor(
    private readonly caches: Caches,
    private readonly log: Logger,
  ) {
    caches.onErasure(() => this.#stop(({ owner }) => caches.isErased(owner)));
  }

  /** It never rejects. */
  async run<T>(owner: Owner, ms: number, work: (signal: AbortSignal) => Promise<T>): Promise<T | undefined> {
    if (this.#closed || this.caches.isErased(owner)) return undefined;
    const stop = new AbortController();
    const timer = setTimeout(() => stop.abort(), ms).unref();
    const done = work(stop.signal).catch((error: unknown) => {
      if (!stop.signal.aborted) this.log.error({ cause: causeOf(error), at: placeOf(error) }, "embedding failed");
      return undefined;
    });
    const task = { owner, stop, done };
    this.#open.add(task);
    return done.finally(() => {
      clearTimeout(timer);
      this.#open.delete(task);
    });
  }

  async idle(): Promise<void> {
    while (this.#open.size > 0) await Promise.all([...this.#open].map(({ done }) => done));
  }

  close(): Promise<void> {
    this.#closed = true;
    return this.#stop(() => true);
  }

  async #stop(unwanted: (task: Task) => boolean): Promise<void> {
    const tasks = [...this.#open].filter(unwanted);
    for (const { stop } of tasks) stop.abort();
    await Promise.all(tasks.map(({ done }) => done));
  }
}
