import { type Content, type CountedHistory, type History, readingStart, tokensBetween } from "./message.js";
import { isFromApp, isResult } from "./origins.js";
import { pairResults } from "./pairs.js";
import { mayHold } from "./tally.js";

/** The messages from `from` up to, but not including, `to`. */
export type Range = { from: number; to: number };

/** The index at which each group starts. A history may be cut there and nowhere else. */
export function groupStarts(history: readonly Content[]): number[] {
  const pairs = pairResults(history);
  const starts: number[] = [];
  let [earliestOpenCall, continued] = [history.length, false];
  for (let index = history.length - 1; index > 0; index--) {
    const [message, pair] = [history[index], pairs.get(index)];
    // A call may run for longer than the tail lasts, so a late result must be able to do without it.
    earliestOpenCall = Math.min(earliestOpenCall, pair && !pair.late ? pair.index : index);
    if (message?.role === "assistant") continued = Boolean(message.continues);
    if (earliestOpenCall >= index && !continued && opensGroup(message, history[index - 1])) starts.push(index);
  }
  return [0, ...starts.reverse()];
}

/**
 * A system note stays with what precedes it, since strict templates take none after the checkpoint. So does a result
 * in a user message. An exchange that an app makes up before the person's words, as for the files to edit, stays with those.
 */
export function opensGroup(message: Content | undefined, previous: Content | undefined): boolean {
  if (message?.role === "assistant")
    return !(message.fragment && previous?.fragment) && !message.continues && !isFromApp(message);
  if (message?.role !== "user" || isResult(message)) return false;
  if (isFromApp(message)) return previous?.role === "assistant";
  return previous?.role !== "assistant" || !isFromApp(previous);
}

/** What must stay in the view of the messages before the cut. */
export function pinnedBefore(history: History, cut: number): Range[] {
  if (cut === 0 || !(mayHold(history, "pin") || mayHold(history, "sets"))) return [];
  const inEffect = new Map<string, number>();
  for (let index = readingStart(history); index < cut; index++)
    for (const name of history[index]?.sets ?? []) inEffect.set(name, index);
  const setters = new Set(inEffect.values());
  // Finding the groups is the costly part, and an agent that sets its effort once would pay for it on every turn.
  if (!history.some(({ pin, role }, at) => at < cut && (pin || (role === "tool" && setters.has(at)))))
    return [...setters].sort((a, b) => a - b).map((from) => ({ from, to: from + 1 }));
  const starts = groupStarts(history).filter((start) => start < cut);
  return starts.flatMap((from, at) => {
    const to = starts[at + 1] ?? cut;
    const group = history.slice(from, to);
    // A result needs its call, and an output its reasoning. A setting needs nothing.
    if (group.some(({ pin, role }, n) => pin || (role === "tool" && setters.has(from + n)))) return [{ from, to }];
    return group.flatMap((_, n) => (setters.has(from + n) ? [{ from: from + n, to: from + n + 1 }] : []));
  });
}

export function within<T>(history: readonly T[], ranges: readonly Range[]): T[] {
  return ranges.flatMap(({ from, to }) => history.slice(from, to));
}

/** With more than this before the last, an assistant's messages in a row are no prefill, and must stay foldable. */
const LONGEST_LEAD_IN = 256;

/** Where the assistant's words begin, if the history ends in them for the model to go on from. Else its length. */
export function prefillStart(history: CountedHistory): number {
  const speaks = ({ role, calls, pin }: Content) =>
    role === "system" || (role === "assistant" && calls.length === 0 && pin !== "replacement");
  const opens = (message: Content, index: number) => opensGroup(message, history[index - 1]);
  const [asked, last] = [history.findLastIndex((message) => !speaks(message)), history.findLastIndex(opens)];
  if (last <= Math.max(asked, 0)) return history.length;
  const first = history.findIndex((message, index) => index > Math.max(asked, 0) && opens(message, index));
  return tokensBetween(history, first, last) <= LONGEST_LEAD_IN ? first : last;
}
