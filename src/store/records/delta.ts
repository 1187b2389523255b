// Describes bytes as copies from named sources. Delta libraries take one source, and can only be applied from the oldest on.

/** The source that a document mostly repeats, from both ends. */
export const BASE = "";

export type Copy = readonly [source: string, from: number, length: number];
export type Piece = Buffer | Copy;

/** Sources are looked up by blocks of this many bytes, so every match twice as long is found. */
const BLOCK = 32;
/** A longer source is sampled more thinly. */
const MOST_BLOCKS = 1 << 15;
/** How far a match may reach back over those before it, which keeps the work linear on text that repeats itself. */
const MOST_REPLACED = 2048;
/** Up to here a loop is quicker than a call to `compare`. */
const SHORT_RUN = 64;

type Source = { name: string; bytes: Buffer; from: number; to: number };
/** The target's bytes from `start` to `end` stand in `source` from `from` on. */
type Match = { start: number; end: number; source: string; from: number };

export const lengthOf = (piece: Piece) => (Buffer.isBuffer(piece) ? piece.length : piece[2]);

/** The pieces that give `target` when they are joined. Those that are Buffers are in no source. */
export function delta(target: Buffer, base: Buffer | undefined, others: ReadonlyMap<string, Buffer> = new Map()) {
  const sources = [...others].map(([name, bytes]): Source => ({ name, bytes, from: 0, to: bytes.length }));
  const known = base ?? Buffer.alloc(0);
  const most = Math.min(target.length, known.length);
  const worthCopying = (length: number) => (length < BLOCK ? 0 : length);
  const head = worthCopying(equalRun(target, 0, known, 0, most, 1));
  const foot = worthCopying(equalRun(target, target.length, known, known.length, most - head, -1));
  const end = target.length - foot;

  const matches: Match[] = [
    { start: 0, end: head, source: BASE, from: 0 },
    ...matchesIn(target, head, end, [{ name: BASE, bytes: known, from: head, to: known.length - foot }, ...sources]),
    { start: end, end: target.length, source: BASE, from: known.length - foot },
  ];
  const pieces = matches.flatMap(({ start, end, source, from }, at): Piece[] => [
    target.subarray(matches[at - 1]?.end ?? 0, start),
    [source, from, end - start],
  ]);
  return pieces.filter((piece) => lengthOf(piece) > 0);
}

function matchesIn(target: Buffer, first: number, last: number, sources: readonly Source[]): Match[] {
  const find = blockFinder(sources);
  const matches: Match[] = [];
  for (let at = first; at + BLOCK <= last; at++) {
    const found = find(target, at);
    if (!found) continue;
    const [{ name, bytes }, offset] = found;
    const end = at + equalRun(target, at, bytes, offset, Math.min(last - at, bytes.length - offset), 1);
    if (end - at < BLOCK) continue;
    const reach = Math.max(first, (matches.at(-1)?.end ?? first) - MOST_REPLACED);
    const back = at - equalRun(target, at, bytes, offset, Math.min(at - reach, offset), -1);
    while ((matches.at(-1)?.start ?? -1) >= back) matches.pop();
    const start = Math.max(back, matches.at(-1)?.end ?? first);
    matches.push({ start, end, source: name, from: offset + start - at });
    // Where much is alike, only the blocks that span a difference tell the right place from the others.
    at = end - BLOCK;
  }
  return matches;
}

/** Gives a function that says where the block at some place may stand in a source. */
function blockFinder(sources: readonly Source[]) {
  const strideOf = ({ from, to }: Source) => Math.max(BLOCK, Math.ceil((to - from) / MOST_BLOCKS));
  const blocks = sources.reduce((sum, source) => sum + (source.to - source.from) / strideOf(source), 1);
  const bits = Math.ceil(Math.log2(blocks * 4));
  const slotOf = (bytes: Buffer, at: number) => {
    let hash = 0;
    for (let word = 0; word < BLOCK; word += 4)
      hash = Math.imul(hash ^ (hash >>> 15) ^ bytes.readInt32LE(at + word), 0x9e3779b1);
    return (hash >>> (32 - bits)) * 2;
  };
  // Each slot holds a source's number from 1, and an offset.
  const slots = new Uint32Array(2 << bits);
  for (const [number, source] of sources.entries()) {
    for (let at = source.from, stride = strideOf(source); at + BLOCK <= source.to; at += stride) {
      const slot = slotOf(source.bytes, at);
      if (slots[slot] === 0) [slots[slot], slots[slot + 1]] = [number + 1, at];
    }
  }
  return (bytes: Buffer, at: number) => {
    const slot = slotOf(bytes, at);
    const source = slots[slot] ? sources[(slots[slot] ?? 0) - 1] : undefined;
    return source && ([source, slots[slot + 1] ?? 0] as const);
  };
}

/** How many bytes, up to `most`, are equal from these two places on, or in `direction` -1 before them. */
function equalRun(a: Buffer, aAt: number, b: Buffer, bAt: number, most: number, direction: 1 | -1): number {
  const offset = (done: number, size: number) => (direction > 0 ? done : -done - size);
  let done = 0;
  const stepUpTo = (end: number) => {
    while (done < end && a[aAt + offset(done, 1)] === b[bAt + offset(done, 1)]) done++;
  };
  stepUpTo(Math.min(most, SHORT_RUN));
  if (done < SHORT_RUN) return done;
  // The first difference is within `left` bytes, if there is one.
  let left = most - done;
  for (let size = left; left > SHORT_RUN; size = left >> 1) {
    const from = offset(done, size);
    const equal = a.compare(b, bAt + from, bAt + from + size, aAt + from, aAt + from + size) === 0;
    [done, left] = equal ? [done + size, left - size] : [done, size];
  }
  stepUpTo(done + left);
  return done;
}
