import type { Part } from "./meter.js";

/** By its JSON, each part that has come next. */
type Branches = Map<string, Branches>;

/** A provider's prompt cache at its best: it keeps every prefix that it has seen, in whole messages. */
export class PrefixCache {
  readonly #root: Branches = new Map();

  /** Keeps the prompt, and gives how many of its tokens were there already. */
  read(prompt: readonly Part[]): number {
    let [branches, cached] = [this.#root, 0];
    for (const { json, tokens } of prompt) {
      const next = branches.get(json) ?? new Map();
      if (branches.has(json)) cached += tokens;
      else branches.set(json, next);
      branches = next;
    }
    return cached;
  }
}
