import type { MiddlewareHandler } from "hono";
import { ApiError } from "../errors.js";
import type { Env } from "./context.js";
import { locator } from "./locate.js";

const USE_POST = new ApiError(426, "websocket_not_supported", "Pleat takes no WebSocket on this route. Use POST.");

/**
 * Turns down a WebSocket on a route that Pleat folds. A client such as Codex turns to POST at once on a 426, and
 * retries any other status. It asks for no key and counts towards no rate, since those refusals would be retried too.
 */
export function refuseWebSockets(): MiddlewareHandler<Env> {
  const locate = locator();
  return async (c, next) => {
    const asked = c.req.method === "GET" && /\bwebsocket\b/i.test(c.env.incoming.headers.upgrade ?? "");
    const dialect = asked && locate("POST", c.env.ownUrl ?? c.req.url, {}).dialect;
    if (!dialect) return next();
    // A host that serves WebSockets of its own gives no Node response to write to. RFC 9110 demands the headers.
    return c.json(dialect.errorBody(USE_POST), 426, { upgrade: "HTTP/1.1", connection: "upgrade" });
  };
}
