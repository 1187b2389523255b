// Describes bytes as copies from named sources. Delta libraries take one source, and can only be applied from the oldest on.

/** The source that a document mostly repeats, from both ends. */
export const BASE = "";

export type Copy = readonly [source: string, from: number, length: number];
export type Piece = Buffer | Copy;

/** Sources are looked up by blocks of this many bytes, so a match twice as long is found. */
const BLOCK = 32;
/** A longer source is sampled more thinly. */
const MOST_BLOCKS = 1 << 15;
/** Text that repeats itself is held to these: places tried for a block, matches, and how far one reaches back over others. */
const MOST_TRIES = 24;
const MOST_MATCHES = 50_000;
const MOST_REPLACED = 2048;
/** For this long after a match, every place is tried. */
const PATIENT_BYTES = 2048;
/** Up to here a loop is quicker than a call to `compare`. */
const SHORT_RUN = 64;

type Source = { name: string; bytes: Buffer; from: number; to: number };
/** The target's bytes from `start` to `end` stand in `source` from `from` on. */
type Match = { start: number; end: number; source: string; from: number };

export const lengthOf = (piece: Piece) => (Buffer.isBuffer(piece) ? piece.length : piece[2]);
export const totalOf = (pieces: readonly Piece[]) => pieces.reduce((sum, piece) => sum + lengthOf(piece), 0);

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
  if (last - first < BLOCK || sources.every(({ from, to }) => to - from < BLOCK)) return [];
  const longestAt = matchFinder(sources);
  const matches: Match[] = [];
  // Steps grow while nothing matches. They are odd, so that one lands on a block, from which a match reaches back.
  const stepAt = (at: number) => 1 + 2 * Math.max(0, Math.floor((at - (matches.at(-1)?.end ?? first)) / PATIENT_BYTES));
  for (let at = first, found = 0; at + BLOCK <= last && found < MOST_MATCHES; at += stepAt(at)) {
    const longest = longestAt(target, at, last);
    if (!longest) continue;
    const { source, offset, length } = longest;
    const reach = Math.max(first, (matches.at(-1)?.end ?? first) - MOST_REPLACED);
    const back = at - equalRun(target, at, source.bytes, offset, Math.min(at - reach, offset), -1);
    while ((matches.at(-1)?.start ?? -1) >= back) matches.pop();
    const start = Math.max(back, matches.at(-1)?.end ?? first);
    matches.push({ start, end: at + length, source: source.name, from: offset + start - at });
    // Where much is alike, only the blocks that span a difference tell the right place from the others.
    [at, found] = [at + length - BLOCK, found + 1];
  }
  return matches;
}

/** Gives a function that finds the longest run in a source of the bytes from some place up to `last`, if it has a block. */
function matchFinder(sources: readonly Source[]) {
  const strideOf = ({ from, to }: Source) => Math.max(BLOCK, 2 ** Math.ceil(Math.log2((to - from) / MOST_BLOCKS)));
  const most = sources.reduce((sum, source) => sum + Math.ceil((source.to - source.from) / strideOf(source)), 1);
  const bits = Math.ceil(Math.log2(most * 2));
  const slotOf = (bytes: Buffer, at: number) => {
    let hash = 0;
    for (let word = 0; word < BLOCK; word += 4)
      hash = Math.imul(hash ^ (hash >>> 15) ^ bytes.readInt32LE(at + word), 0x9e3779b1);
    return hash >>> (32 - bits);
  };
  // Blocks are numbered from 1. Each slot has the first of a list, and each block its source, its offset and the next.
  const [slots, owners, offsets, nexts] = [
    new Uint32Array(2 ** bits),
    new Uint32Array(most),
    new Uint32Array(most),
    new Uint32Array(most),
  ];
  let blocks = 0;
  for (const [owner, source] of sources.entries()) {
    const [{ bytes, from, to }, stride] = [source, strideOf(source)];
    // From the end, so that a list starts with the earliest, from which a text that repeats itself runs longest.
    for (let at = from + Math.floor((to - from - BLOCK) / stride) * stride; at >= from; at -= stride) {
      const [slot, block] = [slotOf(bytes, at), ++blocks];
      [owners[block], offsets[block], nexts[block], slots[slot]] = [owner, at, slots[slot] ?? 0, block];
    }
  }
  return (target: Buffer, at: number, last: number) => {
    let best: { source: Source; offset: number; length: number } | undefined;
    for (let block = slots[slotOf(target, at)], tries = 0; block && tries < MOST_TRIES; block = nexts[block], tries++) {
      const [source, offset = 0] = [sources[owners[block] ?? 0], offsets[block]];
      if (!source) break;
      const length = equalRun(target, at, source.bytes, offset, Math.min(last - at, source.bytes.length - offset), 1);
      if (length >= BLOCK && length > (best?.length ?? 0)) best = { source, offset, length };
    }
    return best;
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
