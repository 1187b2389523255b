// Message content: a string or a list of parts, which several dialects share but for the type names.
import type { Content, Media } from "../history/message.js";
import { encode, joinList, listBytes, memberBytes, parseBytes, withMembers } from "../json/bytes.js";
import { asList, asObject, asText, type JsonObject } from "../json/values.js";
import { mediaOf } from "./media.js";

const TEXT_TYPES = new Set<unknown>(["text", "input_text", "output_text"]);
const THINKING_TYPES = new Set<unknown>(["thinking", "redacted_thinking"]);
const MOST_SEAMS = 32;
const MARKS = ["cache_control", "prompt_cache_breakpoint"];

export function readParts(content: unknown) {
  const read = { text: asText(content), media: [] as Media[], thinking: [] as JsonObject[] };
  let cacheMark: JsonObject | undefined;
  const seams: number[] = [];
  for (const value of asList(content)) {
    const part = asObject(value);
    cacheMark = cacheMarkOn(part) ?? cacheMark;
    if (read.text.length > (seams.at(-1) ?? 0) && seams.length < MOST_SEAMS) seams.push(read.text.length);
    if (typeof value === "string") read.text += value;
    else if (TEXT_TYPES.has(part.type)) read.text += asText(part.text);
    else if (THINKING_TYPES.has(part.type)) read.thinking.push(part);
    else if (part.type !== "refusal") read.media.push(mediaOf(part));
  }
  return { cacheMark, seams: seams.length > 0 ? seams : undefined, ...read };
}

export const isCacheMark = (name: string) => MARKS.includes(name);

export function cacheMarkOn(holder: JsonObject): JsonObject | undefined {
  const name = MARKS.find((mark) => holder[mark]);
  return name === undefined ? undefined : { [name]: holder[name] };
}

/** The milliseconds for which a mark asks that its prompt be cached, or 0 where it does not say. */
export function lifetimeOf(mark: JsonObject = {}): number {
  const [, count, unit] = /^(\d+)([mh])$/.exec(asText(asObject(Object.values(mark)[0]).ttl)) ?? [];
  return Number(count ?? 0) * (unit === "h" ? 3_600_000 : 60_000);
}

/** Content that is neither text nor parts, such as a tool's result as an object. Some servers take it as its JSON. */
export function oddContent(content: unknown): string {
  return content == null || typeof content === "string" || Array.isArray(content) ? "" : JSON.stringify(content);
}

/** Claude's thinking, which is valid only after the prompt that it was made for. Mistral's is a list, and free of that. */
export function isSignedThinking({ type, thinking, signature }: JsonObject): boolean {
  return type === "redacted_thinking" || (type === "thinking" && Boolean(signature) && !Array.isArray(thinking));
}

export function thoughtIn({ thinking, text }: JsonObject): string {
  return Array.isArray(thinking) ? readParts(thinking).text : asText(thinking ?? text);
}

const partIn = (bytes: Buffer) => asObject(parseBytes(bytes));
const typeOf = (part: Buffer) => partIn(part).type;

function isMedia(part: Buffer): boolean {
  const type = typeOf(part);
  return type !== undefined && !TEXT_TYPES.has(type) && !THINKING_TYPES.has(type);
}

/** Content that is no list of parts, as text. */
function ownText(item: Buffer): string {
  const member = memberBytes(item, "content");
  const value = member && parseBytes(member);
  return asText(value) || oddContent(value);
}

const textParts = (text: string, type: string) => (text ? [encode({ type, text })] : []);

/** Replaces the text under `key`, and unsigned thinking with it. Media stays unless `content` has none left. */
export function editParts(item: Buffer, key: string, content: Content, textType: string): Buffer {
  const parts = listBytes(item, key);
  if (!parts)
    return content.text === "" && content.calls.length > 0 ? item : withMembers(item, { [key]: content.text });
  const thinking = editThinking(
    parts.filter((part) => THINKING_TYPES.has(typeOf(part))),
    content.reasoning ?? "",
  );
  const media = content.media.length > 0 ? parts.filter(isMedia) : [];
  // A mark on a part that goes moves to the text.
  const mark = media.some((part) => cacheMarkOn(partIn(part)))
    ? {}
    : parts.map(partIn).map(cacheMarkOn).findLast(Boolean);
  const first = parts.find((part) => TEXT_TYPES.has(typeOf(part)));
  const text = withMembers(first ?? encode({ type: textType }), { text: content.text, ...mark });
  const said = content.text === "" && thinking.length + media.length > 0 ? [] : [text];
  return withMembers(item, { [key]: joinList([...thinking, ...said, ...media]) });
}

function editThinking(parts: Buffer[], thought: string): Buffer[] {
  const [[first], read] = [parts, parts.map(partIn)];
  if (!first || read.some(isSignedThinking) || read.map(thoughtIn).join("").length <= thought.length) return parts;
  return [
    withMembers(first, { thinking: Array.isArray(read[0]?.thinking) ? [{ type: "text", text: thought }] : thought }),
  ];
}

/** A `cacheMark` needs a part to stand on, so it turns a string into parts. */
export function prependText(item: Buffer, text: string, textType: string, cacheMark?: JsonObject): Buffer {
  const given = listBytes(item, "content");
  const own = given ? "" : ownText(item);
  if (!given && !cacheMark) return withMembers(item, { content: [text, own].filter(Boolean).join("\n\n") });
  const parts = given ?? textParts(own, textType);
  const opening = encode({ type: textType, text: parts.length > 0 ? `${text}\n\n` : text, ...cacheMark });
  return withMembers(item, { content: joinList([opening, ...parts]) });
}

/** The user item with the attachments of `sources` in front. Their cache marks stay behind, as providers take few. */
export function attachMedia(item: Buffer, sources: readonly Buffer[], textType: string): Buffer {
  const unmarked = Object.fromEntries(MARKS.map((mark) => [mark, undefined]));
  const media = sources.flatMap((source) => listBytes(source, "content")?.filter(isMedia) ?? []);
  const parts = listBytes(item, "content") ?? textParts(ownText(item), textType);
  return withMembers(item, { content: joinList([...media.map((part) => withMembers(part, unmarked)), ...parts]) });
}

/** The list under `key` without the entries that `drop` picks, or `undefined` where none is left. */
export function listWithout(item: Buffer, key: string, drop: (entry: JsonObject) => boolean): Buffer | undefined {
  const kept = listBytes(item, key)?.filter((entry) => !drop(asObject(parseBytes(entry))));
  return kept?.length ? joinList(kept) : undefined;
}

/** A reply that opens like JSON, code or a tag is for a program, whatever the request said. */
export function takesNotice(text: string): boolean {
  return !/^\s*[[{<`]/.test(text);
}

/** Puts `notice` before the first text that `find` points to, unless a tool call has come first. */
export function noticeWriter(find: (data: JsonObject) => { holder: JsonObject; key: string; calls: boolean }) {
  return (notice: string) => {
    let settled = false;
    return (data: JsonObject): boolean => {
      const { holder, key, calls } = find(data);
      const text = asText(holder[key]);
      settled ||= calls;
      if (settled || text === "") return false;
      settled = true;
      // After leading blank space it is still unknown whether JSON follows.
      if (text.trim() === "" || !takesNotice(text)) return false;
      holder[key] = notice + text;
      return true;
    };
  };
}
