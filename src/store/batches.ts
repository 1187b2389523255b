const BATCH = 400;

/** Slices small enough for one statement's parameters. */
export function* batches<T>(items: readonly T[]): Generator<T[]> {
  for (let from = 0; from < items.length; from += BATCH) yield items.slice(from, from + BATCH);
}

/** The links of a chain from its end, the first batch small, since what is sought is mostly near there. */
export function* fromEnd<T>(chain: readonly T[]): Generator<T[]> {
  for (let to = chain.length, size = 8; to > 0; to -= size, size = BATCH) {
    yield chain.slice(Math.max(0, to - size), to);
  }
}
