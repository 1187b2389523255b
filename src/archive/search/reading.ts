// How much of the stored messages the index and its searches hold in memory at once.
import { storedContent } from "../../dialects/index.js";
import { MB, scaled } from "../../heap.js";
import type { TranscriptMessage } from "../../history/transcript.js";
import type { StoredMessage } from "../../store/transcripts.js";
import type { SizedEntry } from "../../store/words.js";
import { searchedText } from "./text.js";

/** Of a longer message, only the start is searched. */
const MOST_CHARS = 250_000;

/** Its JSON is parsed whole, with any images in it. */
export const isTooLarge = ({ bytes }: SizedEntry) => bytes > Math.max(2 * MB, scaled(16 * MB));

/** Runs of at most `most` entries and `bytes` bytes. A larger entry is a run of its own. */
export function* portions(entries: readonly SizedEntry[], most: number, bytes: number): Generator<SizedEntry[]> {
  let [portion, size] = [[] as SizedEntry[], 0];
  for (const entry of entries) {
    if (portion.length === most || (portion.length > 0 && size + entry.bytes > bytes)) {
      yield portion;
      [portion, size] = [[], 0];
    }
    portion.push(entry);
    size += entry.bytes;
  }
  if (portion.length > 0) yield portion;
}

/** The text that is searched, and a way to the whole message, which few of those that are read need. */
export function opened(stored: StoredMessage): { text: string; message: () => TranscriptMessage } | undefined {
  const { dialect, body, hash, parent, position, createdAt } = stored;
  const content = storedContent(stored);
  if (!content || dialect === null || body === null) return undefined;
  const message = () => ({ ...content, dialect, body, hash, parent, position, createdAt });
  return { text: searchedText({ body, ...content }, MOST_CHARS), message };
}
