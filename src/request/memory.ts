import { ApiError } from "../errors.js";
import { MB, shares } from "../heap.js";

/** Bytes of memory that a request takes. */
export interface Footprint {
  /** On the heap, for as long as the request or a job has its history. */
  held: number;
  /** On the heap, for one step that never yields. So requests take turns at the same room. */
  passing: number;
  /** Outside the heap, until the request ends. */
  buffers: number;
}

export const NOTHING: Footprint = { held: 0, passing: 0, buffers: 0 };

export function plus(one: Footprint, { held = 0, passing = 0, buffers = 0 }: Partial<Footprint>): Footprint {
  return { held: one.held + held, passing: Math.max(one.passing, passing), buffers: one.buffers + buffers };
}

/** A request under the first share of the room may pass it by the second, so that large ones never shut it out. */
const SMALL_SHARE = 1 / 64;
const OVERDRAFT = 1 / 10;
/** A step this small fits in what the heap keeps free. */
const SLIGHT = MB;

const BUSY = "Pleat has no memory free for a request of this size just now. Try again shortly.";
const inMb = (bytes: number) => `${Math.ceil(bytes / MB).toLocaleString("en")} MB`;

/** The room that requests share. */
export class Memory {
  #held = 0;
  #buffers = 0;
  readonly #passing = new Map<Claim, number>();

  constructor(private readonly room: { heap: number; all: number }) {}

  /** Throws a 413 for a request that would not fit even alone. */
  checkAlone({ held, passing, buffers }: Footprint, advice?: string): void {
    const [heap, all] = [held + passing, held + passing + buffers];
    if (heap <= this.room.heap && all <= this.room.all) return;
    const [needed, room, cure] =
      all > this.room.all
        ? [all, this.room.all, "more memory"]
        : [heap, this.room.heap, "a larger heap with NODE_OPTIONS=--max-old-space-size"];
    const message = `This request would take at least ${inMb(needed)} of memory, and Pleat has ${inMb(room)} for all requests. Send less, or give Pleat ${cure}.`;
    throw new ApiError(413, "request_too_large", advice ?? message);
  }

  /** Throws a 503 where a claim cannot grow like this beside the others. */
  checkNow(from: Footprint, to: Footprint): void {
    const passing = Math.max(to.passing, ...this.#passing.values());
    const heap = this.#held - from.held + to.held + passing;
    const all = heap + this.#buffers - from.buffers + to.buffers;
    const fits = (total: number, own: number, room: number) =>
      total <= room * (own <= room * SMALL_SHARE ? 1 + OVERDRAFT : 1);
    const own = to.held + to.passing;
    if (!fits(heap, own, this.room.heap) || !fits(all, own + to.buffers, this.room.all))
      throw new ApiError(503, "server_busy", BUSY, 1);
  }

  move(claim: Claim, from: Footprint, to: Footprint): void {
    this.#held += to.held - from.held;
    this.#buffers += to.buffers - from.buffers;
    if (to.passing > SLIGHT) this.#passing.set(claim, to.passing);
    else this.#passing.delete(claim);
  }
}

/** There is one heap, however many Pleats a process has. */
const processMemory = new Memory(shares.requests);

/** One request's part of the memory. It refers to nothing of the request, so a job may hold on to it. */
export class Claim {
  #size = NOTHING;
  /** The request, and each job that has its history. */
  #holders = 1;

  /** `stepsOverlap` is for a store whose writes yield, so that several requests hold their copies at once. */
  constructor(
    private readonly stepsOverlap = false,
    private readonly memory = processMemory,
  ) {}

  /** Throws a 413 where this much more could never fit. */
  check(more: Partial<Footprint>): void {
    this.memory.checkAlone(plus(this.#size, more));
  }

  /** Throws a 413, with the `advice` where sending less is no cure, or a 503 where it does not fit now. */
  grow(more: Partial<Footprint>, advice?: string): void {
    const size = plus(this.#size, more);
    this.memory.checkAlone(size, advice);
    this.memory.checkNow(this.#counted(this.#size), this.#counted(size));
    this.#resize(size);
  }

  /** Keeps the history's part claimed past the request's end, until the function that it gives is called. */
  keep(): () => void {
    this.#holders++;
    return () => this.#letGo();
  }

  /** The request has ended. */
  release(): void {
    this.#resize({ ...NOTHING, held: this.#size.held });
    this.#letGo();
  }

  #letGo(): void {
    if (--this.#holders === 0) this.#resize(NOTHING);
  }

  #resize(size: Footprint): void {
    this.memory.move(this, this.#counted(this.#size), this.#counted(size));
    this.#size = size;
  }

  #counted(size: Footprint): Footprint {
    return this.stepsOverlap ? { held: size.held + size.passing, passing: 0, buffers: size.buffers } : size;
  }
}
