import { type Caches, type OwnedCache, tenantKey } from "../caches.js";
import type { CountedHistory, Message } from "../history/message.js";
import { footprintOfKnown } from "./footprint.js";
import type { Preamble } from "./preamble.js";

/** A history that has been read. */
export interface KnownHistory {
  history: CountedHistory;
  /** The hash that the history's chain starts from. */
  seed: string;
}

/** A body that has been read, with the bytes that it was read from. */
interface CachedBody extends KnownHistory {
  /** From the history's start on. */
  bytes: Buffer;
  /** The bytes before the history and after it, and what they say. */
  around: readonly [Buffer, Buffer];
  preamble: Preamble;
}

const CACHE_BYTES = 160 * 1024 * 1024;
const KEY_BYTES = 256;
const SHORTEST = 64;
const weigh = ({ bytes, history, preamble }: CachedBody) =>
  bytes.buffer.byteLength + footprintOfKnown(history).held + preamble.footprint.held;

/**
 * Each conversation's last body, so that a byte comparison can stand in for parsing, hashing and counting
 * the part that a client resends. Equal bytes read as equal messages, so a miss costs only time.
 */
export class BodyCache {
  readonly #cache: OwnedCache<CachedBody>;

  constructor(private readonly caches: Caches) {
    this.#cache = caches.create<CachedBody>({
      maxSize: CACHE_BYTES,
      sizeCalculation: weigh,
    });
  }

  /** The last body, with the longest run of its messages that `bytes` opens with. It is taken out, for `put` to replace. */
  take(tenant: string, dialect: string, bytes: Buffer): CachedBody | undefined {
    for (let size = floorPower(bytes.length); size >= SHORTEST; size /= 2) {
      const key = keyOf(tenant, dialect, bytes, size);
      const known = this.#cache.get(key);
      const shared = known ? sharedMessages(known, bytes) : 0;
      if (!known || shared === 0) continue;
      if (shared === known.history.length) this.#cache.delete(key);
      return { ...known, history: known.history.slice(0, shared) };
    }
    return undefined;
  }

  put(tenant: string, dialect: string, known: CachedBody): void {
    const size = floorPower(known.history.at(-1)?.to ?? 0);
    const owner = this.caches.ownerOfBody(known.bytes);
    if (size >= SHORTEST) this.#cache.set(keyOf(tenant, dialect, known.bytes, size), known, owner);
  }
}

/** The last body's preamble, where these are the very bytes that it was read from. */
export function samePreamble(
  last: CachedBody | undefined,
  [before, after]: CachedBody["around"],
): Preamble | undefined {
  return last?.around[0].equals(before) && last.around[1].equals(after) ? last.preamble : undefined;
}

function floorPower(length: number): number {
  return 2 ** Math.floor(Math.log2(length));
}

/**
 * Many conversations open alike, so the key is taken from far into the body: the bytes that end at `size`.
 * That is a power of two, so the key stays the same until the body has doubled.
 */
function keyOf(tenant: string, dialect: string, bytes: Buffer, size: number): string {
  return tenantKey(tenant, `${dialect}${size}${bytes.toString("latin1", Math.max(0, size - KEY_BYTES), size)}`);
}

/** Bisects, trying the whole history first, and never compares a byte that has matched again. */
function sharedMessages({ bytes: known, history }: CachedBody, bytes: Buffer): number {
  let [equal, unequal] = [0, history.length + 1];
  for (let tried = history.length; unequal - equal > 1; tried = (equal + unequal) >> 1) {
    const [from, to] = [history[equal - 1]?.to ?? 0, history[tried - 1]?.to ?? 0];
    if (to <= bytes.length && known.compare(bytes, from, to, from, to) === 0) equal = tried;
    else unequal = tried;
  }
  // Reading resumes between items, so the count goes back to the last message that ends its item.
  // Whether a system message after a command is kept depends on what follows it, so it does not resume there either.
  const resumes = ({ piece, pieces, role, ordinal }: Message, at: number) =>
    piece === pieces - 1 && (role !== "system" || ordinal === (history[at - 1]?.ordinal ?? -1) + 1);
  return history.findLastIndex((message, at) => at < equal && resumes(message, at)) + 1;
}
