/** The scores by words with those by meaning. */
export function fused(words: Float32Array, closeness: Float32Array): Float32Array {
  const top = words.reduce((a, b) => Math.max(a, b), 1);
  return words.map((score, n) => score + top * Math.max(0, closeness[n] || 0));
}
