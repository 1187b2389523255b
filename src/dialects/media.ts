// What can be told of an attachment's size. Its base64 never counts as text.

import { constants, inflateSync } from "node:zlib";
import { imageMeta } from "image-meta";
import { shortHash } from "../history/identity.js";
import type { Media } from "../history/message.js";
import { oneLine } from "../history/text.js";
import { asList, asObject, asText, type JsonObject } from "../json/values.js";

/** OpenAI's price for a screenshot in six tiles. */
export const IMAGE_TOKENS = 1105;

/** How files begin in base64. */
const IMAGES = Object.entries({
  "image/png": "iVBORw",
  "image/jpeg": "/9j/",
  "image/gif": "R0lGOD",
  "image/webp": "UklGR",
});
const mimeOf = (base64: string) => IMAGES.find(([, opening]) => base64.startsWith(opening))?.[0] ?? "";
const PDF = /^JVBER/;
/** A photo's size comes after its thumbnail and colour profile. */
const IMAGE_HEAD_CHARS = 400_000;
const MOST_INFLATION = 20;
const LONGEST_NAME = 200;

export function mediaOf(part: JsonObject): Media {
  const type = asText(part.type);
  const { cache_control: _cache, prompt_cache_breakpoint: _breakpoint, ...rest } = part;
  const image = asObject(part.image_url);
  const url = asText(image.url) || asText(part.image_url);
  const source = url || JSON.stringify(rest);
  const media = (kind: string, tokens: number) => ({ kind, tokens: Math.ceil(tokens), fingerprint: shortHash(source) });
  const inline = url || asText(asObject(part.file).file_data ?? part.file_data ?? asObject(part.source).data);
  const [head = "", mime = asText(asObject(part.source).media_type)] =
    /^data:([^;,]*)[^,]{0,200},/.exec(inline.slice(0, 400)) ?? [];
  const data = inline.slice(head.length);
  const pages = PDF.test(data) ? pagesIn(Buffer.from(data, "base64")) : 0;

  if (type.includes("image")) {
    const picture = { size: sizeOf(data), detail: asText(image.detail ?? part.detail) };
    return { picture, pages, ...media("image", IMAGE_TOKENS) };
  }
  if (/audio|video/.test(type)) return media("recording", 200 + source.length / 4000);
  if (!/file|document/.test(type)) return media("attachment", Math.min(source.length / 4, IMAGE_TOKENS));
  const isText = /^text\/|[/+](?:json|xml|yaml)$/.test(mime);
  const { filename, file_id, title, file_url } = { ...part, ...asObject(part.file) };
  const name = oneLine(asText(filename ?? title ?? file_id ?? file_url), LONGEST_NAME);
  return { name, pages, ...media("file", isText ? data.length / 5 : 500 + source.length / 400) };
}

function sizeOf(base64: string) {
  if (!mimeOf(base64)) return undefined;
  try {
    const { width, height } = imageMeta(Buffer.from(base64.slice(0, IMAGE_HEAD_CHARS), "base64"));
    return { width, height };
  } catch {
    return undefined;
  }
}

/** Counts the page objects, which most writers pack into compressed streams. Gives 0 where none can be read. */
function pagesIn(pdf: Buffer): number {
  const count = (text: string) => text.match(/\/Type\s{0,9}\/Page(?![A-Za-z])/g)?.length ?? 0;
  const text = pdf.toString("latin1");
  let [pages, room] = [count(text), pdf.length * MOST_INFLATION];
  try {
    for (const { 0: opening, index } of text.matchAll(/\/ObjStm\b.{0,300}?stream\r?\n/gs)) {
      const options = { maxOutputLength: room, finishFlush: constants.Z_SYNC_FLUSH };
      const objects = inflateSync(pdf.subarray(index + opening.length), options);
      pages += count(objects.toString("latin1"));
      room -= objects.length + 1000;
    }
  } catch {
    // It is encrypted, or swells as no document does.
  }
  return pages;
}

/** The images that an item of any dialect holds itself, also inside a result. */
export function inlineImages(item: unknown): { data: string; mimeType: string }[] {
  const { content, output, images } = asObject(item);
  const bare = asList(images).map((data) => ({ data: asText(data), mimeType: mimeOf(asText(data)) }));
  const inParts = asList(content ?? output).flatMap((part) => {
    const { type, image_url: image, source } = asObject(part);
    if (type === "tool_result") return inlineImages(part);
    if (type === "image") return { data: asText(asObject(source).data), mimeType: asText(asObject(source).media_type) };
    const url = asText(asObject(image).url ?? image);
    const [head = url, mimeType = ""] = /^data:([^;,]+);base64,/.exec(url) ?? [];
    return { data: url.slice(head.length), mimeType };
  });
  return [...inParts, ...bare].filter(({ data, mimeType }) => data && mimeType);
}
