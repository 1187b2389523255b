// Claude takes a signed thinking block back only after the very prompt that it was made for. So blocks stay for as
// long as the view only grows. Once anything before one has changed, all go: a gap or a block put back is refused too.
import { createHash } from "node:crypto";
import type { View } from "../context/view.js";
import { UNCHANGED, type ViewMark } from "../history/conversation.js";
import { hasPrefix } from "../history/identity.js";
import type { ParsedRequest } from "../request/request.js";
import type { Turn } from "../request/turn.js";
import type { TurnState } from "./engine.js";

/** The view without the thinking that it has made invalid. */
export function withValidThinking({ request, conversation }: Turn, view: View, state: TurnState): View {
  const { history } = request;
  const end = history.findLastIndex(({ bound }) => bound) + 1;
  if (end === 0) return view;
  const { length, hash } = conversation.lastRequest;
  // Of any later reply than the one to that request, Pleat does not know the prompt.
  const follows =
    hasPrefix(history, length, hash) && history.slice(length, end).every(({ role }) => role === "assistant");
  const made = follows ? conversation.lastView : UNCHANGED;
  const valid =
    !state.thinkingRefused && made.changes === changesBefore(request, view, Math.max(end, follows ? length : 0));
  return { ...view, thinkingFrom: valid ? made.thinkingFrom : end };
}

export function markOf(request: ParsedRequest, view: View): ViewMark {
  return { changes: changesBefore(request, view, request.history.length), thinkingFrom: view.thinkingFrom };
}

/** A hash of what the view changes up to the message at `end`, and of the system text and tools that it came after. */
function changesBefore({ history, systemMessages, fields }: ParsedRequest, view: View, end: number): string {
  const { systemAddition, checkpoint, summary, pinned, quotes, carried } = view;
  // Where the tail ends is growth, and no change.
  const tail = view.tail.map((part) => (part.kind === "kept" && part.to === history.length ? part.from : part));
  const edits = view.edits.filter(({ at }) => at < end);
  const quoted = quotes && quotes.before < end && quotes;
  const changes = [systemAddition, checkpoint, summary, ...pinned, ...tail, ...edits, quoted, carried].filter(Boolean);
  if (changes.length === 0) return "";
  const sum = createHash("sha256").update(JSON.stringify(changes)).update(fields.instructions).update(fields.tools);
  for (const message of systemMessages) sum.update(message);
  return sum.digest("base64url").slice(0, 22);
}
