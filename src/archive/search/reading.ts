// How much of the stored messages the index and its searches hold in memory at once.
import { transcriptMessage } from "../../dialects/index.js";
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

/** A message, and the text of it that is searched. */
export function opened(stored: StoredMessage): { message: TranscriptMessage; text: string } | undefined {
  const message = transcriptMessage(stored);
  return message && { message, text: searchedText(message, MOST_CHARS) };
}
