import { unescape as decodePath } from "node:querystring";
import type { Readable } from "node:stream";
import type { Logger } from "pino";
import { apis } from "../../providers/apis.js";
import type { Routes } from "../config/settings.js";
import { ApiError } from "../errors.js";
import { JsonError, memberBytes, parseBytes, withMembers } from "../json/bytes.js";
import { asText } from "../json/values.js";
import type { Unread } from "../request/request.js";
import { type UpstreamClient, upstreamError } from "../upstream/client.js";
import { type HeaderMap, responseHeaders } from "../upstream/headers.js";
import { type Arrival, type Caller, holdsSecret, permittedTarget, type Target } from "../upstream/target.js";
import type { ResponseWriter } from "./relay.js";

/** `raw` is as sent. `body` is that decompressed, where Pleat has looked into it. What is `rewritten` goes in its place. */
type Relayed = Arrival & { raw: Buffer | Readable | null; body?: Buffer | undefined; rewritten?: Buffer | undefined };
export type PassThrough = (relayed: Relayed, writer: ResponseWriter, ownHeaders?: HeaderMap) => Promise<void>;

/** A longer value names no model, and may take far more memory to parse than to relay. */
const LONGEST_MODEL_JSON = 8192;
const NO_LISTING =
  "All tenants share the operator's account at the provider, so only the admin token may list what it stores. Ask for an item by its id.";
const NO_MANAGEMENT =
  "This upstream is shared, so only the admin token may pull, create, copy, push or delete its models, or use its other controls. Ask the operator.";

/** Logs why a turn goes upstream with no compaction to be had, and gives the headers that tell the client. */
export function unread(reason: Unread, log: Logger): HeaderMap {
  log.warn({ reason }, "request relayed unread");
  return { "x-pleat-action": "none", "x-pleat-unread": reason };
}

/** Relays requests that Pleat does not compact, piping each response as it comes. */
export function passingThrough(client: UpstreamClient, routes: Routes): PassThrough {
  return async (relayed, writer, ownHeaders) => {
    const { method, path, raw, rewritten, body, signal, caller } = relayed;
    const model = body ? modelIn(body) : "";
    const target = permittedTarget(routes, model, relayed);
    const own = ownRouteOf(target, path);
    if (own && !own.shared && sharesUpstream(caller)) throw new ApiError(403, "management_not_allowed", NO_MANAGEMENT);
    if (!own?.shared && caller.sharesKeys && holdsSecret(target.upstream) && listsAccount(relayed))
      throw new ApiError(403, "listing_not_allowed", NO_LISTING);
    const routed = body && target.model !== model ? withMembers(rewritten ?? body, { model: target.model }) : rewritten;
    const length = raw && !Buffer.isBuffer(raw) && { "content-length": caller.headers["content-length"] };
    const headers = { ...target.headers, ...(routed ? { "content-encoding": undefined } : length) };
    const request = { method, headers, body: routed ?? raw, signal };
    const response = await client.send(target, path, request).catch((error: unknown) => {
      throw upstreamError(target.upstream, error);
    });
    writer.head(response.statusCode, { ...responseHeaders(response.headers), ...ownHeaders });
    try {
      if (response.headers["content-length"] === undefined) await writer.write("");
      for await (const chunk of response.body) await writer.write(chunk);
      writer.end();
    } catch {
      writer.break();
    }
  };
}

/** Set for a route beside a server's controls. Where the base URL has no `/v1`, a path below `/v1` leads there too. */
function ownRouteOf({ upstream, prefix }: Target, path: string): { shared: boolean } | undefined {
  const reached =
    prefix === "" && !upstream.baseUrl.endsWith("/v1") ? `/${decodePath(path).replace(/^\/+/, "")}` : prefix + path;
  const own = apis.find((api) => api.own && reached.startsWith(`/${api.own.root}/`))?.own;
  return own && { shared: own.shared.test(reached.slice(own.root.length + 2)) };
}

/** Anyone but the admin, and the person on whose machine Pleat runs. */
function sharesUpstream({ trusted, sharesKeys, bringsKey, headers }: Caller): boolean {
  return !trusted || sharesKeys || (bringsKey && (headers["x-forwarded-for"] ?? headers.forwarded) !== undefined);
}

/** A read that names no id, such as `GET /files`. The list of models is nobody's secret. */
function listsAccount({ method, path }: Relayed): boolean {
  const isId = (segment: string) => /^[\w-]+$/.test(segment) && /[-_][a-z]*[\dA-Z]/.test(segment);
  return method === "GET" && !/^models(?:\/|$)/.test(path) && !path.split("/").some(isId);
}

function modelIn(body: Buffer): string {
  try {
    const model = memberBytes(body, "model");
    return asText(model && model.length <= LONGEST_MODEL_JSON ? parseBytes(model) : undefined);
  } catch (error) {
    if (error instanceof JsonError) return "";
    throw error;
  }
}
