// How the process's memory is shared out. `npm run bench -- footprint` checks these figures.
import { totalmem } from "node:os";
import { getHeapStatistics } from "node:v8";

export const MB = 1024 ** 2;
/** From this heap on, the caches have their full size, which is this much together. */
const ROOMY_HEAP = 2660 * MB;
const FULL_CACHES = 520 * MB;
/** The bodies that were last sent come on top. They are Buffers, and take none of the heap. */
export const SENT_BODIES = 64 * MB;
/** Pleat at rest: on the heap, and in all, which is mostly the token counter's thread. */
const IDLE_HEAP = 28 * MB;
const IDLE_RESIDENT = 230 * MB;
/** V8 gives up on a heap that stays fuller than this. */
const FULLEST = 0.88;
/** The most that one ledger or index takes while it is built, and how much heap there is for each built at once. */
const BUILDING = 24 * MB;
const HEAP_PER_BUILD = 512 * MB;
/** So that even a process with next to no memory serves short chats. */
const LEAST = 8 * MB;

/** V8's own figure includes the young generation, where nothing can stay, and whose size differs between versions. */
function heapLimit(): number {
  const flags = `${process.env.NODE_OPTIONS} ${process.execArgv.join(" ")}`;
  const given = Number([...flags.matchAll(/--max[-_]old[-_]space[-_]size=(\d+)/g)].at(-1)?.[1]) * MB;
  return Math.min(given || Number.POSITIVE_INFINITY, getHeapStatistics().heap_size_limit - 48 * MB);
}

/** The shares of a heap of `heapBytes`, in a process that may take `allBytes`. */
export function sharesOf(heapBytes: number, allBytes: number) {
  const usable = Math.max(LEAST, Math.min(heapBytes, allBytes - IDLE_RESIDENT));
  const cacheScale = Math.min(1, usable / ROOMY_HEAP);
  const buildsAtOnce = Math.ceil(usable / HEAP_PER_BUILD);
  const taken = FULL_CACHES * cacheScale + BUILDING * buildsAtOnce;
  const left = (bytes: number) => Math.max(LEAST, Math.floor(bytes - taken));
  const outside = SENT_BODIES * cacheScale;
  return {
    /** What a cache's size is multiplied by. */
    cacheScale,
    buildsAtOnce,
    /** What requests may take together: of the heap, and with their Buffers, which lie outside it. */
    requests: {
      heap: left(heapBytes * FULLEST - IDLE_HEAP),
      all: left((allBytes - IDLE_RESIDENT) * FULLEST - outside),
    },
  };
}

export const shares = sharesOf(heapLimit(), Math.min(totalmem(), process.constrainedMemory() || totalmem()));

export const cacheScale = () => shares.cacheScale;

/** A cache's size on this heap. */
export const scaled = (full: number) => Math.ceil(full * shares.cacheScale);
