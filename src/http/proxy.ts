import { randomUUID } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { Transform } from "node:stream";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import type { Handler } from "hono";
import type { Logger } from "pino";
import { dialects } from "../dialects/index.js";
import { ApiError } from "../errors.js";
import type { ClientCall } from "../request/turn.js";
import { hashOfKey } from "../tenants.js";
import { type HeaderMap, single } from "../upstream/headers.js";
import type { UrlParts } from "../upstream/target.js";
import { credentialIn } from "./access.js";
import { Bodies, type Claim } from "./body.js";
import { asApiError, type Deps, type Env } from "./context.js";
import { RateLimit } from "./rate.js";
import { NodeResponseWriter } from "./response-writer.js";

const LABEL_HEADERS = ["x-conversation-id", "x-session-id", "x-thread-id", "x-session-affinity", "x-openwebui-chat-id"];
const LONGEST_LABEL = 256;
/** `/v1/<route>`, or the `/openai/...` that deployment-style clients put after an endpoint. */
const ROUTE = /\/(v1|openai)\/((?:v1\/)?(?:deployments\/[^/]+\/)?)(.*)$/;

/** Serves everything below `/v1`: turns through the pipeline, and the rest as it comes. */
export function proxy(deps: Deps): Handler<Env> {
  const { pipeline, passThrough, settings, access, log } = deps;
  const { limits, routes } = settings;
  const bodies = new Bodies(limits);
  const rate = limits.requestsPerMinute === undefined ? undefined : new RateLimit(limits.requestsPerMinute);
  const routesByModel = routes.configured.size + routes.aliases.size > 0;

  async function handle(
    url: string,
    incoming: IncomingMessage,
    writer: NodeResponseWriter,
    claim: Claim,
    requestLog: Logger,
  ): Promise<void> {
    const { method = "GET", headers } = incoming;
    const { place, path } = locate(url);
    const caller = await access.identify(incoming);
    rate?.spend(hashOfKey(caller.account + credentialIn(headers)));
    const arrival = { caller, place, path, method, signal: writer.signal };

    const dialect = method === "POST" ? dialects.find((known) => known.path === path) : undefined;
    if (!dialect && !(routesByModel && headers["content-type"]?.includes("json"))) {
      bodies.check(incoming);
      return passThrough({ ...arrival, raw: bounded(incoming, limits.bodyBytes, bodies) }, writer);
    }
    const { raw, body } = await bodies.read(incoming, claim);
    if (!dialect || !body) return passThrough({ ...arrival, raw, body }, writer);
    const call = {
      ...arrival,
      ...parseHeaders(headers),
      dialect,
      raw,
      body,
      arrivedAt: performance.now(),
      log: requestLog,
    };
    return call.stored ? pipeline.serveStored(call, writer) : pipeline.serve(call, writer);
  }

  return async (c) => {
    const { incoming, outgoing } = c.env;
    const [writer, claim, started] = [new NodeResponseWriter(outgoing), bodies.claim(), performance.now()];
    const requestId = randomUUID();
    const requestLog = log.child({ requestId });
    outgoing.setHeader("x-pleat-request-id", requestId);
    try {
      await handle(c.req.url, incoming, writer, claim, requestLog);
    } catch (error) {
      if (!writer.signal.aborted) writer.fail(asApiError(error, deps, requestLog));
    } finally {
      claim.release();
    }
    const facts = {
      status: writer.signal.aborted ? 499 : outgoing.statusCode,
      action: outgoing.getHeader("x-pleat-action"),
    };
    requestLog.info({ ...facts, ms: Math.round(performance.now() - started) }, "request");
    return RESPONSE_ALREADY_SENT;
  };
}

function locate(url: string): { place: UrlParts; path: string } {
  const [start, queryAt] = [url.indexOf("/", url.indexOf("//") + 2), url.indexOf("?")];
  const [, root, middle = "", path = ""] = ROUTE.exec(url.slice(start, queryAt < 0 ? undefined : queryAt)) ?? [];
  // An upstream that decodes before it resolves would be led out of its base URL.
  if (/(?:^|\/|\\|%2f|%5c)(?:\.|%2e){2}(?:$|\/|\\|%2f|%5c)/i.test(middle + path))
    throw new ApiError(400, "invalid_path", "The path must not contain `..`.");
  const prefix = root === "openai" || middle.startsWith("deployments/") ? `/openai/${middle}` : middle;
  return { place: { prefix, query: queryAt < 0 ? "" : url.slice(queryAt) }, path };
}

function parseHeaders(headers: HeaderMap): Pick<ClientCall, "label" | "compaction" | "stored"> {
  const label = LABEL_HEADERS.map((name) => single(headers[name])).find(Boolean);
  const compaction = single(headers["x-pleat-compaction"])?.toLowerCase() || "auto";
  const history = single(headers["x-pleat-history"])?.toLowerCase();
  const refuse = (message: string) => new ApiError(400, "invalid_header", message);
  if (label && label.length > LONGEST_LABEL) throw refuse(`A conversation id has at most ${LONGEST_LABEL} characters.`);
  if (compaction !== "auto" && compaction !== "off" && compaction !== "force")
    throw refuse("x-pleat-compaction is `off` or `force`.");
  if (history && history !== "stored") throw refuse("x-pleat-history is `stored`, or left out.");
  return { label, compaction, stored: history === "stored" };
}

/** The body as a stream that undici may destroy without closing the client's connection. */
function bounded(incoming: IncomingMessage, most: number, bodies: Bodies): Transform | null {
  if (!incoming.headers["transfer-encoding"] && !Number(incoming.headers["content-length"])) return null;
  let size = 0;
  const counted = new Transform({
    transform(chunk: Buffer, _encoding, done) {
      size += chunk.length;
      done(size > most ? bodies.tooLarge() : null, chunk);
    },
  });
  return incoming.pipe(counted.on("error", () => incoming.resume()));
}
