import type { Readable, Transform } from "node:stream";
import { promisify } from "node:util";
import * as zlib from "node:zlib";
import { type HeaderMap, single } from "./headers.js";

interface Coding {
  whole(bytes: Buffer, options: { maxOutputLength: number }): Promise<Buffer>;
  stream(): Transform;
}

const zipped: Coding = { whole: promisify(zlib.unzip), stream: zlib.createUnzip };
const CODINGS = new Map<string, Coding>([
  ["gzip", zipped],
  ["x-gzip", zipped],
  ["deflate", zipped],
  ["br", { whole: promisify(zlib.brotliDecompress), stream: zlib.createBrotliDecompress }],
]);

export const LARGEST_REPLY = 128 * 1024 * 1024;

export const codingName = (headers: HeaderMap) =>
  single(headers["content-encoding"])?.trim().toLowerCase() || "identity";

/** The message's coding: `identity` for none, and `undefined` for one that Pleat cannot read as a stream. */
export function codingOf(headers: HeaderMap): Coding | "identity" | undefined {
  const name = codingName(headers);
  return name === "identity" ? name : CODINGS.get(name);
}

/** A reply's text, or nothing where it cannot be read. */
export async function decodedText(bytes: Buffer, headers: HeaderMap): Promise<string> {
  const coding = codingOf(headers);
  if (coding === "identity") return bytes.toString();
  return (await coding?.whole(bytes, { maxOutputLength: LARGEST_REPLY }).catch(() => undefined))?.toString() ?? "";
}

/** The client's `accept-encoding`, less what Pleat could not look into. */
export function readableCodings(accepted: string): string {
  const readable = accepted.split(",").filter((entry) => CODINGS.has(entry.split(";")[0]?.trim().toLowerCase() ?? ""));
  return readable.join(",").trim() || "identity";
}

/** A stream's bytes, by events, which cost less than an async iterator. `check` sees it grow, and may throw. */
export function readAll(source: Readable, check: (size: number, added: number) => unknown): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    const take = (chunk: Buffer) => {
      try {
        size += chunk.length;
        check(size, chunk.length);
        chunks.push(chunk);
      } catch (error) {
        source.off("data", take);
        chunks.length = 0;
        reject(error);
      }
    };
    // The other end may have left already.
    if (source.destroyed) reject(source.errored);
    source.on("data", take).on("error", reject);
    source.once("end", () => resolve(Buffer.concat(chunks.splice(0))));
  });
}
