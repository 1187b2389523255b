import { randomUUID } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { Transform } from "node:stream";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import type { Handler } from "hono";
import type { Logger } from "pino";
import { idHeaders, subagentHeaders } from "../clients/index.js";
import { chiefDialect } from "../dialects/index.js";
import { ApiError } from "../errors.js";
import { Claim } from "../request/memory.js";
import { onCompactRoute } from "../request/provider-compaction.js";
import type { ClientCall } from "../request/turn.js";
import { unread } from "../turn/passthrough.js";
import { type HeaderMap, single } from "../upstream/headers.js";
import type { Destination } from "../upstream/target.js";
import { Bodies, type Upload } from "./body.js";
import { asApiError, type Deps, type Env } from "./context.js";
import { isAstray, locator } from "./locate.js";
import { limitPerKey } from "./rate.js";
import { NodeResponseWriter } from "./response-writer.js";

const LONGEST_LABEL = 256;
/** An upstream that decodes a path before it resolves it would be led out of its base URL. */
const DOT_DOT = /(?:^|\/|\\|%2f|%5c)(?:\.|%2e){2}(?:$|\/|\\|%2f|%5c)/i;

/** Serves the upstream's routes: turns through the pipeline, and the rest as it comes. */
export function proxy(deps: Deps): Handler<Env> {
  const { pipeline, passThrough, settings, access } = deps;
  const { limits, routes } = settings;
  const [bodies, locate] = [new Bodies(limits), locator()];
  const spend = limitPerKey(limits.requestsPerMinute, access);
  const routesByModel = routes.configured.size + routes.aliases.size > 0;
  const storeYields = settings.databaseUrl !== undefined;

  async function handle(
    incoming: IncomingMessage,
    to: Destination,
    writer: NodeResponseWriter,
    upload: Upload,
    log: Logger,
  ) {
    const [{ method = "GET", headers }, { place, path, dialect }] = [incoming, to];
    if (DOT_DOT.test(place.prefix + path)) throw new ApiError(400, "invalid_path", "The path must not contain `..`.");
    const caller = await access.identify(incoming);
    spend(caller);
    const arrival = { ...to, caller, method, signal: writer.signal };

    const own = !dialect && method === "POST" && isAstray(to) ? unread("route", log) : undefined;
    if (!dialect && !(routesByModel && headers["content-type"]?.includes("json"))) {
      bodies.check(incoming);
      return passThrough({ ...arrival, raw: bounded(incoming, limits.bodyBytes, bodies) }, writer, own);
    }
    const { raw, body } = await bodies.read(incoming, upload);
    if (!dialect || !body)
      return passThrough({ ...arrival, raw, body }, writer, dialect ? unread("encoding", log) : own);
    const [{ claim }, arrivedAt] = [upload, performance.now()];
    const call = { raw, body, claim, arrivedAt, log, ...arrival, ...parseHeaders(headers), dialect };
    if (path === dialect.countPath) return pipeline.serveCount(call, writer);
    if (onCompactRoute(call)) return pipeline.serveCompaction(call, writer);
    return call.stored ? pipeline.serveStored(call, writer) : pipeline.serve(call, writer);
  }

  return async (c) => {
    const { incoming, outgoing } = c.env;
    const [writer, claim, started] = [new NodeResponseWriter(outgoing), new Claim(storeYields), performance.now()];
    const [to, requestId] = [locate(c.req.method, c.env.ownUrl ?? c.req.url, incoming.headers), randomUUID()];
    const log = deps.log.child({ requestId });
    outgoing.setHeader("x-pleat-request-id", requestId);
    const upload = bodies.upload(claim);
    // A client that leaves gives back its bytes at once. Its memory is free once the step in hand has ended.
    outgoing.once("close", upload.release);
    try {
      await handle(incoming, to, writer, upload, log);
    } catch (error) {
      if (!writer.signal.aborted) writer.fail(asApiError(error, deps, log), to.dialect ?? chiefDialect(to.api));
    } finally {
      upload.release();
      claim.release();
    }
    const status = writer.signal.aborted ? 499 : outgoing.statusCode;
    log.info(
      { status, action: outgoing.getHeader("x-pleat-action"), ms: Math.round(performance.now() - started) },
      "request",
    );
    return RESPONSE_ALREADY_SENT;
  };
}

function parseHeaders(headers: HeaderMap): Pick<ClientCall, "label" | "compaction" | "stored"> {
  const [id, subagent] = [idHeaders, subagentHeaders].map((names) =>
    names.map((name) => single(headers[name])).find(Boolean),
  );
  const label = id && subagent ? `${id}:${subagent}` : id;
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
