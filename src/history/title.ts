import { Credentials } from "./credentials.js";
import type { Content } from "./message.js";
import { examplesEnd, MOST_EXAMPLES, wordsOf } from "./origins.js";
import { oneLine, sliceText } from "./text.js";

const LONGEST_TITLE = 80;
/** Enough to see all of a credential that starts within the title. */
const MASKED_CHARS = 2000;
/** An app's block in front of the words, where Pleat does not know it for a frame. */
const TAGGED_LINES = /^<([\w-]+)>\r?\n.*?<\/\1>\s*\n(?=\S)/s;
/** The person's first words are looked for in this many messages. */
export const TITLE_REACH = MOST_EXAMPLES + 8;

/** The person's first words, without credentials. Empty where there are none. */
export function titleOf(history: readonly Content[]): string {
  const first = history.slice(examplesEnd(history), TITLE_REACH).find((message) => /\S/.test(wordsOf(message)));
  const opening = sliceText(first ? wordsOf(first).trimStart() : "", 0, MASKED_CHARS);
  const words = new Credentials().mask(opening.replace(TAGGED_LINES, ""));
  // A title goes to terminals too.
  const line = oneLine(words.replace(/\p{Cc}/gu, " ").toWellFormed(), LONGEST_TITLE + 1);
  return line.length > LONGEST_TITLE ? `${sliceText(line, 0, LONGEST_TITLE).replace(/ \S{0,20}$/, "")}…` : line;
}
