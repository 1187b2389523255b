import type { MiddlewareHandler } from "hono";
import type { Settings } from "../config/settings.js";
import { isLoopback } from "../config/urls.js";
import { ApiError } from "../errors.js";
import { hostnameIn } from "./access.js";
import { DASHBOARD, type Env } from "./context.js";

const SHOWN_HEADERS = "*, x-conversation-id, x-request-id, retry-after";

/** Keeps web pages out: a page can make the user's browser call a loopback port, by name or through DNS rebinding. */
export function guardOrigins({ host, access }: Settings): MiddlewareHandler<Env> {
  const allowedHosts = access.allowedHosts.map((name) => name.toLowerCase());
  const checksHost = isLoopback(host);
  return async (c, next) => {
    const { incoming, outgoing } = c.env;
    const { origin, host: addressed, "sec-fetch-site": site, "sec-fetch-mode": mode } = incoming.headers;
    const hostname = hostnameIn(incoming);
    if (checksHost && !isLoopback(hostname) && !allowedHosts.includes(hostname)) {
      throw new ApiError(
        403,
        "host_not_allowed",
        "Pleat listens on loopback and was called by another host name. Add it to pleat.allowedHosts if it is yours.",
      );
    }
    // An allowed origin may call the API with a key of its own, but not the dashboard, which may need no key.
    const dashboard = c.req.path.startsWith(DASHBOARD);
    const listed =
      origin !== undefined && !dashboard && (access.corsOrigins.includes(origin) || access.corsOrigins.includes("*"));
    const own =
      origin === undefined
        ? site !== "cross-site" && site !== "same-site"
        : site === "same-origin" || origin.split("//")[1] === addressed;
    const following = mode === "navigate" && incoming.method === "GET" && dashboard;
    if (!listed && !own && !following) {
      const message = "Calls from web pages are refused. Add the page's origin to pleat.cors.origins to allow them.";
      throw new ApiError(403, "origin_not_allowed", message);
    }
    if (!listed) return next();
    outgoing
      .setHeader("access-control-allow-origin", origin)
      .setHeader("access-control-expose-headers", SHOWN_HEADERS)
      .setHeader("vary", "origin");
    if (incoming.method !== "OPTIONS") return next();
    return c.body(null, 204, {
      "access-control-allow-methods": "GET, POST, DELETE",
      "access-control-allow-headers": incoming.headers["access-control-request-headers"] ?? "",
      "access-control-max-age": "600",
    });
  };
}
