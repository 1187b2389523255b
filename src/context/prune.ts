import type { PruningSettings } from "../config/settings.js";
import type { Pruning } from "../history/conversation.js";
import { pairResults } from "../history/groups.js";
import { type History, type Message, messageOf, tokensBetween } from "../history/message.js";
import { sliceText } from "../history/text.js";

const NOTE_TOKENS = 30;

function matcher(globs: readonly string[]): (name: string) => boolean {
  const patterns = globs.map(
    (glob) =>
      new RegExp(
        `^${glob
          .split("*")
          .map((part) => part.replace(/\W/g, "\\$&"))
          .join(".*")}$`,
        "i",
      ),
  );
  return (name) => patterns.some((pattern) => pattern.test(name));
}

/** The tool results that the settings allow to be pruned, by index. */
function prunable(history: History, { tools }: PruningSettings): number[] {
  const [allowed, denied] = [matcher(tools.allow), matcher(tools.deny)];
  const firstUser = history.findIndex(({ role }) => role === "user");
  return [...pairResults(history)]
    .filter(
      ([index, { call }]) =>
        index > firstUser &&
        !history[index]?.opaque &&
        !denied(call.name) &&
        (tools.allow.length === 0 || allowed(call.name)),
    )
    .map(([index]) => index);
}

function replaced(message: Message, text: string, keptChars: number): Message {
  const textTokens = message.tokens - message.media.reduce((sum, media) => sum + media.tokens, 0);
  const tokens =
    Math.ceil((textTokens * keptChars) / Math.max(1, message.text.length)) +
    Math.min(NOTE_TOKENS, 4 + (text.length - keptChars) / 3);
  return messageOf({ ...message, text, media: [] }, { ...message, tokens: Math.ceil(tokens), edited: true });
}

function trim(message: Message, { softTrim: { maxChars, headChars, tailChars } }: PruningSettings): Message {
  const { text, media } = message;
  const gone = media.map(({ kind }) => `\n[${kind} removed]`).join("");
  if (text.length <= Math.max(maxChars, headChars + tailChars))
    return gone ? replaced(message, text + gone, text.length) : message;
  const note = `[Tool result trimmed to its first ${headChars} and last ${tailChars} of ${text.length} characters.]`;
  const kept = `${sliceText(text, 0, headChars)}\n...\n${sliceText(text, text.length - tailChars)}\n\n${note}${gone}`;
  return replaced(message, kept, headChars + tailChars);
}

function clear(message: Message, { hardClear: { placeholder } }: PruningSettings): Message {
  return message.text.length > placeholder.length || message.media.length > 0
    ? replaced(message, placeholder, 0)
    : message;
}

/** The history as the view shows it. Hashes stay those of the originals. */
export function prune(history: History, { trimmed, cleared }: Pruning, settings: PruningSettings): History {
  const limit = protectedFrom(history, settings);
  if (Math.min(trimmed, limit) <= 0) return history;
  const pruned = [...history];
  for (const index of prunable(history, settings)) {
    const message = history[index];
    if (!message || index >= Math.min(trimmed, limit)) continue;
    pruned[index] = index < cleared ? clear(message, settings) : trim(message, settings);
  }
  return pruned;
}

function protectedFrom(history: History, { keepLastAssistants }: PruningSettings): number {
  let left = keepLastAssistants;
  if (left === 0) return history.findLastIndex(({ role }) => role === "assistant");
  return history.findLastIndex(
    ({ role, fragment }, index) => role === "assistant" && !(fragment && history[index - 1]?.fragment) && --left === 0,
  );
}

/** The next step for a view that is `rest` tokens plus the history from `from`, in a window of `window`. */
export function pruneStep(
  history: History,
  from: number,
  rest: number,
  window: number,
  now: Pruning,
  settings: PruningSettings,
): Pruning {
  const fill = (pruning: Pruning) => (rest + tokensBetween(prune(history, pruning, settings), from)) / window;
  if (fill(now) < settings.softTrimRatio) return now;
  const next = { ...now, trimmed: Math.max(now.trimmed, protectedFrom(history, settings)) };
  const trimmed = prune(history, next, settings);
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
