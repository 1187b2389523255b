// Message content: a string or a list of parts, which both dialects share but for the type names.
import { shortHash } from "../history/identity.js";
import type { Content, Media } from "../history/message.js";
import { encode, joinList, listBytes, memberBytes, parseBytes, withMembers } from "../json/bytes.js";
import { asList, asObject, asText, type JsonObject } from "../json/values.js";

const TEXT_TYPES = new Set<unknown>(["text", "input_text", "output_text"]);
const THINKING_TYPES = new Set<unknown>(["thinking", "redacted_thinking"]);

/** OpenAI's prices for a low-detail image and for a screenshot in six tiles. */
const LOW_DETAIL_TOKENS = 85;
export const IMAGE_TOKENS = 1105;

export function readParts(content: unknown): { text: string; media: Media[]; thinking: boolean } {
  const read = { text: asText(content), media: [] as Media[], thinking: false };
  for (const value of asList(content)) {
    const part = asObject(value);
    if (typeof value === "string") read.text += value;
    else if (TEXT_TYPES.has(part.type)) read.text += asText(part.text);
    else if (THINKING_TYPES.has(part.type)) read.thinking = true;
    else if (part.type !== "refusal") read.media.push(mediaOf(part));
  }
  return read;
}

/** Sizes are rough, since they depend on the model. What matters is that base64 never counts as text. */
function mediaOf(part: JsonObject): Media {
  const type = asText(part.type);
  const { cache_control: _cache, prompt_cache_breakpoint: _breakpoint, ...rest } = part;
  const image = asObject(part.image_url);
  const source = asText(image.url) || asText(part.image_url) || JSON.stringify(rest);
  const media = (kind: string, tokens: number) => ({ kind, tokens: Math.ceil(tokens), fingerprint: shortHash(source) });
  if (type.includes("image"))
    return media("image", (image.detail ?? part.detail) === "low" ? LOW_DETAIL_TOKENS : IMAGE_TOKENS);
  if (/audio|video/.test(type)) return media("recording", 200 + source.length / 4000);
  if (/file|document/.test(type)) return media("file", 500 + source.length / 400);
  return media("attachment", Math.min(source.length / 4, IMAGE_TOKENS));
}

const typeOf = (part: Buffer) => asObject(parseBytes(part)).type;

/** Replaces the text under `key`. Media stays unless `content` has none left. */
export function editParts(item: Buffer, key: string, content: Content, textType: string): Buffer {
  const parts = listBytes(item, key);
  if (!parts)
    return content.text === "" && content.calls.length > 0 ? item : withMembers(item, { [key]: content.text });
  const first = parts.find((part) => TEXT_TYPES.has(typeOf(part)));
  const text = withMembers(first ?? encode({ type: textType }), { text: content.text });
  const others = parts.filter((part) => {
    const type = typeOf(part);
    return THINKING_TYPES.has(type) || (content.media.length > 0 && type !== undefined && !TEXT_TYPES.has(type));
  });
  return withMembers(item, { [key]: joinList(content.text === "" && others.length > 0 ? others : [text, ...others]) });
}

export function prependText(item: Buffer, text: string, textType: string): Buffer {
  const parts = listBytes(item, "content");
  if (parts)
    return withMembers(item, { content: joinList([encode({ type: textType, text: `${text}\n\n` }), ...parts]) });
  const own = memberBytes(item, "content");
  return withMembers(item, { content: `${text}\n\n${asText(own && parseBytes(own))}` });
}

/** The list under `key` without the entries that `drop` picks, or `undefined` where none is left. */
export function listWithout(item: Buffer, key: string, drop: (entry: JsonObject) => boolean): Buffer | undefined {
  const kept = listBytes(item, key)?.filter((entry) => !drop(asObject(parseBytes(entry))));
  return kept?.length ? joinList(kept) : undefined;
}

export function isThinkingPart(part: JsonObject): boolean {
  return THINKING_TYPES.has(part.type);
}

/** A reply that opens like JSON, code or a tag is for a program, whatever the request said. */
export function takesNotice(text: string): boolean {
  return !/^\s*[[{<`]/.test(text);
}
