// The core of a history is what was said and done in it, without what an app may change or move on the next turn.
import type { Checkpoint } from "./checkpoint.js";
import { opensGroup } from "./groups.js";
import { hasPrefix, shortHash } from "./identity.js";
import { type Content, type CountedHistory, countedText, mediaTokens, messageOf, type Span } from "./message.js";
import { examplesEnd, isFromApp, isResult, type Origin, withSpans } from "./origins.js";
import { endsInCall, nudgeOf, shareFrame } from "./signs.js";

type Chained = readonly (Content & { hash: string; core: string })[];

/** What a message or a checkpoint is looked up by: its hash, and its core where that is another. */
export const hashesOf = ({ hash, core }: { hash: string; core?: string | undefined }) =>
  core && core !== hash ? [hash, core] : [hash];

/** Whether the history opens with the messages that have this core. */
export const reaches = (history: readonly { core: string }[], core: string | undefined) =>
  Boolean(core) && history.some((message) => message.core === core);

/** The checkpoint as it applies to this history, whose scaffolding may differ from the one it was made for. */
export function fittedTo(history: Chained, checkpoint: Checkpoint): Checkpoint | undefined {
  if (hasPrefix(history, checkpoint.cut, checkpoint.hash)) return checkpoint;
  const cut = endOf(history, checkpoint.core ?? checkpoint.hash);
  if (cut === 0 || !presents(history, checkpoint.framesRead)) return undefined;
  const summarised = checkpoint.summarised >= checkpoint.cut ? cut : endOf(history, checkpoint.summarisedCore);
  const historyLength = checkpoint.historyLength + cut - checkpoint.cut;
  const storedHash = cut === checkpoint.cut ? (checkpoint.storedHash ?? checkpoint.hash) : undefined;
  return { ...checkpoint, cut, hash: history[cut - 1]?.hash ?? "", storedHash, summarised, historyLength };
}

/** How many messages have this core or lead to it, or 0. Scaffolding after them counts where no tail can open with it. */
function endOf(history: Chained, core: string | undefined): number {
  let end = core ? history.findIndex((message) => message.core === core) + 1 : 0;
  while (end > 0 && history[end]?.core === core && !opensGroup(history[end], history[end - 1])) end++;
  return end;
}

/** Names a frame by its text, wherever it stands. */
export const frameHash = ({ text }: Content, { from, to }: Span) => shortHash(text.slice(from, to).trim());

function presents(history: readonly Content[], frames: readonly string[] = []): boolean {
  if (frames.length === 0) return true;
  const missing = new Set(frames);
  for (const message of history)
    for (const span of message.spans ?? []) if (span.doubt && span.apart) missing.delete(frameHash(message, span));
  return missing.size === 0;
}

/**
 * The history with only the text that a checkpoint at `cut` may be made from: the core, and the `frames` that it names.
 * Every message keeps its place, and every span.
 */
export function coreText(history: CountedHistory, cut: number, frames: readonly string[]): CountedHistory {
  const [examples, named] = [examplesEnd(history), new Set(frames)];
  const byApp = history.slice(0, cut).filter((message) => message.role === "user" && isFromApp(message));
  const nudges = new Set(byApp.flatMap(({ text }) => nudgeOf(text) ?? []));

  /** The first of a run of nudges, or of results in one frame, passed for the person's when it came. */
  const inHindsight = (message: Content, at: number): Origin | undefined => {
    const [before, again] = [history[at - 1], at + 2 < cut ? history[at + 2] : undefined];
    if (!before || message.role !== "user" || message.spans?.length || message.media.length > 0) return undefined;
    if (isResult(before) && nudges.has(nudgeOf(message.text) ?? "")) return "scaffolding";
    const repeats = again?.role === "user" && isResult(again) && shareFrame(message.text, again.text);
    return repeats && endsInCall(before) ? "tool" : undefined;
  };

  return history.map((message, at) => {
    if (at < examples) return messageOf({ ...message, text: "", calls: [], media: [] }, message, 0, [BLANK]);
    const origin = inHindsight(message, at);
    if (origin) return messageOf(message, message, message.tokens, [{ origin, from: 0, to: message.text.length }]);
    const counts = (span: Span) => !span.apart || (span.doubt !== undefined && named.has(frameHash(message, span)));
    if (message.spans?.every(counts) ?? true) return message;
    const kept = withSpans(message, (text, span) => (counts(span) ? text : ""));
    const share = countedText(kept).length / Math.max(1, countedText(message).length);
    const media = mediaTokens(message);
    return messageOf(kept, message, Math.ceil((message.tokens - media) * share) + media);
  });
}

const BLANK: Span = { origin: "scaffolding", from: 0, to: 0, apart: true };
