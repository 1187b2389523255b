import type { Span } from "./named-credentials.js";

/** A value is looked up by a stretch of this many of its characters, and so cannot be shorter. */
const WINDOW = 6;
const MOST_PER_WINDOW = 4;
const LONGEST = 4096;
const MOST_BYTES = 2 * 1024 * 1024;

/** Each character takes five bits, so shifting drops the oldest. */
const rolled = (hash: number, code: number) => ((hash << 5) | (code & 31)) & (2 ** (5 * WINDOW) - 1);

/** Values to be found again in any text, in one pass however many they are. */
export class KnownValues {
  readonly #values = new Set<string>();
  /** By the hash of one window of each, with where that ends. */
  readonly #byWindow = new Map<number, { value: string; end: number }[]>();
  #bytes = 0;

  get bytes(): number {
    return this.#bytes;
  }

  add(value: string): void {
    if (value.length > LONGEST || this.#bytes > MOST_BYTES || this.#values.has(value)) return;
    for (let end = 1, hash = 0; end <= value.length; end++) {
      hash = rolled(hash, value.charCodeAt(end - 1));
      const sharing = this.#byWindow.get(hash) ?? [];
      // Keys of one issuer start alike.
      if (end < WINDOW || sharing.length === MOST_PER_WINDOW) continue;
      this.#byWindow.set(hash, [...sharing, { value, end }]);
      this.#values.add(value);
      this.#bytes += 200 + value.length;
      return;
    }
  }

  *in(text: string): Generator<Span> {
    for (let span = this.#next(text, 0); span; span = this.#next(text, span.to)) yield span;
  }

  #next(text: string, start: number): Span | undefined {
    if (this.#values.size === 0) return undefined;
    for (let at = start + 1, hash = 0; at <= text.length; at++) {
      hash = rolled(hash, text.charCodeAt(at - 1));
      const sharing = this.#byWindow.get(hash);
      if (!sharing) continue;
      let found: Span | undefined;
      for (const { value, end } of sharing) {
        const [from, to] = [at - end, at - end + value.length];
        if (from >= 0 && to > (found?.to ?? 0) && text.startsWith(value, from)) found = { from, to };
      }
      if (found) return found;
    }
    return undefined;
  }
}
