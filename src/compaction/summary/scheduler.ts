import { EventEmitter, once } from "node:events";
import type { Limits } from "../../config/settings.js";
import type { JobContext } from "../request.js";

interface Slot {
  context: JobContext;
  /** The base URL of a server that does one thing at a time. */
  server: string | undefined;
  events: EventEmitter<{ start: [] }>;
  interrupt: AbortController;
}

/** A user who has just been answered is often about to send more. */
const QUIET_MS = 300;

/** Decides when a call of Pleat's own may run: within the limits, urgent ones first, and never in a user's way. */
export class Scheduler {
  readonly #waiting = new Set<Slot>();
  readonly #running = new Set<Slot>();
  readonly #urgent = new WeakSet<JobContext>();
  /** By server: the users' requests that are open, or ended less than `QUIET_MS` ago. */
  readonly #busy = new Map<string | undefined, number>();

  constructor(private readonly limits: Limits) {}

  /** Marks a user's request to a server that does one thing at a time, until the returned function is called. */
  occupy(server: string): () => void {
    const add = (requests: number) => {
      this.#busy.set(server, (this.#busy.get(server) ?? 0) + requests);
      this.#dispatch();
    };
    add(1);
    for (const slot of this.#running)
      if (slot.server === server && !this.#urgent.has(slot.context)) slot.interrupt.abort();
    return () => void setTimeout(add, QUIET_MS, -1).unref();
  }

  /** A turn waits for this job, so its calls go first and no longer make way. */
  hurry(context: JobContext): void {
    this.#urgent.add(context);
    this.#dispatch();
  }

  /** Runs `call` in its turn, and again whenever it had to make way. */
  async run<T>(
    context: JobContext,
    server: Slot["server"],
    stop: AbortSignal,
    call: (signal: AbortSignal) => Promise<T>,
  ) {
    for (;;) {
      const slot: Slot = { context, server, events: new EventEmitter(), interrupt: new AbortController() };
      try {
        const started = once(slot.events, "start", { signal: stop });
        this.#waiting.add(slot);
        this.#dispatch();
        await started;
        return await call(AbortSignal.any([stop, slot.interrupt.signal]));
      } catch (error) {
        if (stop.aborted || !slot.interrupt.signal.aborted) throw error;
      } finally {
        this.#waiting.delete(slot);
        this.#running.delete(slot);
        this.#dispatch();
      }
    }
  }

  #dispatch(): void {
    const rank = ({ context }: Slot) => Number(this.#urgent.has(context));
    for (const slot of [...this.#waiting].sort((a, b) => rank(b) - rank(a))) {
      if (!this.#hasRoom(slot)) continue;
      this.#waiting.delete(slot);
      this.#running.add(slot);
      slot.events.emit("start");
    }
  }

  #hasRoom({ context, server }: Slot): boolean {
    const running = [...this.#running];
    const own = running.filter((slot) => slot.context.account === context.account);
    if (running.length >= this.limits.summaries || own.length >= this.limits.summariesPerTenant) return false;
    if (server === undefined) return true;
    return (this.#urgent.has(context) || !this.#busy.get(server)) && !running.some((slot) => slot.server === server);
  }
}
