import { countedText } from "../history/message.js";
import { sliceText } from "../history/text.js";
import type { TranscriptMessage } from "../history/transcript.js";

const CONTEXT_CHARS = 80;

export interface Match {
  message: TranscriptMessage;
  /** The words around the first hit. */
  before: string;
  hit: string;
  after: string;
}

/** The messages that hold every word of the query, in any case. */
export function searchMessages(messages: readonly TranscriptMessage[], query: string): Match[] {
  const words = query.normalize().split(/\s+/).filter(Boolean);
  const patterns = words.map((word) => new RegExp(word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"), "iu"));
  return messages.flatMap((message) => {
    const text = countedText(message).normalize();
    const first = patterns.every((pattern) => pattern.test(text)) ? patterns[0]?.exec(text) : undefined;
    if (!first) return [];
    const [from, to] = [first.index, first.index + first[0].length];
    const around = (start: number, end: number) => sliceText(text, start, end).replace(/\s+/g, " ");
    const before = (from > CONTEXT_CHARS ? "…" : "") + around(from - CONTEXT_CHARS, from);
    const after = around(to, to + CONTEXT_CHARS) + (to + CONTEXT_CHARS < text.length ? "…" : "");
    return [{ message, before, hit: first[0], after }];
  });
}
