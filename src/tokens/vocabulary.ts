import type { TiktokenBPE } from "js-tiktoken/lite";

/**
 * Counts as js-tiktoken's encoder does, from its tables. That encoder first decodes all 200,000 tokens, which takes a
 * second. Counting needs none of them decoded, so they stay in base64, and what is looked up is encoded instead.
 */
export class Vocabulary {
  readonly #ranks = new Map<string, number>();
  readonly #pieces: RegExp;

  constructor({ bpe_ranks, pat_str }: TiktokenBPE) {
    this.#pieces = new RegExp(pat_str, "gu");
    for (const line of bpe_ranks.split("\n")) {
      // A mark, the first token's rank, and then the tokens.
      const words = line.split(" ");
      const offset = Number(words[1]) - 2;
      for (let at = 2; at < words.length; at++) this.#ranks.set(words[at] as string, offset + at);
    }
  }

  /** The stretches of a text that no token reaches across. */
  piecesOf(text: string): string[] {
    return text.match(this.#pieces) ?? [];
  }

  /** It is quadratic in the length of a piece. */
  count(text: string): number {
    return this.piecesOf(text).reduce((sum, piece) => sum + this.#merged(Buffer.from(piece)), 0);
  }

  /** Joins the neighbours that make the token of the lowest rank, until none make a token. */
  #merged(bytes: Buffer): number {
    const rankOf = (from?: number, to?: number) =>
      to === undefined ? Infinity : (this.#ranks.get(bytes.toString("base64", from, to)) ?? Infinity);
    if (rankOf(0, bytes.length) < Infinity) return 1;
    const edges = Array.from({ length: bytes.length + 1 }, (_, at) => at);
    const pairAt = (at: number) => rankOf(edges[at], edges[at + 2]);
    const pairs = Array.from(bytes, (_, at) => pairAt(at));
    for (let lowest = Math.min(...pairs); lowest < Infinity; lowest = Math.min(...pairs)) {
      const at = pairs.indexOf(lowest);
      edges.splice(at + 1, 1);
      pairs.splice(at, 2, pairAt(at));
      if (at > 0) pairs[at - 1] = pairAt(at - 1);
    }
    return pairs.length;
  }
}
