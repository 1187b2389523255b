const MOST_BYTES = 8 * 1024 * 1024;

/** Entries by their text, of which only the best will be wanted. Whenever they outgrow their room, the worse half goes. */
export class Shortlist<T> {
  readonly #entries = new Map<string, T>();
  #bytes = 0;

  constructor(
    private readonly bytesOf: (entry: T) => number,
    private readonly worthOf: (entry: T) => number,
  ) {}

  get(text: string): T | undefined {
    return this.#entries.get(text);
  }

  /** An entry that replaces another must be of its size. */
  set(text: string, entry: T): void {
    if (!this.#entries.has(text)) this.#bytes += this.bytesOf(entry);
    this.#entries.set(text, entry);
    if (this.#bytes > MOST_BYTES) this.#halve();
  }

  values(): T[] {
    return [...this.#entries.values()];
  }

  #halve(): void {
    const rated = [...this.#entries].map(([text, entry]) => ({ text, entry, worth: this.worthOf(entry) }));
    for (const { text, entry } of rated.sort((a, b) => a.worth - b.worth)) {
      if (this.#bytes <= MOST_BYTES / 2) return;
      this.#entries.delete(text);
      this.#bytes -= this.bytesOf(entry);
    }
  }
}
