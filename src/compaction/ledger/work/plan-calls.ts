// What a call does to a todo list, whether it rewrites it, merges into it, changes one item or returns it.
import { asText, isObject, parseJson } from "../../../json/values.js";
import { field, scalar, wordsOf } from "./calls.js";
import {
  checklistIn,
  documentOf,
  type Item,
  isFinished,
  isPlain,
  isWorkStatus,
  itemOf,
  listIn,
  PLAN_WORD,
  TASK_WORD,
  withStatus,
} from "./lists.js";
import type { Step } from "./steps.js";

/** A tool that is just called "task" runs another agent. */
const LIST_ACTION = /\b(?:list|create|add|update|complete|delete|tasks)\b/;
const GIVEN_ID = /(?:#|(?<![a-z])id\b"?[:=]? ?"?)([\w-]{1,40})/i;

/** The list after a step that `printed` these lines, if the step sets one. */
export function listAfter(list: Item[], step: Step, printed: string[]): Item[] | undefined {
  const words = wordsOf(step.name);
  const action = `${words} ${wordsOf(asText(field(step.input, /^(?:action|command|operation|op|mode)$/)))}`;
  const keepsList = PLAN_WORD.test(words) || (TASK_WORD.test(words) && LIST_ACTION.test(action));
  const changed = withList(list, step, action) ?? (keepsList ? withOneChange(list, step, action) : undefined);
  const returned = keepsList ? listReturned(printed, words) : undefined;
  if (!returned) return changed;
  // A tool that answers with the whole list knows best, and may have given out ids.
  if (changed) return returned.length >= changed.length ? returned : changed;
  // A filtered list is only a part of the plan, and tasks that have nothing in common with it are someone else's.
  const related = list.length === 0 || returned.some(({ text }) => list.some((item) => item.text === text));
  return (PLAN_WORD.test(words) || related) && !field(step.input, /status|filter|query|id$/) ? returned : undefined;
}

function withList(list: Item[], { name, input }: Step, action: string): Item[] | undefined {
  const given = listIn(input, wordsOf(name));
  const merges = scalar(input.merge) === "true" || /\b(?:add|append|merge)\b/.test(action);
  return given && (merges || given.some(({ text }) => !text)) ? given.reduce(withItem, list) : given;
}

function withOneChange(list: Item[], { input, result = "" }: Step, action: string): Item[] | undefined {
  if (/\b(?:clear|reset)\b/.test(action)) return [];
  // A subscription has a plan too, but that is a mere name.
  const prose = asText(input.plan).trim();
  if (/\n|(?:\S+ +){5}/.test(prose.slice(0, 400))) return documentOf(prose);
  const item = itemOf(input);
  if (!isPlain(item) || /\b(?:get|read|show|view)\b/.test(action)) return undefined;
  if (/\b(?:create|add)\b/.test(action) && item.text)
    return withItem(list, { ...item, id: item.id ?? GIVEN_ID.exec(result.slice(0, 300))?.[1] });
  const known = list.find(isSameAs(item));
  if (!known) return undefined;
  // Beside an id, a description is a detail, and no new title.
  const describes = item.text === input.description && item.text !== known.text;
  const change = describes ? { ...item, text: "", details: { ...item.details, description: item.text } } : item;
  return withItem(list, { ...change, status: item.status ?? statusAfter(action, known) });
}

function statusAfter(action: string, item: Item): string | undefined {
  if (/\b(?:delete|remove)\b/.test(action)) return "deleted";
  if (/\btoggle\b/.test(action)) return isFinished(item) ? "pending" : "completed";
  return /\b(?:complete|done|finish)\b/.test(action) ? "completed" : undefined;
}

const isSameAs = (item: Item) => (other: Item) => (item.id ? other.id === item.id : other.text === item.text);

/** The list with an item added, changed or deleted. */
function withItem(items: Item[], item: Item): Item[] {
  const known = items.find(isSameAs(item));
  if (/^(?:deleted|removed)$/.test(item.status ?? "")) return items.filter((other) => other !== known);
  if (!known) return item.text ? [...items, { ...item, status: item.status ?? "pending" }] : items;
  const details = { ...known.details, ...item.details };
  const changed = { id: known.id, text: item.text || known.text, status: item.status ?? known.status, details };
  return items.map((other) => (other === known ? changed : other));
}

function listReturned(lines: string[], toolWords: string): Item[] | undefined {
  const text = lines.join("\n");
  if (/^no (?:todos|tasks)\b/i.test(text)) return [];
  const data = parseJson(text);
  if (data === undefined) {
    const checklist = checklistIn(text);
    return checklist.length > 0 ? checklist : undefined;
  }
  const items = listIn(isObject(data) ? data : { items: data }, toolWords);
  return items?.every(({ status }) => isWorkStatus(status)) ? items : undefined;
}

/** A checklist in an argument that is named for one, or in one that holds nothing else. */
export function checklistArgument({ name, input }: Step): [key: string, items: Item[]] | undefined {
  for (const [key, value] of Object.entries(input).slice(0, 40)) {
    if (typeof value !== "string" || wordsOf(key) === "plan") continue;
    const named = /\b(?:to ?dos?|checklist|progress)\b/.test(wordsOf(key));
    if (named && value.trim() === "" && PLAN_WORD.test(wordsOf(name))) return [key, []];
    if (!named && field(input, /path|file|title|subject/)) continue;
    const items = checklistIn(value);
    const count = withStatus(items).length;
    if (count > 0 && (named || PLAN_WORD.test(wordsOf(name)) || (count > 1 && count === documentOf(value).length)))
      return [key, items];
  }
  return undefined;
}
