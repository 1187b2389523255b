import { EventEmitter } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { causeOf } from "../errors.js";

const HELD_BYTES = 1024 * 1024;
const RETRY_MS = 50;
const DRAIN_MS = 2000;
/** What a pipe or terminal answers while its reader is behind. */
const BUSY = "EAGAIN";
const encoder = new TextEncoder();

interface Events {
  /** Once in each outage: at the first real error, or the first line dropped for a reader that is behind. */
  failing: [cause: string];
  /** All that was held has been written, and this many lines after it were not. */
  resumed: [dropped: number];
}

/** Where log lines go. It never throws or waits: what cannot be written now is held up to a limit, then dropped. */
export class LogOutput extends EventEmitter<Events> {
  heldBytes = 0;
  /** Since the process started. */
  dropped = 0;
  readonly #held: Uint8Array[] = [];
  #gap = 0;
  #cause = BUSY;
  #failing = false;
  #retry: NodeJS.Timeout | undefined;

  /** `writeSome` gives the number of bytes that it took, or throws, as `fs.writeSync` does. */
  constructor(
    private readonly writeSome: (bytes: Uint8Array) => number,
    private readonly limit = HELD_BYTES,
  ) {
    super();
  }

  write(line: string): void {
    if (this.#held.length > 0) this.#writeHeld();
    // A gap stays open until all before it is written, so that one line in its place can count it.
    if (this.#gap > 0 || this.heldBytes >= this.limit) {
      this.#gap++;
      this.dropped++;
      this.#fail();
      return;
    }
    // A small Buffer would hold on to the whole slab that it was cut from.
    const bytes = encoder.encode(line);
    this.heldBytes += bytes.length;
    if (this.#held.push(bytes) === 1) this.#writeHeld();
  }

  /** Before an exit: gives a reader that is behind a short time to take what is held. */
  async drain(): Promise<void> {
    for (let waited = 0; waited < DRAIN_MS; waited += RETRY_MS) {
      if (this.#writeHeld() || this.#cause !== BUSY) return;
      await sleep(RETRY_MS);
    }
  }

  /** Says whether nothing is left. */
  #writeHeld(): boolean {
    clearTimeout(this.#retry);
    try {
      for (let first = this.#held[0]; first; first = this.#held[0]) {
        const taken = this.writeSome(first);
        this.heldBytes -= taken;
        if (taken < first.length) this.#held[0] = first.subarray(taken);
        else this.#held.shift();
      }
    } catch (error) {
      this.#retry = setTimeout(() => this.#writeHeld(), RETRY_MS).unref();
      this.#cause = causeOf(error);
      if (this.#cause !== BUSY) this.#fail();
      return false;
    }
    const gap = this.#gap;
    this.#gap = 0;
    this.#failing = false;
    if (gap > 0) this.emit("resumed", gap);
    return this.#held.length === 0;
  }

  #fail(): void {
    if (this.#failing) return;
    this.#failing = true;
    this.emit("failing", this.#cause);
  }
}
