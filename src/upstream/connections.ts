import { subscribe } from "node:diagnostics_channel";
import type { Socket } from "node:net";
import { addAbortSignal, Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { Agent, type DiagnosticsChannel, type Dispatcher, EnvHttpProxyAgent } from "undici";
import { isThisMachine } from "../config/urls.js";
import { causeOf } from "../errors.js";
import type { HeaderMap } from "./headers.js";

export interface Outgoing {
  method: string;
  headers: HeaderMap;
  body: Buffer | string | Readable | null;
  signal: AbortSignal;
}
type Call = Outgoing & { origin: string; path: string; headersTimeout: number; bodyTimeout: number };

const PROXY_VARIABLES = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"];
/** A streamed body up to this size is gathered first, so that it can be sent twice. */
const GATHERED_BYTES = 256 * 1024;
const CONNECTION_ENDED = ["UND_ERR_SOCKET", "ECONNRESET", "EPIPE", "ETIMEDOUT"];

/** curl and most others take a proxy that is written without a scheme. */
function proxyAgent(): EnvHttpProxyAgent {
  const { http_proxy, HTTP_PROXY, https_proxy, HTTPS_PROXY } = process.env;
  const url = (value: string | undefined) => value?.replace(/^(?!$|\w+:\/\/)/, "http://");
  return new EnvHttpProxyAgent({
    httpProxy: url(http_proxy ?? HTTP_PROXY),
    httpsProxy: url(https_proxy ?? HTTPS_PROXY),
  });
}

/** Kept-alive connections to the upstreams, through the environment's proxy unless the upstream is on this machine. */
export class Connections {
  readonly #direct = new Agent();
  readonly #proxied = PROXY_VARIABLES.some((name) => process.env[name]) ? proxyAgent() : undefined;

  /** An upstream may close an idle connection just as it is reused. That call is made once more. */
  async request(call: Call): Promise<Dispatcher.ResponseData> {
    const { body, headers, signal } = call;
    if (body instanceof Readable) {
      if (!(Number(headers["content-length"]) <= GATHERED_BYTES)) return this.#onNewConnection(call);
      return this.request({ ...call, body: await buffer(addAbortSignal(signal, body)) });
    }
    try {
      return await this.#poolFor(call).request(call);
    } catch (error) {
      if (!(error instanceof Error && staleErrors.has(error))) throw error;
      return this.#onNewConnection(call);
    }
  }

  async close(): Promise<void> {
    await Promise.all([this.#direct.destroy(), this.#proxied?.destroy()]);
  }

  #poolFor({ origin }: Call): Dispatcher {
    return this.#proxied && !isThisMachine(origin) ? this.#proxied : this.#direct;
  }

  /** From a pool of its own, since an upstream that has closed one idle connection has often closed them all. */
  async #onNewConnection(call: Call): Promise<Dispatcher.ResponseData> {
    const pool = this.#poolFor(call) === this.#direct ? new Agent() : proxyAgent();
    try {
      return await pool.request(call);
    } finally {
      // It waits for the response's body.
      void pool.close();
    }
  }
}

// Undici's errors do not say which connection failed, or whether a response had begun. Its diagnostics channels do.
const usedSockets = new WeakSet<Socket>();
const reuses = new WeakMap<object, { socket: Socket; bytesRead: number }>();
/** The errors of calls whose reused connection ended before any byte of a response. */
const staleErrors = new WeakSet<Error>();

subscribe("undici:client:sendHeaders", (message) => {
  const { request, socket } = message as DiagnosticsChannel.ClientSendHeadersMessage;
  if (usedSockets.has(socket)) reuses.set(request, { socket, bytesRead: socket.bytesRead });
  else usedSockets.add(socket);
});

subscribe("undici:request:error", (message) => {
  const { request, error } = message as DiagnosticsChannel.RequestErrorMessage;
  const reuse = reuses.get(request);
  if (reuse && reuse.socket.bytesRead === reuse.bytesRead && CONNECTION_ENDED.includes(causeOf(error)))
    staleErrors.add(error);
});
