// What the parts of a request take in memory. `npm run bench -- footprint` measures it.
import { isAscii } from "node:buffer";
import type { Content, History, Span } from "../history/message.js";
import { tallyOf } from "../history/tally.js";
import { marksIn } from "../json/bytes.js";

/** A message's objects and hashes, and its entries in the lists of a plan and a fold. */
const PER_MESSAGE = 1000;
/** A call, an attachment, a span, or a Buffer that holds one item. */
const PER_PIECE = 200;
/** A parsed value, and the Buffer that stands for it when its item is edited. */
const PER_MARK = 80;
/** The text itself, and the transcripts for the summary and the memory flush. */
const TEXT_COPIES = 3;
/** JSON this short is not worth a closer look. */
const SHORT = 4096;
/** A body's chunks, their join, and the copy that goes to the upstream or the store. */
export const BODY_COPIES = 3;

/** One character past Latin-1 makes all of a string take two bytes for each. */
const sizeOf = (text: string) => text.length * (/[\u0100-\uffff]/.test(text) ? 2 : 1);

function textsOf({ text, reasoning = "", resolved = "", name = "", callId = "", itemId = "", calls }: Content) {
  return [
    text,
    reasoning,
    resolved,
    name,
    callId,
    itemId,
    ...calls.flatMap((call) => [call.id, call.name, call.arguments]),
  ];
}

const objectsOf = ({ calls, media, spans }: Content) =>
  PER_MESSAGE + (calls.length + media.length + (spans?.length ?? 0)) * PER_PIECE;

/** This JSON as a string. */
export const toDecode = (json: Buffer) => json.length * (json.length > SHORT && isAscii(json) ? 1 : 2);

/** Decoding this JSON and parsing it, or decoding it and hashing it for the store. */
export function toParse(json: Buffer): number {
  const decoded = toDecode(json);
  if (json.length <= SHORT) return decoded * 2;
  const parsed = json.includes("\\u") ? json.length * 2 : decoded;
  return decoded + parsed + marksIn(json) * PER_MARK;
}

/** What a message that has not been seen before takes. Images and files stay in the body's bytes. */
export function footprintOf(content: Content): { held: number; passing: number } {
  // Clipping parses arguments.
  const parsed = content.calls.reduce(
    (most, { arguments: text }) => Math.max(most, text.length > SHORT ? toParse(Buffer.from(text)) : 0),
    0,
  );
  return {
    held: objectsOf(content) + textsOf(content).reduce((sum, text) => sum + sizeOf(text), 0) * TEXT_COPIES,
    passing: parsed,
  };
}

/** Spans are found once their message has been claimed. */
export const footprintOfSpans = (spans: readonly Span[]) => ({ held: spans.length * PER_PIECE });

/** What messages take that are from an earlier turn, without reading their text. Little of it is copied again. */
export function footprintOfKnown(history: History): { held: number; passing: number } {
  const { characters, parts, largest } = tallyOf(history);
  return { held: history.length * PER_MESSAGE + parts * PER_PIECE + characters * 2, passing: largest * 2 };
}

/** Showing or exporting them: as rows, as lines and as one text, all of which may be wide. */
export const footprintOfShown = ({ messages, bytes }: { messages: number; bytes: number }) => ({
  held: messages * PER_MESSAGE + bytes * 2 * TEXT_COPIES,
});

/** Reading stored messages: as rows of text that may be wide, and then as the Buffers that make a body. */
export function footprintOfStored({ messages, bytes }: { messages: number; bytes: number }) {
  return { held: messages * PER_PIECE, passing: messages * PER_MESSAGE + bytes * 2, buffers: bytes * BODY_COPIES };
}
