// The core of a history is what was said and done in it, without what an app may change or move on the next turn.
import type { Checkpoint } from "./checkpoint.js";
import { opensGroup } from "./groups.js";
import { hasPrefix } from "./identity.js";
import { type Content, type CountedHistory, countedText, mediaTokens, messageOf, type Span } from "./message.js";
import { examplesEnd, isFromApp, isResult, withSpans } from "./origins.js";
import { endsInCall, nudgeOf, shareFrame } from "./signs.js";

type Chained = readonly (Content & { hash: string; core: string })[];

/** Whether the history opens with the messages that have this core. */
export const reaches = (history: readonly { core: string }[], core: string | undefined) =>
  Boolean(core) && history.some((message) => message.core === core);

/** The checkpoint as it applies to this history, whose scaffolding may differ from the one it was made for. */
export function fittedTo(history: Chained, checkpoint: Checkpoint): Checkpoint | undefined {
  if (hasPrefix(history, checkpoint.cut, checkpoint.hash)) return checkpoint;
  const cut = endOf(history, checkpoint.core ?? checkpoint.hash);
  if (cut === 0) return undefined;
  const summarised = checkpoint.summarised >= checkpoint.cut ? cut : endOf(history, checkpoint.summarisedCore);
  const historyLength = checkpoint.historyLength + cut - checkpoint.cut;
  return { ...checkpoint, cut, hash: history[cut - 1]?.hash ?? "", summarised, historyLength };
}

/** How many messages have this core or lead to it, or 0. Scaffolding after them counts where no tail can open with it. */
function endOf(history: Chained, core: string | undefined): number {
  let end = core ? history.findIndex((message) => message.core === core) + 1 : 0;
  while (end > 0 && history[end]?.core === core && !opensGroup(history[end], history[end - 1])) end++;
  return end;
}

/** The doubts that the messages before `cut` have settled, so that all their spans count. */
export function settledBefore(history: readonly Content[], cut: number): Set<string> {
  const settled = new Set<string>();
  for (let at = 0; at < cut; at++)
    for (const { doubt, apart } of history[at]?.spans ?? []) if (doubt && !apart) settled.add(doubt);
  return settled;
}

/** The history with only the text that a checkpoint at `cut` may be made from. Every message keeps its place. */
export function coreText(history: CountedHistory, cut: number): CountedHistory {
  const [settled, examples] = [settledBefore(history, cut), examplesEnd(history)];
  const counts = ({ apart, doubt }: Span) => !apart || settled.has(doubt ?? "");
  const byApp = history.slice(0, cut).filter((message) => message.role === "user" && isFromApp(message));
  const nudges = new Set(byApp.flatMap(({ text }) => nudgeOf(text) ?? []));
  return history.map((message, at) => {
    const before = history[at - 1];
    // The first of a run of nudges passed for the person's when it came.
    const isNudge = message.role === "user" && before && isResult(before) && nudges.has(nudgeOf(message.text) ?? "");
    if (at < examples || (isNudge && message.media.length === 0))
      return messageOf({ ...message, text: "", calls: [], media: [], spans: [BLANK] }, message, 0);
    // So did the first of a run of results in one frame.
    const again = at + 2 < cut ? history[at + 2] : undefined;
    if (
      before &&
      again?.role === "user" &&
      isResult(again) &&
      !message.spans?.length &&
      endsInCall(before) &&
      shareFrame(message.text, again.text)
    )
      return messageOf(message, message, message.tokens, [{ origin: "tool", from: 0, to: message.text.length }]);
    if (message.spans?.every(counts) ?? true) return message;
    const kept = withSpans(message, (text, span) => (counts(span) ? text : ""));
    const share = countedText(kept).length / Math.max(1, countedText(message).length);
    const media = mediaTokens(message);
    return messageOf(kept, message, Math.ceil((message.tokens - media) * share) + media);
  });
}

const BLANK: Span = { origin: "scaffolding", from: 0, to: 0, apart: true };
