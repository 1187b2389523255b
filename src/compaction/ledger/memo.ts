import { MB, scaled } from "../../heap.js";
import type { Message } from "../../history/message.js";

const MEMO_BYTES = scaled(32 * MB);

/**
 * Remembers what `read` finds in a message, for the next fold of the same history. That can be many times the
 * message's own size, so the memo starts afresh whenever it has taken in its share of the heap.
 */
export function memoised<T>(read: (message: Message) => T[], bytesOf: (found: T) => number) {
  let [memo, bytes] = [new WeakMap<Message, T[]>(), 0];
  return (message: Message): readonly T[] => {
    const known = memo.get(message);
    if (known) return known;
    const found = read(message);
    bytes += found.reduce((sum, one) => sum + bytesOf(one), 100);
    if (bytes > MEMO_BYTES) [memo, bytes] = [new WeakMap(), 0];
    else memo.set(message, found);
    return found;
  };
}
