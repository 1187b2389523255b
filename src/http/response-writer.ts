import type { OutgoingHttpHeaders, ServerResponse } from "node:http";
import type { Dialect } from "../dialects/dialect.js";
import type { ApiError } from "../errors.js";
import type { ResponseWriter } from "../turn/relay.js";
import type { HeaderMap } from "../upstream/headers.js";

/** Node's fetch gives up on a silent response after 300 s, and many gateways after 60. */
const HEARTBEAT_MS = 15_000;

/** Writes straight to Node's response, which costs a fraction of a web `Response`. */
export class NodeResponseWriter implements ResponseWriter {
  early = false;
  readonly #left = new AbortController();
  #heartbeat: NodeJS.Timeout | undefined;

  constructor(private readonly response: ServerResponse) {
    response.once("close", () => {
      clearInterval(this.#heartbeat);
      if (!response.writableFinished) this.#left.abort();
    });
    if (!response.socket) closeWithConnection(response);
  }

  /** Aborts when the client leaves. */
  get signal(): AbortSignal {
    return this.#left.signal;
  }

  expectWait({ framing }: Dialect, headers: HeaderMap): void {
    if (this.signal.aborted) return;
    const own = { "content-type": `${framing.contentType}; charset=utf-8`, "cache-control": "no-cache" };
    this.#heartbeat ??= setInterval(() => {
      if (!this.early) this.#writeHead(200, { ...own, ...headers });
      this.early = true;
      this.response.write(framing.comment("waiting"));
    }, HEARTBEAT_MS);
  }

  head(status: number, headers: HeaderMap): void {
    clearInterval(this.#heartbeat);
    if (!this.early) this.#writeHead(status, headers);
  }

  write(chunk: Buffer | string): Promise<void> | undefined {
    const { response } = this;
    if (chunk.length === 0) response.flushHeaders();
    if (chunk.length === 0 || response.write(chunk) || response.destroyed || this.signal.aborted) return undefined;
    return new Promise((resume) => {
      const done = () => {
        response.off("drain", done).off("close", done);
        resume();
      };
      response.on("drain", done).on("close", done);
    });
  }

  end(chunk?: Buffer | string): void {
    clearInterval(this.#heartbeat);
    this.response.end(chunk);
  }

  /** What was written still goes out. The missing last chunk is what the client notices. */
  break(): void {
    this.response.flushHeaders();
    this.response.socket?.destroySoon();
  }

  fail(error: ApiError, dialect: Dialect): void {
    const retryAfter = error.retryAfterSeconds?.toString();
    if (this.early) this.end(dialect.errorFrame(dialect.errorBody(error)));
    else if (this.response.headersSent) this.break();
    else {
      this.head(error.status, { "content-type": "application/json", "retry-after": retryAfter });
      this.end(JSON.stringify(dialect.errorBody(error)));
    }
  }

  #writeHead(status: number, headers: HeaderMap): void {
    const given: OutgoingHttpHeaders = {};
    for (const name of Object.keys(headers)) if (headers[name] !== undefined) given[name] = headers[name];
    this.response.writeHead(status, given);
  }
}

/** Node tells nothing to a response that is still queued behind another on its connection. */
function closeWithConnection(response: ServerResponse): void {
  const [{ socket }, close] = [response.req, () => response.emit("close")];
  socket.once("close", close);
  response.once("socket", () => socket.off("close", close));
}
