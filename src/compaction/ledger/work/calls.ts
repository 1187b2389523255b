// Reads tool calls into one shape, whether they came as JSON, as text in a reply or inside a script.
import type { ToolCall } from "../../../history/message.js";
import { detached, headAndEnd, oneLine } from "../../../history/text.js";
import { asObject, asText, isObject, type JsonObject, parseJson } from "../../../json/values.js";

export interface Call {
  name: string;
  /** Free-form arguments stand under `input`. */
  input: JsonObject;
}

/** Past this, only the head and end of a text are read. */
export const READ_CHARS = 200_000;
const MOST_CALLS = 50;

/** `TodoWrite`, `todo_write` and `todo-write` are all "todo write". */
export function wordsOf(name: string): string {
  return name
    .slice(0, 100)
    .replace(/(?<=[a-z])(?=[A-Z])|[\W_]+/g, " ")
    .toLowerCase();
}

/** The first value whose key, in words, matches. */
export function field(input: JsonObject, key: RegExp): unknown {
  for (const name in input) if (input[name] != null && key.test(wordsOf(name))) return input[name];
  return undefined;
}

/** A string, number or boolean on one short line. Anything else is empty. */
export function scalar(value: unknown): string {
  return /^(?:string|number|boolean)$/.test(typeof value) ? detached(oneLine(String(value), 600)) : "";
}

/** Arguments nested too deeply to be written out are left out. */
export function jsonOf(input: unknown): string {
  try {
    return JSON.stringify(input);
  } catch {
    return "";
  }
}

/** A call, or the calls that it makes where it is a script. */
export function callsOf({ name, arguments: given }: ToolCall): Call[] {
  const input = inputOf(given);
  const script = asText(input.code ?? input.input);
  const inner = script.startsWith("*** ") ? [] : scriptCalls(script);
  return inner.length > 0 ? inner : [{ name, input }];
}

const SHORT_FIELD = /"(\w{1,40})"\s*:\s*"([^"\n]{1,300})"/g;

function inputOf(given: string): JsonObject {
  const text = headAndEnd(given, READ_CHARS);
  if (!/^\s*(?:\{|\[\s*[{\]])/.test(text)) return { input: text };
  const value = parseJson(text);
  if (value !== undefined) return isObject(value) ? value : { input: value };
  // Clipped or malformed JSON still names its file.
  return Object.fromEntries([...text.matchAll(SHORT_FIELD)].map(([, key, short]) => [key, short]));
}

function scriptCalls(script: string): Call[] {
  return [...script.matchAll(/\btools\.(\w+)\(\s*(\w*)/g)].slice(0, MOST_CALLS).map((match) => {
    const [opening, name = "", variable] = match;
    const declared = variable ? new RegExp(`\\b${variable.slice(0, 80)}\\s*=\\s*`).exec(script) : undefined;
    const value = literalAt(script, declared ? declared.index + declared[0].length : match.index + opening.length);
    return { name, input: isObject(value) ? value : { input: value } };
  });
}

const LITERAL_TOKEN = /(["'`])((?:\\[\s\S]|(?!\1)[^\\])*)\1?|[\w$.]+|\S/g;
const MOST_TOKENS = 4000;
const ESCAPES: Record<string, string> = { n: "\n", t: "\t", r: "\r" };

/** The JavaScript literal that starts at `from`. A variable's value is unknown, and reads as null. */
function literalAt(script: string, from: number): unknown {
  const json: string[] = [];
  let depth = 0;
  for (const [token, quote, quoted = ""] of script.slice(from).matchAll(LITERAL_TOKEN)) {
    if (token === "{" || token === "[") depth++;
    if (token === "}" || token === "]") depth--;
    if (json.at(-1) === "," && (token === "}" || token === "]")) json.pop();
    if (quote) json.push(JSON.stringify(quoted.replace(/\\([\s\S])/g, (_, char: string) => ESCAPES[char] ?? char)));
    else if (!/^[a-z_$]/i.test(token) || token === "true" || token === "false") json.push(token);
    else json.push(json.at(-1) === ":" || depth === 0 ? "null" : `"${token}"`);
    if (depth <= 0 || json.length > MOST_TOKENS) break;
  }
  return parseJson(json.join(""));
}

type Element = { name: string; body: string; from: number; to: number };

/** The outermost elements. `<path>`, `<parameter=path>` and `<parameter name="path">` are all named "path". */
function elementsIn(text: string): Element[] {
  const elements: Element[] = [];
  const tags = /<([\w:]{1,60})(?:(?:=| name=")([\w.-]{1,80})"?)?>/g;
  for (let tries = 0, tag = tags.exec(text); tag && tries < MOST_CALLS; tries++, tag = tags.exec(text)) {
    const [opening, kind = "", name = kind] = tag;
    const end = text.indexOf(`</${kind}>`, tags.lastIndex);
    if (end < 0) continue;
    tags.lastIndex = end + kind.length + 3;
    const body = text.slice(tag.index + opening.length, end).trim();
    elements.push({ name, body, from: tag.index, to: tags.lastIndex });
  }
  return elements;
}

const CALL_WRAPPER = /^(?:tool|function)_(?:calls?|use)$/;
const FIELD_WRAPPER = /^(?:args|arguments|parameters|file)$/;

function callsIn({ name, body }: Element): Call[] {
  if (!CALL_WRAPPER.test(name)) return body.startsWith("<") ? [{ name, input: fieldsIn(body) }] : [];
  if (body.startsWith("<")) return elementsIn(body).flatMap(callsIn);
  const call = asObject(parseJson(body));
  const given = call.arguments ?? call.parameters ?? call.input;
  return [{ name: asText(call.name), input: isObject(given) ? given : inputOf(asText(given)) }];
}

/** A field that repeats becomes a list. */
function fieldsIn(xml: string): JsonObject {
  const leaves = (text: string): Element[] =>
    elementsIn(text).flatMap((one) => (FIELD_WRAPPER.test(one.name) && one.body[0] === "<" ? leaves(one.body) : one));
  const fields = new Map<string, unknown>();
  for (const { name, body } of leaves(xml)) fields.set(name, fields.has(name) ? [fields.get(name), body].flat() : body);
  return Object.fromEntries(fields);
}

/** The calls that a reply writes as tags, and what it says besides. */
export function taggedCalls(reply: string): { calls: Call[]; said: string } {
  const calls: Call[] = [];
  let [said, done] = ["", 0];
  for (const element of elementsIn(reply)) {
    const found = callsIn(element);
    if (found.length === 0) continue;
    calls.push(...found);
    said += reply.slice(done, element.from);
    done = element.to;
  }
  return { calls, said: said + reply.slice(done) };
}

const FENCED =
  /^(?:[#*` ]{0,6}([\w./-]{1,200}\.\w{1,8})[*`]{0,3}\n)?```(\w{0,40}).{0,80}\n([\s\S]*?)(?:^```|$(?![\s\S]))/gm;

/** The files that a reply lists whole or as a diff, or else the command in its last shell block. */
export function fencedCalls(reply: string): Call[] {
  const calls = [...reply.matchAll(FENCED)].slice(-MOST_CALLS).flatMap(([, path, language = "", body]): Call[] => {
    if (path) return [{ name: "write", input: { path, content: body } }];
    if (language === "diff") return [{ name: "patch", input: { patch: body } }];
    return /^$|sh$|bash|shell|console/.test(language) ? [{ name: "shell", input: { command: body } }] : [];
  });
  const edits = calls.filter(({ name }) => name !== "shell");
  return edits.length > 0 ? edits : calls.slice(-1);
}

/** An edit for each SEARCH/REPLACE block of a reply. Its file is named on the line above it, or above its fence. */
export function editBlocks(reply: string): Call[] {
  const calls: Call[] = [];
  let path = "";
  for (const part of reply.split(/(?<=^>{5,9} REPLACE)$/m).slice(0, MOST_CALLS)) {
    const start = part.search(/^<{5,9} SEARCH/m);
    if (start < 0) continue;
    const above = part
      .slice(0, start)
      .split("\n")
      .findLast((line) => line.trim() && !line.startsWith("```"));
    path = /^[#*` ]{0,6}([^\s*`]{1,300}?)[*`: ]{0,6}$/.exec(above ?? "")?.[1] ?? path;
    if (path) calls.push({ name: "edit", input: { path, diff: part.slice(start) } });
  }
  return calls;
}
