// The sentences that the person wrote in a message, each with what it cannot be read without.
import type { Content } from "../../history/message.js";
import { splitByOrigin } from "../../history/origins.js";
import { headAndEnd, sentencesOf } from "../../history/text.js";
import { isForOnce, leansOnNeighbour, opensRules } from "./cues.js";

/** The line that opens a list, such as "Never do these:". It is judged once, however many items follow. */
interface LeadIn {
  text: string;
  forOnce: boolean;
  ofRules: boolean;
}

export interface Sentence {
  text: string;
  /** The same, with blanks for what stands between quotation marks. */
  unquoted: string;
  /** Of the list in which it is an item. */
  leadIn: LeadIn | undefined;
}

const LONGEST = 1000;
/** A line this long that stops in mid-sentence was wrapped. */
const WRAPPED = /.{60}(?<=[\p{L},])\r?\n(?=\p{Ll})/gu;
const IN_QUOTES = /"""[\s\S]{1,4000}?"""|(?<![^\s(:])"(?=\S)[^"]{1,2000}(?<=\S)"|[“„«「][^“„«「”»」]{1,2000}[”“»」]/g;
const APP_COMMAND = /^\/[a-z][a-z-]*(?: |$)/;
const LIST_ITEM = /^(?:[-*•]|\d{1,2}[.)、])/;

const leadInOf = (text: string): LeadIn => ({ text, forOnce: isForOnce(text), ofRules: opensRules(text) });

/** Past `most` characters, only the head and the end are read. */
export function ownSentences(message: Content, most: number): Sentence[] {
  const typed = splitByOrigin(message).reduce((sum, { origin, text }) => sum + (origin === "person" ? text : "\n"), "");
  const own = headAndEnd(typed, most).replace(WRAPPED, (line) => `${line.trimEnd()} `);
  const blanked = own.replace(IN_QUOTES, (quoted) => " ".repeat(quoted.length));
  const sentences: Sentence[] = [];
  let [from, to, leadIn, opens]: [number, number, LeadIn | undefined, boolean] = [0, 0, undefined, false];
  for (const piece of sentencesOf(own)) {
    const at = own.indexOf(piece, to);
    const [last, leans] = [sentences.at(-1), leansOnNeighbour(piece)];
    const sameLine = last !== undefined && !own.slice(to, at).includes("\n");
    if (sameLine && (leans || opens)) sentences.pop();
    else from = at;
    if (!sameLine && last && /[:：]$/.test(last.text)) leadIn = leadInOf(last.text);
    else if (!sameLine && !LIST_ITEM.test(piece)) leadIn = undefined;
    [to, opens] = [at + piece.length, leans && !sameLine];
    sentences.push({ text: own.slice(from, to), unquoted: blanked.slice(from, to), leadIn });
  }
  return sentences.filter(({ text }) => text.length >= 4 && text.length <= LONGEST && !APP_COMMAND.test(text));
}
