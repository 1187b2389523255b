import {
  type Content,
  type CountedHistory,
  type History,
  lastUserIndex,
  mediaTokens,
  messageOf,
} from "../history/message.js";
import { type Clip, clipped } from "./clip.js";

/** What the note in place of a message's attachments takes. */
const NOTE_TOKENS = 16;

export const imagesIn = (messages: readonly Content[]) =>
  messages.reduce((sum, { media }) => sum + media.filter(({ kind }) => kind === "image").length, 0);

/** The images of the live request, which are never left out. */
export function liveImages(history: History): number {
  const live = history[lastUserIndex(history)];
  return live ? imagesIn([live]) : 0;
}

/**
 * Takes the attachments off the oldest messages from `from` on, until at most `most` images are left. Each such step
 * breaks the provider's prompt cache, so it frees half of the limit at once.
 */
export function dropImages(history: CountedHistory, from: number, most: number) {
  const excess = imagesIn(history.slice(from)) - most;
  if (excess <= 0) return { shown: history, edits: [] };
  const step = Math.max(1, Math.floor(most / 2));
  const live = lastUserIndex(history);
  const liveRunStart = history.findLastIndex(({ role }, at) => at < live && role !== "user") + 1;
  const newest = history.findLastIndex((message) => imagesIn([message]) > 0);

  const [shown, edits] = [[...history], [] as Clip[]];
  let dropped = 0;
  for (const [at, message] of history.entries()) {
    const images = at < from || at === live || message.opaque ? 0 : imagesIn([message]);
    // The newest, and those sent together with the live request, go only where nothing else will do.
    const recent = at === newest || (liveRunStart <= at && at < live);
    if (images === 0 || dropped >= (recent ? excess : Math.ceil(excess / step) * step)) continue;
    const edit: Clip = { kind: "clipped", at, keep: Number.MAX_SAFE_INTEGER, keepsMedia: false };
    const bare = clipped(message, edit);
    shown[at] = messageOf(bare, bare, message.tokens - mediaTokens(message) + NOTE_TOKENS);
    edits.push(edit);
    dropped += images;
  }
  return { shown, edits };
}
