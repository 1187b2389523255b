import type { Content, History, ToolCall } from "./message.js";

/** The messages from `from` up to, but not including, `to`. */
export type Range = { from: number; to: number };

/** For each tool result, its call. Ids repeat in real histories, so the nearest call before it counts. */
export function pairResults(history: readonly Content[]): Map<number, { call: ToolCall; index: number }> {
  const latest = new Map<string, { call: ToolCall; index: number }>();
  const pairs = new Map<number, { call: ToolCall; index: number }>();
  history.forEach((message, index) => {
    for (const call of message.calls) latest.set(call.id, { call, index });
    const pair = message.role === "tool" ? latest.get(message.callId ?? "") : undefined;
    if (pair) pairs.set(index, pair);
  });
  return pairs;
}

/** The index at which each group starts. A history may be cut there and nowhere else. */
export function groupStarts(history: readonly Content[]): number[] {
  const pairs = pairResults(history);
  const starts: number[] = [];
  let earliestOpenCall = history.length;
  for (let index = history.length - 1; index > 0; index--) {
    earliestOpenCall = Math.min(earliestOpenCall, pairs.get(index)?.index ?? index);
    if (earliestOpenCall >= index && opensGroup(history[index], history[index - 1])) starts.push(index);
  }
  return [0, ...starts.reverse()];
}

/** A system note stays with what precedes it, since strict templates take none after the checkpoint. */
function opensGroup(message: Content | undefined, previous: Content | undefined): boolean {
  if (message?.role === "assistant") return !(message.fragment && previous?.fragment);
  return message?.role === "user";
}

/** The groups before the cut that must stay in the view. */
export function pinnedBefore(history: History, cut: number): Range[] {
  if (!history.some((message, index) => message.pin && index < cut)) return [];
  const starts = groupStarts(history).filter((start) => start < cut);
  const groups = starts.map((from, at) => ({ from, to: starts[at + 1] ?? cut }));
  return groups.filter(({ from, to }) => history.slice(from, to).some((message) => message.pin));
}

export function within<T>(history: readonly T[], ranges: readonly Range[]): T[] {
  return ranges.flatMap(({ from, to }) => history.slice(from, to));
}
