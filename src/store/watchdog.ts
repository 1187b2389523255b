import { StoreFailure } from "./failure.js";

/** Time is counted in ticks, so that a pause of this process is not held against the server. */
const TICK_MS = 500;
const PING_AFTER = 1000 / TICK_MS;
const STALLED_AFTER = 3000 / TICK_MS;

interface Wait {
  ticks: number;
  limitMs: number;
  fail(error: StoreFailure): void;
}

const silence = () => new StoreFailure("down", "silent", "it does not answer");

/** Tells a database server that is busy with long work from one that has stopped answering. */
export class Watchdog {
  readonly #waits = new Set<Wait>();
  readonly #timer = setInterval(() => this.#tick(), TICK_MS).unref();
  /** Ticks for which the server has owed an answer and given none. */
  #quiet = 0;
  #pinging = false;

  constructor(
    /** Says whether the server answers on a connection that nothing else uses. */
    private readonly ping: () => Promise<boolean>,
    private readonly onSilence: () => void,
  ) {}

  /** How many answers are overdue. */
  get stalled(): number {
    return [...this.#waits].filter(({ ticks }) => ticks >= STALLED_AFTER).length;
  }

  /** Fails when the server falls silent, and from then on at once until a ping gets through. */
  watch<T>(ask: () => Promise<T>, limitMs = Number.POSITIVE_INFINITY): Promise<T> {
    if (this.#quiet >= STALLED_AFTER) return Promise.reject(silence());
    return new Promise((resolve, fail) => {
      const [answer, wait] = [ask(), { ticks: 0, limitMs, fail }];
      this.#waits.add(wait);
      answer
        .then((value) => {
          this.#quiet = 0;
          resolve(value);
        }, fail)
        .finally(() => this.#waits.delete(wait));
    });
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  #tick(): void {
    if (this.#waits.size === 0 && this.#quiet < STALLED_AFTER) {
      this.#quiet = 0;
      return;
    }
    if (++this.#quiet === STALLED_AFTER) this.onSilence();
    for (const wait of this.#waits) {
      const late = ++wait.ticks * TICK_MS > wait.limitMs;
      if (!late && this.#quiet < STALLED_AFTER) continue;
      this.#waits.delete(wait);
      wait.fail(late ? new StoreFailure("down", "timeout", "a statement took too long") : silence());
    }
    if (this.#quiet >= PING_AFTER && !this.#pinging) void this.#ping();
  }

  async #ping(): Promise<void> {
    this.#pinging = true;
    if (await this.ping()) this.#quiet = 0;
    this.#pinging = false;
  }
}
