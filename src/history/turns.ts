// A turn runs from the person's request to the reply that ends the work on it.
import type { Content } from "./message.js";
import { has, isFromApp, isFromPerson, isResult, isUsedAs } from "./origins.js";
import { endsWork } from "./signs.js";

/** With more of the person's messages in it than this, a turn is a chat in which the model never stops calling tools. */
const MOST_ASKED = 3;

/** Words that break into a tool loop steer its turn, and start none. */
function startsTurn(history: readonly Content[], at: number): boolean {
  const message = history[at];
  if (message && isUsedAs(message, "break")) return true;
  if (!message || !isFromPerson(message)) return false;
  if (has(message, "tool")) return true;
  for (let index = at - 1; index >= 0; index--) {
    const before = history[index];
    if (!before || isFromApp(before) || (before.role === "user" && !isFromPerson(before))) continue;
    if (before.role !== "tool") return before.role === "assistant" && before.calls.every(({ name }) => endsWork(name));
  }
  return true;
}

/** Whether a new turn starts in the messages from `from` up to `to`. */
export function turnStartsIn(history: readonly Content[], from: number, to: number): boolean {
  for (let at = from; at < to; at++) if (startsTurn(history, at)) return true;
  return false;
}

/** The indexes of the person's messages in the turn that `cut` splits, oldest first. Empty where it splits none. */
export function requestAt(history: readonly Content[], cut: number): number[] {
  let next = cut;
  for (let message = history[next]; message && isFromApp(message); message = history[next]) next++;
  if (cut >= history.length || turnStartsIn(history, cut, next + 1)) return [];
  const asked: number[] = [];
  for (let at = cut - 1; at >= 0; at--) {
    const message = history[at];
    if (message && isFromPerson(message)) asked.push(at);
    if (asked.length > MOST_ASKED) return asked.slice(0, 1);
    if (startsTurn(history, at)) break;
  }
  return asked.reverse();
}

/** Whether most of these messages are calls and their results, as in an agent's work and not in a chat that has tools. */
export function isToolWork(messages: readonly Content[]): boolean {
  const steps = messages.filter((one) => one.calls.length > 0 || isResult(one));
  return steps.length * 2 > messages.length;
}
