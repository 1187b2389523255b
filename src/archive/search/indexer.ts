import { setImmediate } from "node:timers/promises";
import { troubleIn } from "../../store/failure.js";
import type { Store } from "../../store/store.js";
import { isTooLarge, opened, portions } from "./reading.js";
import { termsOfMessage } from "./terms.js";

/** One slice, which takes a few milliseconds. */
const SLICE_MESSAGES = 64;
const SLICE_BYTES = 24 * 1024;
/** A sweep rewrites the whole index, and retention may erase something every minute. */
const SWEEP_EVERY_MS = 600_000;

/** Keeps the search index up to date, apart from any turn. */
export class Indexer {
  #sweptAt = Number.NEGATIVE_INFINITY;
  #sweeping = false;

  /** Works in slices while it `mayGoOn`. It writes nothing where there is nothing to do. */
  async work(store: Store, mayGoOn: () => boolean): Promise<void> {
    try {
      // By turns, so that neither starves the other.
      for (let busy = true; busy && mayGoOn(); await setImmediate()) {
        const indexed = await indexSlice(store);
        busy = (await this.#sweepSlice(store)) || indexed;
      }
    } catch (error) {
      // Nobody waits for this, so it neither waits for a lock nor counts as an outage.
      if (troubleIn(error) !== "locked") throw error;
    }
  }

  async #sweepSlice({ words, erasures }: Store): Promise<boolean> {
    if (this.#sweeping) {
      this.#sweeping = await words.continueSweep();
      if (!this.#sweeping) await erasures.purge();
    } else if (Date.now() - this.#sweptAt >= SWEEP_EVERY_MS && (await words.holdsErased())) {
      await words.startSweep();
      [this.#sweeping, this.#sweptAt] = [true, Date.now()];
    }
    return this.#sweeping;
  }
}

/** Says whether it added anything. It does not where another replica was quicker. */
async function indexSlice({ words }: Store): Promise<boolean> {
  const [slice] = portions(await words.pending("oldest", SLICE_MESSAGES), SLICE_MESSAGES, SLICE_BYTES);
  if (!slice) return false;
  const read = await words.read(slice.filter((entry) => !isTooLarge(entry)));
  const texts = new Map(read.map((stored) => [stored.content, opened(stored)?.text]));
  const rows = slice.map(({ conversation, hash, content, tenant }) => {
    return { conversation, hash, content, terms: [...termsOfMessage(texts.get(content) ?? "", tenant)] };
  });
  return (await words.add(rows)) > 0;
}
