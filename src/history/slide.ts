// A client that drops its oldest messages changes every chain hash after them. Its transcript goes on as one branch
// all the same: the messages that it kept are found there, and the new ones are chained on from them.
import type { Prefix } from "./conversation.js";
import { chain, shortHash } from "./identity.js";
import type { History } from "./message.js";

/** Fewer messages than this are cheap to store again, and may be alike by chance. */
export const LEAST_OVERLAP = 4;
/** A history that repeats itself could fit in many places, and only so many are tried. */
const MOST_PASSES = 4;

export type Fingerprinted = readonly { fingerprint: string }[];

/** A history's messages before `end` are stored, and the last of them is the end of `onto`. */
export interface Overlap {
  end: number;
  onto: Prefix;
}

/** The longest stored run that repeats a history's messages from `start` on, but at a later position. */
export function overlapOf(
  history: Fingerprinted,
  start: number,
  entries: readonly { hash: string; parent: string | null; position: number }[],
): Overlap | undefined {
  const stored = new Set(entries.map(({ hash }) => hash));
  const next = (hash: string, at: number) => chain(hash, history[at]?.fingerprint ?? "");
  let best: Overlap | undefined;
  let steps = 0;
  for (const { hash: first, parent, position } of entries) {
    if (position <= start || parent === null || next(parent, start) !== first) continue;
    let [hash, end] = [first, start + 1];
    for (let tried = next(hash, end); stored.has(tried); tried = next(hash, end)) [hash, end] = [tried, end + 1];
    if (end - start >= LEAST_OVERLAP && end > (best?.end ?? 0))
      best = { end, onto: { hash, length: position + end - start } };
    steps += end - start;
    if (steps > history.length * MOST_PASSES) break;
  }
  return best;
}

/**
 * Marks the last two replies of a request, newest first, in a way that outlasts the loss of its oldest messages.
 * The request before it has one of them for its newest: the older, or after a retry or an edit the same.
 */
export function replyMarks(history: History): string[] {
  const marks: string[] = [];
  for (let end = history.length; end >= LEAST_OVERLAP && marks.length < 2; end--) {
    if (history[end - 1]?.role !== "assistant" || history[end]?.role === "assistant") continue;
    const fingerprints = history.slice(end - LEAST_OVERLAP, end).map(({ fingerprint }) => fingerprint);
    marks.push(shortHash(fingerprints.join()));
  }
  return marks;
}
