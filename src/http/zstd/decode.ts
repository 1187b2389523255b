// Node 20 has no zstd, so every version uses the reference decoder as WebAssembly, in a thread of its own.
import { once } from "node:events";
import { createRequire } from "node:module";
import { Worker } from "node:worker_threads";
import { MB } from "../../heap.js";
import { limited } from "../../pace.js";
import { Claim } from "../../request/memory.js";
import { boundsOf, ZstdError } from "./frames.js";

/** Where a body does not say its size, the first try has room for this many times its bytes. */
const LIKELY_RATIO = 16;
/** WebAssembly never gives memory back, so a thread that has taken more than this is ended. */
const MOST_KEPT = 16 * MB;

const inTurn = limited(1);
let worker: Worker | undefined;

/**
 * The decoded body, or `undefined` where that is over `limit` bytes. Throws a `ZstdError` for one that is malformed.
 * `check` is told the least that it will be, and may throw.
 */
export async function decodeZstd(raw: Buffer, limit: number, check: (least: number) => void) {
  const { least, most } = boundsOf(raw);
  if (least > limit) return undefined;
  if (most === 0) return Buffer.alloc(0);
  const enough = Math.min(most, limit);
  // The decoder does not say why it failed, so only the bounds tell too little room from corruption.
  for (let known = least, room = Math.max(least, raw.length * LIKELY_RATIO, MB); ; known = room, room *= 2) {
    const decoded = await inTurn(() => {
      check(known);
      return decodeWithin(raw, Math.min(room, enough));
    });
    if (decoded.length > 0) return decoded;
    if (room < enough) continue;
    if (most > limit) return undefined;
    throw new ZstdError("is corrupt");
  }
}

async function decodeWithin(raw: Buffer, capacity: number): Promise<Buffer> {
  const [claim, size] = [new Claim(), raw.length + capacity];
  // The input and the output are each held inside the decoder's memory, and outside it.
  claim.grow({ buffers: size * 2 });
  let keep = false;
  try {
    worker ??= new Worker(createRequire(import.meta.url).resolve("#zstd-worker"), { execArgv: [] });
    const bytes = new Uint8Array(raw);
    worker.postMessage({ bytes, capacity }, [bytes.buffer]);
    const [decoded] = (await once(worker, "message")) as [Uint8Array];
    keep = size <= MOST_KEPT;
    return Buffer.from(decoded.buffer);
  } finally {
    if (keep) worker?.unref();
    else {
      await worker?.terminate();
      worker = undefined;
    }
    claim.release();
  }
}
