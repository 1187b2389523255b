import type { IncomingMessage } from "node:http";
import type { Readable } from "node:stream";
import type { Limits } from "../config/settings.js";
import { ApiError } from "../errors.js";
import { codingOf, readAll } from "../upstream/encoding.js";

const BOM = Buffer.from([0xef, 0xbb, 0xbf]);

/** The bytes that one request holds, counted against the limit for all until `release`. */
export interface Claim {
  grow(bytes: number): void;
  release(): void;
}

/** Reads request bodies within the limits. */
export class Bodies {
  #inFlight = 0;

  constructor(private readonly limits: Limits) {}

  claim(): Claim {
    let held = 0;
    return {
      grow: (bytes) => {
        if (this.#inFlight + bytes > this.limits.inFlightBytes && this.#inFlight > held) {
          const message = "Pleat holds as many request bytes as pleat.limits.inFlightBytes allows. Try again shortly.";
          throw new ApiError(503, "server_busy", message, 1);
        }
        this.#inFlight += bytes;
        held += bytes;
      },
      release: () => {
        this.#inFlight -= held;
        held = 0;
      },
    };
  }

  /** Refuses a body by its declared length, before any of it is read. */
  check(incoming: IncomingMessage): void {
    if (Number(incoming.headers["content-length"]) > this.limits.bodyBytes) throw this.tooLarge();
  }

  /** `body` is absent where the coding is one that Pleat cannot read. */
  async read(incoming: IncomingMessage, claim: Claim): Promise<{ raw: Buffer; body: Buffer | undefined }> {
    if (incoming.readableDidRead) {
      const message = "An earlier handler has read this request's body. Mount Pleat before any body parser.";
      throw new ApiError(500, "body_already_read", message);
    }
    this.check(incoming);
    const raw = await this.#collect(incoming, claim);
    const coding = codingOf(incoming.headers);
    if (!coding) return { raw, body: undefined };
    if (coding === "identity")
      return raw.subarray(0, 3).equals(BOM) ? { raw: raw.subarray(3), body: raw.subarray(3) } : { raw, body: raw };
    const inflated = coding.stream().end(raw);
    const body = await this.#collect(inflated, claim).catch((error: unknown) => {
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

  /** Bytes are claimed as they come, so that a client which only announces them holds nothing. */
  #collect(source: Readable, claim: Claim): Promise<Buffer> {
    return readAll(source, (size, added) => {
      if (size > this.limits.bodyBytes) throw this.tooLarge();
      claim.grow(added);
    });
  }
}
