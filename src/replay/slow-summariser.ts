import { HEADINGS } from "../compaction/summary/prompts.js";

const TURNS_PER_CALL = 2;
const EMPTY_SUMMARY = Object.keys(HEADINGS)
  .map((heading) => `## ${heading}`)
  .join("\n");

/** Answers with empty headings, two turns after it was asked or as soon as a turn waits. It uses no timer. */
export class SlowSummariser {
  readonly #held = new Set<{ turnsLeft: number; answer(summary: string): void }>();
  #hurried = false;
  #onCall = () => {};

  summary(): Promise<string> | string {
    if (this.#hurried) return EMPTY_SUMMARY;
    return new Promise((answer) => {
      this.#held.add({ turnsLeft: TURNS_PER_CALL, answer });
      this.#onCall();
    });
  }

  hurry(): void {
    this.#hurried = true;
    this.#release();
  }

  /** Ends a turn. Returns once the background work is done or held here, so that no run differs from another. */
  async endTurn(idle: () => Promise<void>): Promise<void> {
    await this.#settle(idle);
    this.#hurried = false;
    this.#release();
    await this.#settle(idle);
    for (const call of this.#held) call.turnsLeft--;
  }

  async #settle(idle: () => Promise<void>): Promise<void> {
    const called = new Promise<void>((resolve) => {
      this.#onCall = resolve;
    });
    if (this.#held.size === 0) await Promise.race([idle(), called]);
  }

  #release(): void {
    for (const call of this.#held) {
      if (call.turnsLeft > 0 && !this.#hurried) continue;
      this.#held.delete(call);
      call.answer(EMPTY_SUMMARY);
    }
  }
}
