import type { Limits } from "../../config/settings.js";

/** The part of a job that scheduling looks at. `urgent` turns true once a request waits for it. */
export interface Priority {
  account: string;
  urgent: boolean;
  signal: AbortSignal;
}

interface Waiter {
  priority: Priority;
  /** The base URL of a server that does one thing at a time. */
  lane: string | undefined;
  interrupt: AbortController;
  start(): void;
}

/** A user who has just been answered is often about to send more. */
const QUIET_MS = 300;
/** A lane falls quiet, and a job turns urgent, without telling the scheduler. */
const POLL_MS = 20;

/** Decides when a call of Pleat's own may run: within the limits, urgent ones first, and never in a user's way. */
export class Scheduler {
  readonly #waiting = new Set<Waiter>();
  readonly #running = new Set<Waiter>();
  readonly #lanes = new Map<string, { requests: number; lastSeen: number }>();
  #poll: NodeJS.Timeout | undefined;

  constructor(private readonly limits: Limits) {}

  /** Marks a user's request to a serial server, until the returned function is called. */
  occupy(lane: string): () => void {
    const state = this.#lanes.get(lane) ?? { requests: 0, lastSeen: 0 };
    this.#lanes.set(lane, state);
    state.requests++;
    for (const call of this.#running) if (call.lane === lane && !call.priority.urgent) call.interrupt.abort();
    return () => {
      state.requests--;
      state.lastSeen = performance.now();
    };
  }

  /** Runs `call` in its turn, and again whenever it had to make way. */
  async run<T>(priority: Priority, lane: string | undefined, call: (signal: AbortSignal) => Promise<T>): Promise<T> {
    for (;;) {
      priority.signal.throwIfAborted();
      const waiter: Waiter = { priority, lane, interrupt: new AbortController(), start: () => {} };
      const stop = () => {
        waiter.interrupt.abort();
        waiter.start();
      };
      priority.signal.addEventListener("abort", stop);
      try {
        await new Promise<void>((start) => {
          this.#waiting.add(Object.assign(waiter, { start }));
          this.#dispatch();
        });
        waiter.interrupt.signal.throwIfAborted();
        return await call(waiter.interrupt.signal);
      } catch (error) {
        if (priority.signal.aborted || !waiter.interrupt.signal.aborted) throw error;
      } finally {
        priority.signal.removeEventListener("abort", stop);
        this.#waiting.delete(waiter);
        this.#running.delete(waiter);
        this.#dispatch();
      }
    }
  }

  #dispatch(): void {
    const urgentFirst = [...this.#waiting].sort((a, b) => Number(b.priority.urgent) - Number(a.priority.urgent));
    for (const waiter of urgentFirst) {
      if (!this.#hasRoom(waiter)) continue;
      this.#waiting.delete(waiter);
      this.#running.add(waiter);
      waiter.start();
    }
    clearTimeout(this.#poll);
    if ([...this.#waiting].some(({ lane }) => lane !== undefined))
      this.#poll = setTimeout(() => this.#dispatch(), POLL_MS);
  }

  #hasRoom({ priority, lane }: Waiter): boolean {
    const running = [...this.#running];
    if (running.length >= this.limits.summaries) return false;
    if (running.filter((call) => call.priority.account === priority.account).length >= this.limits.summariesPerTenant)
      return false;
    if (lane === undefined) return true;
    const { requests = 0, lastSeen = 0 } = this.#lanes.get(lane) ?? {};
    const quiet = requests === 0 && performance.now() - lastSeen >= QUIET_MS;
    return (priority.urgent || quiet) && !running.some((call) => call.lane === lane);
  }
}
