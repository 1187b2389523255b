import type { IncomingMessage } from "node:http";
import type { Readable } from "node:stream";
import type { Limits } from "../config/settings.js";
import { ApiError } from "../errors.js";
import { BODY_COPIES } from "../request/footprint.js";
import type { Claim } from "../request/memory.js";
import { codingName, codingOf, readAll } from "../upstream/encoding.js";
import { decodeZstd } from "./zstd/decode.js";
import { ZstdError } from "./zstd/frames.js";

const BOM = Buffer.from([0xef, 0xbb, 0xbf]);
const TOO_MANY_BYTES = "Pleat holds as many request bytes as pleat.limits.inFlightBytes allows. Try again shortly.";

/** One request's bytes, counted against `inFlightBytes` until `release`, and the memory that it has claimed. */
export interface Upload {
  claim: Claim;
  add(bytes: number): void;
  release(): void;
}

/** Reads request bodies within the limits. */
export class Bodies {
  #inFlight = 0;

  constructor(private readonly limits: Limits) {}

  upload(claim: Claim): Upload {
    let [held, released] = [0, false];
    return {
      claim,
      add: (bytes) => {
        if (released) throw new Error("The client has left.");
        if (this.#inFlight + bytes > this.limits.inFlightBytes && this.#inFlight > held)
          throw new ApiError(503, "server_busy", TOO_MANY_BYTES, 1);
        claim.grow({ buffers: bytes * BODY_COPIES });
        this.#inFlight += bytes;
        held += bytes;
      },
      release: () => {
        this.#inFlight -= held;
        [held, released] = [0, true];
      },
    };
  }

  /** Refuses a body by its declared length, before any of it is read. */
  check(incoming: IncomingMessage): void {
    if (Number(incoming.headers["content-length"]) > this.limits.bodyBytes) throw this.tooLarge();
  }

  /** `body` is absent where the coding is one that Pleat cannot read. */
  async read(incoming: IncomingMessage, upload: Upload): Promise<{ raw: Buffer; body: Buffer | undefined }> {
    if (incoming.readableDidRead) {
      const message = "An earlier handler has read this request's body. Mount Pleat before any body parser.";
      throw new ApiError(500, "body_already_read", message);
    }
    this.check(incoming);
    upload.claim.check({ buffers: Number(incoming.headers["content-length"] ?? 0) * BODY_COPIES });
    const raw = await this.#collect(incoming, upload);
    if (codingName(incoming.headers) === "zstd") return { raw, body: await this.#fromZstd(raw, upload) };
    const coding = codingOf(incoming.headers);
    if (!coding) return { raw, body: undefined };
    if (coding === "identity")
      return raw.subarray(0, 3).equals(BOM) ? { raw: raw.subarray(3), body: raw.subarray(3) } : { raw, body: raw };
    const inflated = coding.stream().end(raw);
    const body = await this.#collect(inflated, upload).catch((error: unknown) => {
      inflated.destroy();
      if (error instanceof ApiError) throw error;
      const message = "The request body is not compressed as its content-encoding header says.";
      throw new ApiError(400, "invalid_encoding", message);
    });
    return { raw, body };
  }

  tooLarge(): ApiError {
    const message = `The request body is over Pleat's limit of ${this.limits.bodyBytes.toLocaleString("en")} bytes, which pleat.limits.bodyBytes sets.`;
    return new ApiError(413, "request_too_large", message);
  }

  async #fromZstd(raw: Buffer, upload: Upload): Promise<Buffer> {
    const check = (least: number) => {
      // This throws once the client has left.
      upload.add(0);
      upload.claim.check({ buffers: least * BODY_COPIES });
    };
    const body = await decodeZstd(raw, this.limits.bodyBytes, check).catch((error: unknown) => {
      if (!(error instanceof ZstdError)) throw error;
      throw new ApiError(400, "invalid_encoding", `The request body cannot be read as zstd: it ${error.message}.`);
    });
    if (!body) throw this.tooLarge();
    upload.add(body.length);
    return body;
  }

  /** Bytes are counted as they come, so that a client which only announces them holds nothing. */
  #collect(source: Readable, upload: Upload): Promise<Buffer> {
    return readAll(source, (size, added) => {
      if (size > this.limits.bodyBytes) throw this.tooLarge();
      upload.add(added);
    });
  }
}
