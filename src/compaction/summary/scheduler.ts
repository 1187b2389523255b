import { EventEmitter, once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Limits } from "../../config/settings.js";
import type { JobContext } from "../request.js";

/** On whose behalf a call runs, and what ends it. */
export interface Claimant {
  purpose: "summary" | "memory-flush" | "embedding";
  context: JobContext;
  signal: AbortSignal;
}

interface Slot extends Omit<Claimant, "signal"> {
  /** The base URL of a server that does one thing at a time. */
  server: string | undefined;
  events: EventEmitter<{ start: [] }>;
  interrupt: AbortController;
}

/** A user who has just been answered is often about to send more. */
const QUIET_MS = 300;
/** The longest pause for a rate limit in the background, and the most that all pauses may cost a waiting turn. */
const PATIENCE_MS = { background: 65_000, turn: 10_000 };

const PRECEDENCE = { summary: 2, "memory-flush": 1, embedding: 0 };

/** Embeddings are held to the same limits as notes. */
const isNote = ({ purpose }: Pick<Slot, "purpose">) => purpose !== "summary";

/** Decides when a call of Pleat's own may run: within the limits, urgent ones first, summaries before notes, and never in a user's way. */
export class Scheduler {
  readonly #waiting = new Set<Slot>();
  readonly #running = new Set<Slot>();
  readonly #urgent = new WeakSet<JobContext>();
  readonly #hurried = new EventEmitter().setMaxListeners(0);
  /** The jobs whose summary is not done, though they may be between two calls. */
  readonly #summarising = new Set<JobContext>();
  /** How long each job's summary and notes, which pause side by side, have paused while a turn waited. */
  readonly #paused = { summary: new WeakMap<JobContext, number>(), notes: new WeakMap<JobContext, number>() };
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
    this.#hurried.emit("hurried");
    this.#dispatch();
  }

  /** While `summarise` runs, the job's notes leave a slot for its next call. */
  async reserve<T>(context: JobContext, summarise: () => Promise<T>): Promise<T> {
    this.#summarising.add(context);
    try {
      return await summarise();
    } finally {
      this.#summarising.delete(context);
      this.#dispatch();
    }
  }

  /** Waits `ms` without a slot. Gives false, at once or when a turn begins to wait, where that is too long. */
  async pause({ purpose, context, signal }: Claimant, ms: number): Promise<boolean> {
    if (ms <= 0) return true;
    if (ms > PATIENCE_MS.background) return false;
    const [end, over] = [Date.now() + ms, new AbortController()];
    const options = { signal: AbortSignal.any([signal, over.signal]) };
    const tooLong = async () => {
      while (!this.#urgent.has(context)) await once(this.#hurried, "hurried", options);
      const paused = this.#paused[isNote({ purpose }) ? "notes" : "summary"];
      const total = (paused.get(context) ?? 0) + end - Date.now();
      paused.set(context, total);
      return total > PATIENCE_MS.turn;
    };
    const slept = sleep(ms, true, options);
    try {
      return await Promise.race([slept, tooLong().then((givesUp) => (givesUp ? false : slept))]);
    } finally {
      over.abort();
    }
  }

  /** Runs `call` in its turn, and again whenever it had to make way. */
  async run<T>(
    { purpose, context, signal: stop }: Claimant,
    server: Slot["server"],
    call: (signal: AbortSignal) => Promise<T>,
  ) {
    for (;;) {
      const slot: Slot = { purpose, context, server, events: new EventEmitter(), interrupt: new AbortController() };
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

  #rank(slot: Slot): number {
    return Number(this.#urgent.has(slot.context)) * 3 + PRECEDENCE[slot.purpose];
  }

  #dispatch(): void {
    const leaving = [...this.#running].filter(({ interrupt }) => interrupt.signal.aborted);
    for (const slot of [...this.#waiting].sort((a, b) => this.#rank(b) - this.#rank(a))) {
      const running = [...this.#running];
      if (this.#hasRoom(slot, running)) {
        this.#waiting.delete(slot);
        this.#running.add(slot);
        slot.events.emit("start");
      } else if (leaving.length === 0) {
        // One note at a time makes way, the newest first. Its end leads here again.
        const inWay = (note: Slot) =>
          isNote(note) &&
          note.purpose !== slot.purpose &&
          this.#rank(note) < this.#rank(slot) &&
          this.#hasRoom(slot, running.toSpliced(running.indexOf(note), 1));
        const note = running.findLast(inWay);
        if (note) leaving.push(note);
        note?.interrupt.abort();
      }
    }
  }

  #hasRoom(slot: Slot, running: readonly Slot[]): boolean {
    const { context, server } = slot;
    const summarising = isNote(slot) && this.#summarising.has(context);
    const reserved = Number(summarising && !running.some((other) => other.context === context));
    const fits = (others: readonly Slot[], limit: number) =>
      others.length + reserved < limit && (!isNote(slot) || others.filter(isNote).length < limit / 2);
    const own = running.filter((other) => other.context.account === context.account);
    if (!fits(running, this.limits.summaries) || !fits(own, this.limits.summariesPerTenant)) return false;
    if (server === undefined) return true;
    const free = !summarising && !running.some((other) => other.server === server);
    return free && (this.#urgent.has(context) || !this.#busy.get(server));
  }
}
