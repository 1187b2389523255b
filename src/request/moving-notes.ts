import { LRUCache } from "lru-cache";
import { tenantKey } from "../caches.js";
import { scaled } from "../heap.js";
import type { History } from "../history/message.js";
import { isFromApp, isResult } from "../history/origins.js";

/** How far from the end an app puts its notes. */
const DEPTH = 24;
/** People repeat short messages, and a long one is no note. */
const [SHORTEST, LONGEST] = [20, 8000];

/**
 * Finds the notes that an app sends in the person's or the assistant's role, with no mark, at a fixed distance from
 * the end. One request cannot show that: such a note was in one place, and is now gone from there and stands later.
 */
export class MovingNotes {
  /** By fingerprint: the hash of what the message last came after, or `true` once it has moved. */
  readonly #seen = new LRUCache<string, { after: string } | true>({
    maxSize: scaled(20_000),
    sizeCalculation: () => 1,
  });

  has(tenant: string, fingerprint: string): boolean {
    return this.#seen.size > 0 && this.#seen.get(tenantKey(tenant, fingerprint)) === true;
  }

  /** Says whether this history shows a note to move that was not known to. */
  learn(tenant: string, history: History, seed: string): boolean {
    const end = history.slice(-DEPTH * 2);
    const hashBefore = (at: number) => history[history.length - end.length + at - 1]?.hash ?? seed;
    let learnt = false;
    for (const [at, { role, text, spans, calls, media, fragment, fingerprint }] of end.entries()) {
      const doubled = [end[at - 1], end[at + 1]].some(
        (other) => other?.role === role && !isFromApp(other) && !isResult(other),
      );
      const plain = !spans?.length && calls.length + media.length === 0 && !fragment && role !== "tool";
      if (!doubled || !plain || at < end.length - DEPTH || text.length < SHORTEST || text.length > LONGEST) continue;
      const key = tenantKey(tenant, fingerprint);
      const seen = this.#seen.get(key);
      if (seen === true) continue;
      const earlier = end.slice(0, at);
      const was = earlier.findIndex((_, place) => hashBefore(place) === seen?.after);
      // A whole exchange has gone by, so this is no message that the person took back and sent again.
      const passed = was < 0 ? [] : earlier.slice(was);
      const moved =
        new Set(passed.map((one) => one.role)).size > 1 && !earlier.some((one) => one.fingerprint === fingerprint);
      this.#seen.set(key, moved || { after: hashBefore(at) });
      learnt ||= moved;
    }
    return learnt;
  }
}
