import type { History, Message } from "../../history/message.js";
import { detached, headAndEnd, sliceText } from "../../history/text.js";
import { paced } from "../../pace.js";
import { memoised } from "./memo.js";
import { Shortlist } from "./shortlist.js";

export interface Identifier {
  value: string;
  /** A few words on what it is. */
  note: string;
}

interface Mention extends Identifier {
  weight: number;
}

/** Past this, only the head and end of a text are read. */
const READ_CHARS = 60_000;
const MOST_PER_MESSAGE = 200;
const MOST = 500;

const RUNS =
  /https?:\/\/[^\s"'`<>\\|^{}，。；）]{3,300}|[A-Z]:\\{1,2}[\w.\\-]{3,200}|[\w@~./-]{4,}(?::\d{2,5}\b(?![:.]\d))?/g;
const EXTENSIONS =
  /\.(?:[cm]?[jt]sx?|json[5l]?|py|rs|go|java|kt|rb|php|cs|[ch](?:pp)?|sh|sql|md|txt|csv|tsv|ya?ml|toml|ini|cfg|conf|env|lock|xml|html?|s?css|vue|pdf|docx?|xlsx?|pptx?|png|jpe?g|svg|zip|gz|tf|proto|swift|ipynb)$/i;
const HOST =
  /^[\w.@-]+\.(?:com|org|net|io|dev|ai|app|co|de|cn|uk|eu|edu|gov|internal|local|lan|example|test)(?:[:/]|$)|^localhost:/i;
/** Dates, times, measures and ordinals mix letters and digits too. */
const QUANTITY = /^(?:\d{4}-\d\d-\d\d(?:T.*)?|[\d.]+-?(?:[a-z]{1,2}|[kmgt]i?b|days?|years?|hours?|bit|min)|\d+\.\d+)$/i;
const NAMING =
  /(?:id|ids|code|key|ref|reference|number|token|ticket|order|booking|reservation|confirmation|nummer|号)(?: is| ist|是)?$/i;

const isPath = (value: string) =>
  EXTENSIONS.test(value) || /^(?:~|\.{1,2})?\/[\w.@-]+\/[\w.@-]|^[A-Z]:\\|\/[\w-]+\.[a-z]\w{0,4}$/.test(value);

/** How surely a run is an identifier: 0 for an ordinary word. */
function certainty(value: string, note: () => string): number {
  if (value.length < 4 || value.length > 300) return 0;
  if (/^[a-z]+$|^[A-Z][a-z]+$/.test(value)) return 0;
  // A bare extension is seldom a file.
  if (/^\.\w+$/.test(value)) return value === ".env" ? 1 : 0;
  if (value.startsWith("http") && value.includes("://")) return 1;
  if (isPath(value) || HOST.test(value)) return 1;
  if (!/\d/.test(value))
    return /^[A-Z]{5,8}$/.test(value) && NAMING.test(note()) ? 1 : /^[\w.]+\.[a-z]\w{0,4}$/.test(value) ? 0.2 : 0;
  if (QUANTITY.test(value)) return 0;
  if (/[a-z]/i.test(value)) return value.length >= 5 || /^[A-Z]/.test(value) ? 1 : 0;
  return /^\d+(?:\.\d+){2,}|^\d{6,}$|^\d{3,}(?:-\d{3,})+$/.test(value) || NAMING.test(note()) ? 1 : 0;
}

/** A look-behind reads from the end, so it takes one pass where a pattern that ends in `$` would try every start. */
const LAST_WORDS = /(?<=((?:[\p{L}'_-]+[ :=#：]{1,3}){0,3}[\p{L}'_-]+[ :=#：]{0,3})["`*(]*)/uy;

/** The JSON key that a value sits under, else the words just before it. */
function noteBefore(text: string, at: number): string {
  const before = text.slice(Math.max(0, at - 120), at);
  const key = /"([\w -]{1,30})"\s*:\s*(?:\[[^[\]{}]*)?"?$/.exec(before)?.[1];
  if (key) return detached(key);
  const near = sliceText(before, before.length - 36);
  LAST_WORDS.lastIndex = near.length;
  const words = LAST_WORDS.exec(near)?.[1] ?? "";
  return detached(words.replace(/^\w*\W+(?=.{24})/u, "").replace(/[ :=#：]+$/, ""));
}

function collect(found: Map<string, Mention>, text: string, weight: number): void {
  for (const match of text.matchAll(RUNS)) {
    if (found.size >= MOST_PER_MESSAGE) return;
    if (match[0].length > 400) continue;
    const value = match[0].replace(/^-+|^\.{3,}|[.,;:!?)\]/-]+$|\p{Surrogate}/gu, "");
    if (found.has(value)) continue;
    const note = () => noteBefore(text, match.index);
    const sure = certainty(value, note);
    if (sure > 0)
      found.set(value, { value: detached(value), note: isPath(value) ? "" : note(), weight: weight * sure });
  }
}

const WEIGHTS = { user: 4, call: 3, assistant: 1.5, system: 1.5, tool: 1 };
const bytesOf = ({ value, note }: Identifier) => 160 + value.length + note.length;
const mentionsIn = memoised(readMentions, bytesOf);

function readMentions(message: Message): Mention[] {
  const found = new Map<string, Mention>();
  for (const call of message.calls)
    collect(found, headAndEnd(call.arguments, READ_CHARS).replace(/\\[nrt]/g, "  "), WEIGHTS.call);
  collect(found, headAndEnd(message.text, READ_CHARS), WEIGHTS[message.role]);
  // One name among hundreds in a listing says little.
  const crowd = Math.sqrt(Math.max(1, found.size / 12));
  return [...found.values()].map((mention) => ({ ...mention, weight: mention.weight / crowd }));
}

/** The identifiers before the cut, those most likely to be needed again first. */
export async function rankIdentifiers(history: History, cut: number): Promise<Identifier[]> {
  const ranked = new Shortlist<Identifier & { score: number }>(bytesOf, ({ score }) => score);
  await paced(history.slice(0, cut).entries(), ([index, message]) => {
    // What the user named fades slowly: nobody else can bring it back.
    const fade = Math.max(message.role === "user" ? 0.25 : 0, 1 / (1 + (cut - index) / 20));
    for (const { value, note, weight } of mentionsIn(message)) {
      const entry = ranked.get(value) ?? { value, note, score: 0 };
      entry.note ||= note;
      entry.score += weight * fade;
      ranked.set(value, entry);
    }
  });
  const inTail = new Set<string>();
  await paced(history.slice(cut), (message) => {
    for (const { value } of mentionsIn(message)) if (ranked.get(value)) inTail.add(value);
  });
  const worth = ({ value, score }: Identifier & { score: number }) =>
    (score * (inTail.has(value) ? 0.2 : 1)) / Math.sqrt(value.length);
  return ranked
    .values()
    .map((entry) => ({ value: entry.value, note: entry.note, worth: worth(entry) }))
    .sort((a, b) => b.worth - a.worth)
    .slice(0, MOST);
}
