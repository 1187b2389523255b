import { BASE, lengthOf, type Piece, totalOf } from "./delta.js";

/** The document lacks `length` bytes at `at`, which some source has from `from` on. */
type Hole = { at: number; from: number; length: number };

/** Puts a document together from its newest record backwards, so that it reads only what the document still holds. */
export class Assembly {
  readonly bytes: Buffer;
  readonly #holes = new Map<string, Hole[]>();

  constructor(pieces: readonly Piece[]) {
    this.bytes = Buffer.alloc(totalOf(pieces));
    this.#want(BASE, { at: 0, from: 0, length: this.bytes.length });
    this.fillFromBase(pieces);
  }

  /** The sources that it still needs. */
  get lacking(): string[] {
    return [...this.#holes.keys()];
  }

  get lacksBase(): boolean {
    return this.#holes.has(BASE);
  }

  fill(source: string, bytes: Buffer): void {
    for (const { at, from, length } of this.#take(source)) bytes.copy(this.bytes, at, from, from + length);
  }

  /** Takes the pieces of the base, whose own base it may lack in turn. Says whether they were enough. */
  fillFromBase(pieces: readonly Piece[]): boolean {
    let [next, start] = [0, 0];
    for (const hole of this.#take(BASE).sort((a, b) => a.from - b.from)) {
      for (let passed = pieces[next]; passed && start + lengthOf(passed) <= hole.from; passed = pieces[++next])
        start += lengthOf(passed);
      let { at, length: left } = hole;
      for (let [n, skipped] = [next, hole.from - start]; left > 0; [n, skipped] = [n + 1, 0]) {
        const piece = pieces[n];
        if (!piece) return false;
        const length = Math.min(left, lengthOf(piece) - skipped);
        if (Buffer.isBuffer(piece)) piece.copy(this.bytes, at, skipped, skipped + length);
        else this.#want(piece[0], { at, from: piece[1] + skipped, length });
        [at, left] = [at + length, left - length];
      }
    }
    return true;
  }

  #want(source: string, hole: Hole): void {
    const holes = this.#holes.get(source) ?? [];
    this.#holes.set(source, holes);
    holes.push(hole);
  }

  #take(source: string): Hole[] {
    const holes = this.#holes.get(source) ?? [];
    this.#holes.delete(source);
    return holes;
  }
}
