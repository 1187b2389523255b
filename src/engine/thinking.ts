// Claude takes a signed thinking block back only after the very prompt that it was made for. So blocks stay for as
// long as the view only grows. Once anything before one has changed, all go: a gap or a block put back is refused too.
import { createHash } from "node:crypto";
import type { View } from "../context/view.js";
import type { Conversation, ViewMark } from "../history/conversation.js";
import { hasPrefix, shortHash } from "../history/identity.js";
import type { History } from "../history/message.js";
import { mayHold } from "../history/tally.js";
import type { ParsedRequest } from "../request/request.js";
import type { Turn } from "../request/turn.js";
import type { TurnState } from "./engine.js";

/** Just past the newest message with a signed block, or 0. */
const endOfBound = (history: History) =>
  mayHold(history, "bound") ? history.findLastIndex(({ bound }) => bound) + 1 : 0;

/** The view without the thinking that it has made invalid. */
export function withValidThinking({ request, conversation }: Turn, view: View, state: TurnState): View {
  const { history } = request;
  const end = endOfBound(history);
  if (end === 0) return view;
  const from = state.thinkingRefused ? undefined : validFrom(request, conversation, view, end);
  return { ...view, thinkingFrom: from ?? end };
}

/** From which message on the blocks before `end` were made for this very view. `undefined` where none was. */
function validFrom(request: ParsedRequest, { lastRequest, lastView }: Conversation, view: View, end: number) {
  const { history } = request;
  const [lastChanges, lastUpToThinking] = lastView.changes.split(" ");
  const { length, hash } = lastRequest;
  const onlyItsReply = history.slice(length, end).every(({ role }) => role === "assistant");
  if (hasPrefix(history, length, hash) && onlyItsReply)
    return lastChanges === changesBefore(request, view, Math.max(end, length)) ? lastView.thinkingFrom : undefined;
  // The last request branched off after the newest block, as an agent's side question does.
  if (lastUpToThinking === upToThinking(request, view)) return lastView.thinkingFrom;
  // Of any other reply Pleat does not know the prompt, and can only take it for the client's own.
  return changesBefore(request, view, end) === "" ? 0 : undefined;
}

export function markOf(request: ParsedRequest, view: View): ViewMark {
  const all = changesBefore(request, view, request.history.length);
  return { changes: all && `${all} ${upToThinking(request, view)}`.trim(), thinkingFrom: view.thinkingFrom };
}

/** Names the prompt up to the newest signed block. */
function upToThinking(request: ParsedRequest, view: View): string {
  const end = endOfBound(request.history);
  return end === 0 ? "" : shortHash(`${request.history[end - 1]?.hash}${changesBefore(request, view, end)}`);
}

/** A hash of what the view changes up to the message at `end`, and of the system text and tools that it came after. */
function changesBefore({ history, systemMessages, fields }: ParsedRequest, view: View, end: number): string {
  const { systemAddition, checkpoint, summary, pinned, quotes, carried, lookup } = view;
  // Where the tail ends is growth, and no change.
  const tail = view.tail.map((part) => (part.kind === "kept" && part.to === history.length ? part.from : part));
  const edits = view.edits.filter(({ at }) => at < end);
  const quoted = quotes?.filter(({ before }) => before < end) ?? [];
  const changes = [
    systemAddition,
    checkpoint,
    summary,
    ...pinned,
    ...tail,
    ...edits,
    ...quoted,
    carried,
    lookup,
  ].filter(Boolean);
  if (changes.length === 0) return "";
  const sum = createHash("sha256").update(JSON.stringify(changes)).update(fields.instructions).update(fields.tools);
  for (const message of systemMessages) sum.update(message);
  return sum.digest("base64url").slice(0, 22);
}
