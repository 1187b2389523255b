// The identifiers that one message holds.
import type { Message } from "../../history/message.js";
import { type Origin, splitByOrigin } from "../../history/origins.js";
import { detached, headAndEnd, sliceText } from "../../history/text.js";
import { memoised } from "./memo.js";

export interface Mention {
  value: string;
  /** A few words on what it is: the name of its field, where it has one. */
  note: string;
  source: Origin | "call";
  kind: "path" | "version" | "relative import" | "other";
}

/** Past this, only the head and end of a text are read. */
export const READ_CHARS = 60_000;
const MOST_PER_MESSAGE = 200;

const RUNS =
  /https?:\/\/[^\s"'`<>\\|^{}，。；）]{3,300}|[A-Z]:\\{1,2}[\w.\\-]{3,200}|[\w@~./-]{4,}(?::\d{2,5}\b(?![:.]\d))?/g;
const EXTENSIONS =
  /\.(?:[cm]?[jt]sx?|json[5lc]?|pyi?|rs|go|java|kts?|rb|php|cs|cc|[ch](?:pp)?|sh|sql|mdx?|rst|txt|csv|tsv|ya?ml|toml|ini|cfg|conf|env|lock|xml|html?|s?css|vue|pdf|docx?|xlsx?|pptx?|png|jpe?g|svg|gif|webp|zip|gz|tgz|tar|jar|tf|proto|swift|ipynb|dart|lua|exs?|zig|tex|ps1|bat|exe|pem|crt|bak|mp[34]|wav)$/i;
const HOST =
  /^[\w.@-]+\.(?:com|org|net|io|dev|ai|app|co|de|cn|uk|eu|fr|nl|ch|jp|edu|gov|cloud|corp|internal|local|lan|example|test)(?:[:/]|$)|^localhost:/i;
/** Dates, times, measures and ordinals mix letters and digits too. */
const QUANTITY =
  /^(?:\d{4}-\d\d-\d\d(?:T.*)?|[\d.]+-?(?:[a-z]{1,2}|[kmgt]i?b|days?|years?|hours?|bit|min|secs?)|\d+\.\d+|\d{1,2}-[a-z]+|(?:[\d.]+[hms]){2,3})$/i;
/** So do the names of types, encodings and platforms. */
const TERM =
  /^(?:u?int|float|datetime|utf-?|base|sha-?|ipv|http|html|oauth|python|win|arm|amd|aarch|x86[_-])(?:[1-68]|16|32|64|128|256|512)$/i;
const NAMING =
  /(?:id|ids|code|key|ref|reference|number|token|ticket|order|booking|reservation|confirmation|nummer|号)(?: is| ist|是)?$/i;
const DOTTED = /^\.{0,2}[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+$/;
/** These make a member of what would pass for a file or a host, such as `process.env` or `self.app`. */
const RECEIVER = /^(?:self|this|cls|process|import\.meta)\.(?![a-z]{1,2}$)/;
const IMPORTING = /(?:\b(?:from|import|require|include|mock)|\\[nt]import) ?\(?\\?["']$/;

const isPath = (value: string) =>
  EXTENSIONS.test(value) || /^(?:~|\.{1,2})?\/[\w.@-]+\/[\w.@-]|^[A-Z]:\\|\/[\w-]+\.[a-z]\w{0,4}$/.test(value);

/** A run, and what stands on either side of it. */
type Place = { value: string; before: string; after: string; source: Mention["source"] };

/** Whether it is all that a field holds. */
const fillsField = ({ before, after }: Place) =>
  /"\s?: ?"$/.test(before) ? after.startsWith('"') : /\w: $/.test(before) && /^(?:\r?\n|$)/.test(after);

/** A member's name means something only in its code, which is read again before it is changed. */
function isMember(place: Place): boolean {
  const { value, after, source } = place;
  if (!DOTTED.test(value) || source === "person") return false;
  if (/^[([]/.test(after) || RECEIVER.test(value)) return true;
  return (
    !EXTENSIONS.test(value) && !HOST.test(value) && !(fillsField(place) && (source === "call" || /\d/.test(value)))
  );
}

function isIdentifier(place: Place): boolean {
  const { value, before, after } = place;
  if (value.length < 4 || value.length > 300) return false;
  if (/^[a-z]+$|^[A-Z][a-z]+$/.test(value)) return false;
  // A bare extension is seldom a file.
  if (/^\.\w+$/.test(value)) return value === ".env";
  if (value.startsWith("http") && value.includes("://")) return true;
  if (isMember(place)) return false;
  if (isPath(value) || HOST.test(value) || DOTTED.test(value)) return true;
  if (!/\d/.test(value)) return /^[A-Z]{5,8}$/.test(value) && NAMING.test(noteIn(before));
  if (QUANTITY.test(value) || TERM.test(value) || (/^[a-z_]+\d$/i.test(value) && /^(?:"\s?:|\()/.test(after)))
    return false;
  if (/[a-z]/i.test(value)) return value.length >= 5 || /^[A-Z]/.test(value);
  return /^\d+(?:\.\d+){2,}|^\d{6,}$|^\d{3,}(?:-\d{3,})+$/.test(value) || NAMING.test(noteIn(before));
}

function kindOf({ value, before }: Place): Mention["kind"] {
  if (/^\.{1,2}\//.test(value) && IMPORTING.test(before)) return "relative import";
  if (isPath(value) && !value.includes("://")) return "path";
  return /(?:^v?|@)\d+\.\d+\.\d+$/.test(value) ? "version" : "other";
}

/** A look-behind reads from the end, so it takes one pass where a pattern that ends in `$` would try every start. */
const LAST_WORDS = /(?<=((?:[\p{L}'_-]+[ :=#：]{1,3}){0,3}[\p{L}'_-]+[ :=#：]{0,3})["`*(]*)/uy;

/** The JSON key that a value sits under, else the words just before it. */
function noteIn(before: string): string {
  const key = /"([\w -]{1,30})"\s*:\s*(?:\[[^[\]{}]*)?"?$/.exec(before)?.[1];
  if (key) return detached(key);
  const near = sliceText(before, before.length - 36);
  LAST_WORDS.lastIndex = near.length;
  const words = LAST_WORDS.exec(near)?.[1] ?? "";
  return detached(words.replace(/^\w*\W+(?=.{24})/u, "").replace(/[ :=#：]+$/, ""));
}

function collect(found: Map<string, Mention>, text: string, source: Mention["source"]): void {
  for (const { 0: run, index } of text.matchAll(RUNS)) {
    if (found.size >= MOST_PER_MESSAGE) return;
    if (run.length > 400) continue;
    const trimmed = run.replace(/^-+|^\.{3,}|[.,;:!?)\]/-]+$|\p{Surrogate}/gu, "");
    // A line number is out of date after the next edit.
    const file = trimmed.replace(/:\d+$/, "");
    const value = EXTENSIONS.test(file) ? file : trimmed;
    if (found.has(value)) continue;
    const end = index + run.length;
    const [before, after] = [text.slice(Math.max(0, index - 120), index), text.slice(end, end + 3)];
    const place = { value, before, after, source };
    if (!isIdentifier(place)) continue;
    const note = isPath(value) ? "" : noteIn(before);
    found.set(value, { value: detached(value), note, source, kind: kindOf(place) });
  }
}

export const bytesOf = ({ value, note }: Pick<Mention, "value" | "note">) => 160 + value.length + note.length;

export const mentionsIn = memoised((message: Message) => {
  const found = new Map<string, Mention>();
  for (const call of message.calls)
    collect(found, headAndEnd(call.arguments, READ_CHARS).replace(/\\[nrt]/g, "  "), "call");
  const parts = splitByOrigin(message);
  const byPerson = parts.filter(({ origin }) => origin === "person");
  let left = READ_CHARS * 2;
  for (const { origin, text } of [...byPerson, ...parts.filter(({ origin }) => origin !== "person")]) {
    if (left <= 0) break;
    collect(found, headAndEnd(text, READ_CHARS), origin);
    left -= Math.min(text.length, READ_CHARS);
  }
  return [...found.values()];
}, bytesOf);
