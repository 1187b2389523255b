import type { Conversation } from "../../history/conversation.js";
import { shortHash } from "../../history/identity.js";
import type { Vector } from "./vector.js";

/** Neither method fails: a store that is down has nothing, and takes nothing. */
export interface VectorStore {
  find(tenant: string, keys: readonly string[]): Promise<ReadonlyMap<string, Vector>>;
  save(conversation: Conversation, vectors: ReadonlyMap<string, Vector>): Promise<boolean>;
}

const ENTRY_BYTES = 250;
/** So that one write holds the store only briefly. */
const MOST_PER_WRITE = 400;

/** One conversation's vectors from one model, by their text, and their way to and from the store. */
export class VectorSet {
  bytes = 1;
  readonly #vectors = new Map<string, Vector>();
  readonly #unsaved = new Set<string>();
  #dimensions: number | undefined;

  /** `model` is whatever tells one model from another. */
  constructor(
    private readonly conversation: Conversation,
    private readonly model: string,
    private readonly store: VectorStore | undefined,
  ) {}

  get(text: string): Vector | undefined {
    return this.#vectors.get(text);
  }

  /** Takes what the store has of these texts, and gives those that still have no vector. */
  async load(texts: readonly string[]): Promise<string[]> {
    const lacking = (text: string) => !this.#vectors.has(text);
    const wanted = texts.filter(lacking);
    const keys = wanted.map((text) => this.#keyOf(text));
    const found = keys.length > 0 ? await this.store?.find(this.conversation.tenant, keys) : undefined;
    for (const [n, text] of wanted.entries()) {
      const vector = found?.get(keys[n] ?? "");
      this.#dimensions ??= vector?.length;
      if (vector && vector.length === this.#dimensions) this.#keep(text, vector);
    }
    return wanted.filter(lacking);
  }

  /** Takes vectors that the model has just made. Where their size is new, so is the model, and the others go. */
  add(texts: readonly string[], vectors: readonly Vector[]): void {
    for (const [n, vector] of vectors.entries()) {
      if (vector.length > 0 && vector.length !== this.#dimensions) {
        [this.#dimensions, this.bytes] = [vector.length, 1];
        this.#vectors.clear();
        this.#unsaved.clear();
      }
      this.#keep(texts[n] ?? "", vector);
      if (this.store && vector.length > 0) this.#unsaved.add(texts[n] ?? "");
    }
  }

  /** Stores what is new. What the store does not take now is offered again the next time. */
  async save(): Promise<void> {
    while (this.#unsaved.size > 0) {
      const [texts, rows] = [[...this.#unsaved].slice(0, MOST_PER_WRITE), new Map<string, Vector>()];
      for (const text of texts) rows.set(this.#keyOf(text), this.#vectors.get(text) ?? new Int8Array());
      if (!(await this.store?.save(this.conversation, rows))) return;
      for (const text of texts) this.#unsaved.delete(text);
    }
  }

  #keep(text: string, vector: Vector): void {
    if (!this.#vectors.has(text)) this.bytes += ENTRY_BYTES + text.length + vector.length;
    this.#vectors.set(text, vector);
  }

  #keyOf(text: string): string {
    return shortHash(`${this.model}\n${text}`);
  }
}
