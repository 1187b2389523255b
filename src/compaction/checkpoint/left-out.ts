// A frame that was only guessed to be the app's may be the person's. Where no view can carry it, a summary reads it.
import { guessesLeftOut } from "../../context/carried.js";
import { frameHash } from "../../history/core.js";
import { type CountedHistory, type CountedMessage, messageOf, type Span } from "../../history/message.js";
import { spansOf } from "../../history/origins.js";
import type { CompactionRequest } from "../request.js";

/** The span numbered `span` of the message at `at`. */
type Place = { at: number; span: number; hash: string };

/** The frames that this compaction leaves out of the view, and that are not `read` yet. */
export function newlyLeftOut({ history, cut, budget }: CompactionRequest, read: readonly string[]): Place[] {
  const [leftOut, known] = [guessesLeftOut(history, cut, budget.carry), new Set(read)];
  if (leftOut.size === 0) return [];
  return history.flatMap((message, at) =>
    (message.spans ?? []).flatMap((own, span) => {
      const hash = leftOut.has(own) && frameHash(message, own);
      return hash && !known.has(hash) ? [{ at, span, hash }] : [];
    }),
  );
}

/** The summariser reads from `from` on, so frames from before there are put in front of that message. */
export function broughtForward(history: CountedHistory, places: readonly Place[], from: number): CountedHistory {
  const texts = places.flatMap(({ at, span }) => {
    const own = at < from ? history[at]?.spans?.[span] : undefined;
    return own ? `${history[at]?.text.slice(own.from, own.to)}\n` : [];
  });
  const first = history[from];
  return first && texts.length > 0 ? history.with(from, prefixed(first, texts.join(""))) : history;
}

function prefixed(message: CountedMessage, text: string): CountedMessage {
  const { length } = text;
  const moved = spansOf(message).map((span) => ({ ...span, from: span.from + length, to: span.to + length }));
  const spans: Span[] = [{ origin: "scaffolding", from: 0, to: length }, ...moved];
  return messageOf(
    { ...message, text: text + message.text },
    message,
    message.tokens + Buffer.byteLength(text) / 3,
    spans,
  );
}
