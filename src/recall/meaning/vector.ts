/** A direction, with a signed byte for each dimension. It is empty for a text that the model will not take. */
export type Vector = Int8Array;

const MOST_DIMENSIONS = 16_384;

/** An embedding as a quarter of its size, or `undefined` where the value is none. */
export function vectorOf(value: unknown): Vector | undefined {
  if (!Array.isArray(value) || value.length < 2 || value.length > MOST_DIMENSIONS) return undefined;
  if (!value.every(Number.isFinite)) return undefined;
  const largest = value.reduce((most: number, one: number) => Math.max(most, Math.abs(one)), 0);
  return largest > 0 ? Int8Array.from(value, (one: number) => Math.round((one / largest) * 127)) : undefined;
}

/** NaN where the two cannot be compared. */
export function cosine(a: Vector, b: Vector | undefined): number {
  if (a.length !== b?.length) return Number.NaN;
  let [ab, aa, bb] = [0, 0, 0];
  for (let n = 0; n < a.length; n++) {
    const x = a[n] ?? 0;
    const y = b[n] ?? 0;
    ab += x * y;
    aa += x * x;
    bb += y * y;
  }
  return ab / Math.sqrt(aa * bb);
}
