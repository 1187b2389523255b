// A turn's record as it is stored. Released records are read for good, so nothing here may change its meaning.
import { deflateRawSync, inflateRawSync } from "node:zlib";
import type { Anchor } from "../../history/turn-record.js";
import { encode } from "../../json/bytes.js";
import type { Copy, Piece } from "./delta.js";

export interface StoredRecord extends Anchor {
  dialect: string;
  /** The time of the turn that its copies from `BASE` are of. */
  base?: number | undefined;
  /** The view's JSON, and the request's body. */
  view: readonly Piece[];
  body: readonly Piece[];
}

/** A source's name is one of these letters and the key of a stored text. A `respelt` one ends in `:` and a spelling. */
export const SOURCES = { message: "m", respelt: "r", checkpoint: "c", preamble: "p" } as const;

export const checkpointBytes = (text: string) => encode(text);

/** A shorter record is not worth the time that compressing takes. */
const SHORT = 700;
const DEFLATED = Buffer.from("z");

/** A line of JSON, in which a number stands for that many of the bytes that follow the line. */
export function encodeRecord(record: StoredRecord): Buffer {
  const listed = (pieces: readonly Piece[]) => pieces.map((piece) => (Buffer.isBuffer(piece) ? piece.length : piece));
  const line = JSON.stringify({ ...record, view: listed(record.view), body: listed(record.body) });
  const plain = Buffer.concat([Buffer.from(`${line}\n`), ...[...record.view, ...record.body].filter(Buffer.isBuffer)]);
  return plain.length <= SHORT ? plain : Buffer.concat([DEFLATED, deflateRawSync(plain)]);
}

/** Gives none for a damaged one, which must not keep later turns from being stored. */
export function decodeRecord(stored: Buffer): StoredRecord | undefined {
  try {
    return parsed(stored);
  } catch {
    return undefined;
  }
}

function parsed(stored: Buffer): StoredRecord {
  const plain = stored[0] === DEFLATED[0] ? inflateRawSync(stored.subarray(1)) : stored;
  let at = plain.indexOf("\n") + 1;
  const line: Omit<StoredRecord, "view" | "body"> & Record<"view" | "body", (number | Copy)[]> = JSON.parse(
    plain.toString("utf8", 0, at),
  );
  const pieceOf = (listed: number | Copy): Piece => {
    if (typeof listed !== "number") return listed;
    at += listed;
    if (at > plain.length) throw new RangeError("The record ends too early.");
    return plain.subarray(at - listed, at);
  };
  return { ...line, view: line.view.map(pieceOf), body: line.body.map(pieceOf) };
}
