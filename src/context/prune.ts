import type { PruningSettings } from "../config/settings.js";
import { type Conversation, type Pruning, UNPRUNED } from "../history/conversation.js";
import { hasPrefix } from "../history/identity.js";
import {
  type CountedHistory,
  type CountedMessage,
  type Message,
  mediaTokens,
  messageOf,
  tokensBetween,
} from "../history/message.js";
import { pairResults } from "../history/pairs.js";
import { sliceText } from "../history/text.js";
import { toEstimated } from "../history/tokens.js";
import { type Findable, POINTER_TOKENS, pointerTo } from "./lookup.js";
import { type PlanInput, plan } from "./plan.js";

/** An old tool result keeps only its head and end, or gives way to a placeholder. */
export type Prune = Findable &
  (
    | ({ kind: "trimmed"; at: number } & PruningSettings["softTrim"])
    | { kind: "cleared"; at: number; placeholder: string }
  );

type Rules = PruningSettings & Findable;

const NOTE_TOKENS = 30;

function matcher(globs: readonly string[]): (name: string) => boolean {
  const literal = (part: string) => part.replace(/\W/g, "\\$&");
  const patterns = globs.map((glob) => new RegExp(`^${glob.split("*").map(literal).join(".*")}$`, "i"));
  return (name) => patterns.some((pattern) => pattern.test(name));
}

/** The tool results that the settings allow to be pruned, by index. */
function prunable(history: CountedHistory, { tools }: PruningSettings): number[] {
  const [allowed, denied] = [matcher(tools.allow), matcher(tools.deny)];
  const firstUser = history.findIndex(({ role }) => role === "user");
  const permits = (name: string) => !denied(name) && (tools.allow.length === 0 || allowed(name));
  return [...pairResults(history)].flatMap(([index, { call }]) =>
    index > firstUser && !history[index]?.opaque && !history[index]?.spans?.length && permits(call.name) ? [index] : [],
  );
}

/** The same message where the edit would gain nothing. Its hash stays that of the original. */
export function pruned<T extends Message>(message: T, edit: Prune, tokens = 0): T | CountedMessage {
  const { text, media } = message;
  const pointer = edit.findable ? `\n[${pointerTo(message, edit.at)}]` : "";
  const replaced = (own: string, keptChars: number, more = "") => {
    const kept = Math.ceil(((tokens - mediaTokens(message)) * keptChars) / Math.max(1, text.length));
    const size =
      Math.ceil(kept + Math.min(NOTE_TOKENS, 4 + (own.length - keptChars) / 3)) + (more ? POINTER_TOKENS : 0);
    return messageOf({ ...message, text: own + more, media: [] }, { ...message, edited: true }, size);
  };
  if (edit.kind === "cleared")
    return text.length > edit.placeholder.length + pointer.length || media.length > 0
      ? replaced(edit.placeholder, 0, pointer)
      : message;
  const { maxChars, headChars, tailChars } = edit;
  const gone = media.map(({ kind }) => `\n[${kind} removed]`).join("");
  if (text.length <= Math.max(maxChars, headChars + tailChars))
    return gone ? replaced(text + gone, text.length) : message;
  const note = `[Tool result trimmed to its first ${headChars} and last ${tailChars} of ${text.length} characters.]`;
  const ends = `${sliceText(text, 0, headChars)}\n...\n${sliceText(text, text.length - tailChars)}`;
  return replaced(`${ends}\n\n${note}${gone}`, headChars + tailChars, pointer);
}

/** The edits that a state of pruning stands for, and the history with them made. */
function prune(history: CountedHistory, { trimmed, cleared }: Pruning, settings: Rules) {
  const end = Math.min(trimmed, protectedFrom(history, settings));
  const [shown, edits] = [[...history], [] as Prune[]];
  for (const at of end > 0 ? prunable(history, settings) : []) {
    const message = history[at];
    if (!message || at >= end) continue;
    const { placeholder } = settings.hardClear;
    const place = { at, ...(settings.findable && { findable: settings.findable }) };
    const edit: Prune =
      at < cleared ? { kind: "cleared", ...place, placeholder } : { kind: "trimmed", ...place, ...settings.softTrim };
    shown[at] = pruned(message, edit, message.tokens);
    if (shown[at] !== message) edits.push(edit);
  }
  return { shown, edits };
}

/** How far this history has been pruned. What was done to another branch says nothing about it. */
export function pruningOf(history: CountedHistory, { pruning, lastRequest }: Conversation): Pruning {
  // Format 1 kept no hash.
  const { length, hash } = pruning.hash ? { length: pruning.trimmed, hash: pruning.hash } : lastRequest;
  return hasPrefix(history, length, hash) ? pruning : UNPRUNED;
}

/**
 * Plans with old tool results pruned. A further step breaks the prompt cache, so it is taken only when that is
 * `cold` anyway, or where it puts off a compaction.
 */
export function planPruned(input: PlanInput, now: Pruning, settings: Rules | undefined, cold: boolean) {
  const { history, budget } = input;
  const planWith = (pruning: Pruning, mode = input.mode) => {
    const { shown, edits } = settings ? prune(history, pruning, settings) : { shown: history, edits: [] };
    return { shown, edits, pruning, ...plan({ ...input, history: shown, mode }) };
  };
  const planned = planWith(now);
  // A server that truncates never refuses, so not fitting is its refusal.
  if (input.mode === "idle" && budget.silent && planned.size > budget.limit) return planWith(now, "refused");
  if (!settings || !(cold || planned.size > budget.ahead)) return planned;
  const cut = planned.checkpoint?.cut ?? 0;
  const rest = planned.size - tokensBetween(planned.shown, cut);
  const stepped = planWith(
    pruneStep(history, cut, rest, toEstimated(budget.workingWindow, budget.ratio), now, settings),
  );
  return cold || stepped.size <= budget.ahead - budget.room * 0.15 ? stepped : planned;
}

function protectedFrom(history: CountedHistory, { keepLastAssistants }: PruningSettings): number {
  let left = keepLastAssistants;
  if (left === 0) return history.findLastIndex(({ role }) => role === "assistant");
  return history.findLastIndex(
    ({ role, fragment }, index) => role === "assistant" && !(fragment && history[index - 1]?.fragment) && --left === 0,
  );
}

/** The next step for a view that is `rest` tokens plus the history from `from`, in a window of `window`. */
function pruneStep(
  history: CountedHistory,
  from: number,
  rest: number,
  window: number,
  now: Pruning,
  settings: Rules,
): Pruning {
  const fill = (pruning: Pruning) => (rest + tokensBetween(prune(history, pruning, settings).shown, from)) / window;
  if (fill(now) < settings.softTrimRatio) return now;
  const end = Math.max(now.trimmed, protectedFrom(history, settings));
  const next = { ...now, trimmed: end, hash: history[end - 1]?.hash ?? "" };
  const trimmed = prune(history, next, settings).shown;
  const candidates = prunable(history, settings).filter(
    (index) => index >= Math.max(from, now.cleared) && index < next.trimmed,
  );
  const chars = candidates.reduce((sum, index) => sum + (trimmed[index]?.text.length ?? 0), 0);
  if (!settings.hardClear.enabled || chars < settings.minPrunableToolChars) return next;
  let excess = (fill(next) - settings.hardClearRatio) * window;
  for (const index of candidates) {
    if (excess < 0) break;
    excess -= trimmed[index]?.tokens ?? 0;
    next.cleared = index + 1;
  }
  return next;
}
