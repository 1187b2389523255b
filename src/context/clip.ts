import {
  type CountedHistory,
  countedText,
  type Message,
  mediaTokens,
  messageOf,
  sizeOf,
  tokensBetween,
} from "../history/message.js";
import { clipText } from "../history/text.js";
import type { Count, EstimatedTokens } from "../history/tokens.js";
import { parseJson } from "../json/values.js";
import { type Findable, POINTER_TOKENS, pointerTo } from "./lookup.js";

/** The message at `at` keeps about `keep` characters of its text, of its reasoning, and of each call's arguments. */
export type Clip = { kind: "clipped"; at: number; keep: number; keepsMedia: boolean } & Findable;

const MOST_PASSES = 3;
/** The least that a clipped message keeps, marker included. */
const SMALLEST_MESSAGE = 40;
const MARKER_TOKENS = 24;

/** The largest cap under which the sizes add up to at most `total`. Small ones stay whole. */
function fairCap(sizes: readonly number[], total: number): number {
  let left = total;
  const ascending = sizes.toSorted((a, b) => a - b);
  for (const [index, size] of ascending.entries()) {
    const share = left / (ascending.length - index);
    if (size > share) return share;
    left -= size;
  }
  return Number.POSITIVE_INFINITY;
}

/** Edits that shorten the largest of the messages from `from` on, so that all take about `total` tokens. */
function clipsFor(history: CountedHistory, from: number, total: EstimatedTokens, lookups: boolean): Clip[] {
  const messages = history.slice(from);
  const sizes = messages.map(({ tokens }) => tokens);
  const cap = Math.max(SMALLEST_MESSAGE, fairCap(sizes, total));
  // Where next to nothing fits, the message itself has the better claim.
  const findable = lookups && cap >= POINTER_TOKENS * 5;
  const marker = MARKER_TOKENS + (findable ? POINTER_TOKENS : 0);
  return messages.flatMap((message, offset) => {
    if (message.tokens <= cap || message.opaque || message.unreadTokens) return [];
    const media = mediaTokens(message);
    const keepsMedia = media + SMALLEST_MESSAGE <= cap || message.media.some(({ fixed }) => fixed);
    const texts = [message.text, message.reasoning ?? "", ...message.calls.map((call) => call.arguments)];
    const lengths = texts.map(({ length }) => length);
    const chars = lengths.reduce((sum, length) => sum + length);
    const room = cap - (keepsMedia ? media : 0) - marker * lengths.filter(Boolean).length;
    const keep = fairCap(lengths, Math.max(0, room) * (chars / Math.max(1, message.tokens - media)));
    return {
      kind: "clipped",
      at: from + offset,
      keep: Math.min(keep, chars),
      keepsMedia,
      ...(findable && { findable }),
    };
  });
}

/** Clips the messages from `from` on to `room`. That goes by length, so the result is counted and may be clipped again. */
export async function clipToFit(
  history: CountedHistory,
  from: number,
  room: EstimatedTokens,
  count: Count,
  lookups = false,
) {
  for (let pass = 1, aim = room; ; pass++) {
    const edits = clipsFor(history, from, aim, lookups);
    const shown = [...history];
    const changed = edits.flatMap((edit) => history.slice(edit.at, edit.at + 1).map((own) => clipped(own, edit)));
    const counts = await count(changed.map(countedText));
    for (const [n, message] of changed.entries())
      shown[edits[n]?.at ?? 0] = messageOf(message, message, sizeOf(message, counts[n] ?? 0));
    const size = tokensBetween(shown, from);
    if (size <= room || pass === MOST_PASSES) return { edits, shown };
    aim *= (room / size) * 0.95;
  }
}

export function clipped(message: Message, { at, keep, keepsMedia, findable }: Clip): Message {
  const more = findable ? `. ${pointerTo(message, at)}` : "";
  const clip = (text: string) => (text.length > keep ? clipText(text, keep, more) : text);
  const dropped = keepsMedia ? 0 : message.media.length;
  return {
    ...message,
    text: clip(message.text) + (dropped > 0 ? `\n[… ${dropped} attached, clipped to fit the context window …]` : ""),
    media: keepsMedia ? message.media : [],
    reasoning: message.reasoning && clip(message.reasoning),
    calls: message.calls.map((call) => ({ ...call, arguments: clipArguments(call.arguments, keep, more) })),
    edited: true,
  };
}

/** Where a JSON text has its strings. A pattern would run out of stack or memory on millions of escapes. */
function stringsIn(json: string): { index: number; length: number }[] {
  const found = [];
  for (let index = json.indexOf('"'); index >= 0; ) {
    let end = index + 1;
    while (end < json.length && json[end] !== '"') end += json[end] === "\\" ? 2 : 1;
    found.push({ index, length: end + 1 - index });
    index = json.indexOf('"', end + 1);
  }
  return found;
}

/** Clips the long strings inside, so that keys, numbers and the JSON itself stay as they are. */
function clipArguments(text: string, keep: number, more: string): string {
  if (text.length <= keep) return text;
  if (parseJson(text) === undefined) return clipText(text, keep, more);
  const literals = stringsIn(text);
  const lengths = literals.map(({ length }) => length);
  const structure = text.length - lengths.reduce((sum, length) => sum + length, 0);
  const cap = Math.max(64, fairCap(lengths, keep - structure));
  let result = "";
  let done = 0;
  for (const { index, length } of literals.filter(({ length }) => length > cap)) {
    const value = String(JSON.parse(text.slice(index, index + length)));
    result += text.slice(done, index) + JSON.stringify(clipText(value, (cap * value.length) / length, more));
    done = index + length;
  }
  result += text.slice(done);
  return result.length <= keep * 1.2 + 256 + more.length
    ? result
    : JSON.stringify({ clipped: clipText(text, keep * 0.8, more) });
}
