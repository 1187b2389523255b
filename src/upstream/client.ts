import type { Dispatcher } from "undici";
import type { Probe } from "../../providers/provider.js";
import type { Upstream } from "../config/settings.js";
import type { Dialect } from "../dialects/dialect.js";
import { ApiError, causeOf } from "../errors.js";
import { Connections, type Outgoing } from "./connections.js";
import { ownCallHeaders } from "./headers.js";
import { type Target, urlOf, usualPlace } from "./target.js";

export type UpstreamResponse = Dispatcher.ResponseData;

const PROBE_MS = 2000;

/** Calls to every upstream. Redirects are relayed and never followed. */
export class UpstreamClient {
  readonly #connections = new Connections();

  send(target: Target, path: string, request: Outgoing) {
    return this.#request(urlOf(target, path), target.upstream.timeoutMs, request);
  }

  /** A call of Pleat's own. */
  ask(
    target: Target,
    { api, path }: Pick<Dialect, "api" | "path">,
    purpose: string,
    body: Buffer,
    signal: AbortSignal,
  ): Promise<UpstreamResponse> {
    const { marker } = api;
    const headers = {
      ...(marker && { [marker.header]: marker.value }),
      ...ownCallHeaders(target.headers),
      "content-type": "application/json",
      "x-pleat-purpose": purpose,
    };
    const place = api === target.api ? target : { ...target, ...usualPlace(api) };
    return this.send(place, path, { method: "POST", headers, body, signal });
  }

  /** `heard` is told each answer's status. */
  probe(target: Target, heard?: (status: number) => void): Probe {
    return async (path, { body, headers: overrides, timeoutMs = PROBE_MS } = {}) => {
      const all = {
        ...ownCallHeaders(target.headers),
        ...(body && { "content-type": "application/json" }),
        ...overrides,
      };
      const headers = Object.fromEntries(Object.entries(all).filter(([, value]) => value));
      const request = {
        method: body ? "POST" : "GET",
        headers,
        body: body ? JSON.stringify(body) : null,
        signal: AbortSignal.timeout(timeoutMs),
      };
      try {
        const response = await this.#request(new URL(path, `${target.upstream.baseUrl}/`).href, undefined, request);
        heard?.(response.statusCode);
        return response.statusCode < 300 ? await response.body.json() : void (await response.body.dump());
      } catch {
        return undefined;
      }
    };
  }

  close(): Promise<void> {
    return this.#connections.close();
  }

  /** Without a timeout of 0, undici gives up on a silent model after 300 s. */
  #request(url: string, timeoutMs: number | undefined, request: Outgoing) {
    const pathAt = url.indexOf("/", url.indexOf("//") + 2);
    const timeout = timeoutMs ?? 0;
    return this.#connections.request({
      origin: url.slice(0, pathAt),
      path: url.slice(pathAt),
      headersTimeout: timeout,
      bodyTimeout: timeout,
      ...request,
    });
  }
}

export function upstreamError({ baseUrl, timeoutMs }: Upstream, error: unknown): ApiError {
  if (error instanceof ApiError) return error;
  const cause = causeOf(error);
  if (cause === "UND_ERR_HEADERS_TIMEOUT" || cause === "UND_ERR_BODY_TIMEOUT") {
    const message = `The upstream ${baseUrl} was silent for ${(timeoutMs ?? 0) / 1000} s, its timeoutSeconds.`;
    return new ApiError(504, "upstream_timeout", message);
  }
  return new ApiError(
    502,
    "upstream_unreachable",
    `Pleat got no answer from the upstream ${baseUrl} (${cause}). Check that it is running and that the URL is right.`,
  );
}
