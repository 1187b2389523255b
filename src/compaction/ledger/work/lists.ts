// Tells a plan from other lists, in data and in text.
import { oneLine } from "../../../history/text.js";
import { isObject, type JsonObject, parseJson } from "../../../json/values.js";
import { field, scalar, wordsOf } from "./calls.js";

/** A line of a plan. One with no status is a heading or prose. */
export interface Item {
  text: string;
  status?: string;
  id?: string;
  /** Its other fields, such as a priority, which a call that rewrites the list must give again. */
  details?: Record<string, string>;
}

export const MOST_ITEMS = 400;
const LONGEST_LINE = 600;

/** Words that name a plan, and words that may. */
export const PLAN_WORD = /\b(?:to ?do|plan\b|checklist|task progress|task list)/;
export const TASK_WORD = /\b(?:(?:sub)?tasks?|steps?|progress|agenda|goals?|milestones?)\b/;
/** What an API keeps has statuses too. */
const RECORD_WORD =
  /\b(?:order|ticket|issue|invoice|payment|shipment|deliver|booking|reservation|transaction|job|run|build|record|row|user|customer|product|subscription)(?:s|y|ies)?\b/;

const FINISHED = /^(?:x|done|completed?|finished|cancell?ed|skipped|abandoned|closed)$/i;
const UNFINISHED =
  /^(?:pending|to.?do|open|not.?started|in.?progress|doing|active|started|current|next|blocked|waiting|failed)$/i;
export const isWorkStatus = (status = "") => FINISHED.test(status) || UNFINISHED.test(status);
export const withStatus = (items: Item[]) => items.filter(({ status }) => status !== undefined);
export const isFinished = ({ status = "" }: Item) => FINISHED.test(status);

const ID = /^(?:(?:task|todo|item|step) )?(?:id|index|number)$/;
const STATUS = /^(?:(?:new|step|task) )?(?:status|state)$|^(?:is )?(?:done|completed?|checked)$/;
const TEXTS = [
  /^(?:content|subject|title|step|task|todo|text|item|goal|label)$/,
  /^(?:description|name|summary|what)$/,
];
const DETAIL = /^(?:priority|notes?|details?|description|owner|depend.*|(?:add )?block.*|parent.*)$/;
const UNSHOWN = /^(?:active form|metadata|action|command|operation|(?:created|updated) at)$/;

export function itemOf(entry: JsonObject): Item {
  const mark = field(entry, STATUS);
  const status = typeof mark === "boolean" ? (mark ? "done" : "pending") : scalar(mark);
  const named = TEXTS.map((key) => field(entry, key)).find((value) => typeof value === "string");
  const other = (key: string) => ![STATUS, DETAIL, UNSHOWN].some((known) => known.test(wordsOf(key)));
  const worded = () => Object.keys(entry).find((key) => other(key) && /^\S+ \S/.test(scalar(entry[key])));
  const text = scalar(named ?? entry[worded() ?? ""]);
  const details = Object.entries(entry)
    .slice(0, 20)
    .flatMap(([key, value]) => {
      const shown = oneLine([value].flat().map(scalar).join(", "), LONGEST_LINE);
      const isOwn = shown === "" || shown === text || [ID, STATUS, UNSHOWN].some((own) => own.test(wordsOf(key)));
      return isOwn ? [] : [[oneLine(key, 40), shown]];
    });
  return {
    text,
    status: status || undefined,
    id: scalar(field(entry, ID)) || undefined,
    details: Object.fromEntries(details),
  };
}

/** Whether an item has only such fields as a step of a plan has, and no price or address. */
export const isPlain = ({ details = {} }: Item) => Object.keys(details).every((key) => DETAIL.test(wordsOf(key)));

/** The plan among a call's arguments or in its result. The less the names say, the more the items must. */
export function listIn(data: JsonObject, toolWords: string, depth = 0): Item[] | undefined {
  for (const [key, given] of Object.entries(data).slice(0, 40)) {
    const value = typeof given === "string" && /^\s*\[\s*[{\]"]/.test(given) ? parseJson(given) : given;
    const words = `${toolWords} ${wordsOf(key)}`;
    const inner = isObject(value) && depth < 2 ? listIn(value, words, depth + 1) : undefined;
    if (inner) return inner;
    const entries = Array.isArray(value) ? value.slice(0, MOST_ITEMS) : undefined;
    const named =
      PLAN_WORD.test(words) && /\b(?:to ?dos?|plan|tasks|steps|items|(?:check)?list|input|updates)$/.test(words);
    if (named && entries?.every((one) => typeof one === "string")) {
      const items = entries.map((one) => lineOf(one, "pending"));
      if (isWorded(items)) return items;
    }
    const items = entries?.length && entries.every(isObject) ? entries.map(itemOf) : undefined;
    if (!items?.every(({ text, id }) => text || id)) continue;
    const [tracked, plain] = [items.every(({ status }) => isWorkStatus(status)), items.every(isPlain)];
    if (named ? tracked || plain || /to ?do/.test(words) : tracked && plain && isAboutWork(items, words)) return items;
  }
  return undefined;
}

/** Steps are phrases, where records have names and codes. */
const isWorded = (items: Item[]) =>
  items.filter(({ text }) => /\S \S|[^\p{ASCII}]/u.test(text)).length * 2 >= items.length;

function isAboutWork(items: Item[], words: string): boolean {
  return !RECORD_WORD.test(words) && (isWorded(items) || PLAN_WORD.test(words) || TASK_WORD.test(words));
}

const CHECKED = /^(\s{0,12})(?:[-*+] |#?(\w{1,8})[.):] |#(\w{1,8}) )?\[([^\]\n]{0,12})\] +(\S.*)/;
const BOXES = /^(\s{0,12})(?:[-*+] |(\d{1,3})[.)] )?()([☐⬜☑☒✅])\uFE0F? *(\S.*)/u;

/** A line of a checklist, such as "- [x] Test" or "#2 [pending] Test", or else the line as it is. */
function lineOf(line: string, otherwise?: string): Item {
  const [, indent, number, id, mark, text = ""] = CHECKED.exec(line) ?? BOXES.exec(line) ?? [];
  if (mark === undefined || !(/^[ xX~>/✓-]?$|^[☐⬜☑☒✅]$/u.test(mark) || isWorkStatus(mark)))
    return { text: (/^ {0,12}/.exec(line)?.[0] ?? "") + oneLine(line, LONGEST_LINE), status: otherwise };
  const status = /^[✓☑☒✅]$/u.test(mark) ? "x" : /^[☐⬜]?$/u.test(mark) ? " " : mark;
  return { text: `${indent ? "↳ " : ""}${oneLine(text, LONGEST_LINE)}`, status, id: id ?? number };
}

const linesOf = (text: string) => text.split("\n").filter((line) => line.trim() !== "");

/** A plan that is prose, line by line. */
export const documentOf = (text: string): Item[] =>
  linesOf(text)
    .slice(0, MOST_ITEMS)
    .map((line) => lineOf(line));

/** The checklist items of a text, each run of them under the heading that it has there. */
export function checklistIn(text: string): Item[] {
  const items: Item[] = [];
  let heading: string | undefined;
  for (const line of linesOf(text.replace(/<\/?\w+>/g, (tag) => (PLAN_WORD.test(wordsOf(tag)) ? "\n" : tag)))) {
    const item = lineOf(line);
    if (/^#{1,6} /.test(line)) heading = item.text.replace(/^#+ /, "");
    if (item.status === undefined) continue;
    if (heading) items.push({ text: `${heading}:` });
    heading = undefined;
    if (items.push(item) >= MOST_ITEMS) break;
  }
  return items;
}

const PLAN_HEADING =
  /^#{0,4} ?\**(?:.{0,80}\b(?<!test |\b(?:from|in|of|to|per) (?:the|my|our|your) (?:\w{1,20} )?)(?:plan|to-?dos?)\b[^.!?]{0,40}[:：]|.{0,20}(?:计划|待办).{0,10}[:：])\**$|^(?:#{1,4} |\*\*).{0,30}\b(?<!test )(?:plan|to-?dos?)\**$/i;
const LISTED = /^(?:[-*+•] |\d{1,3}[.)、]|(?:\*\*)?step \d|\s{2,}\S)/i;
const CODE = /^```(?!(?:markdown|md|text)?$).*\n[\s\S]*?(?:^```$|$(?![\s\S]))/gm;

/** The plan in a reply: between tags, as a checklist, or as a list under a line that calls it one. */
export function planInReply(reply: string): Item[] | undefined {
  const tag = /<((?:\w{1,20}_)?plan)>/.exec(reply);
  const end = tag ? reply.indexOf(`</${tag[1]}>`, tag.index) : -1;
  if (tag && end > 0) return documentOf(reply.slice(tag.index + tag[0].length, end));
  const lines = linesOf(reply.replace(CODE, "")).map((line) => line.trimEnd());
  const heading = lines.findLastIndex((line, at) => LISTED.test(lines[at + 1] ?? "") && PLAN_HEADING.test(line));
  const after = heading < 0 ? [] : lines.slice(heading + 1);
  const stop = after.findIndex((line) => !LISTED.test(line) && !CHECKED.test(line));
  const listed = documentOf((stop < 0 ? after : after.slice(0, stop)).join("\n"));
  if (listed.length > 1) return listed;
  const checklist = checklistIn(lines.join("\n"));
  return checklist.length > 0 ? checklist : undefined;
}
