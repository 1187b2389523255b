import type { HttpBindings } from "@hono/node-server";
import { type Context, Hono } from "hono";
import { getPath, splitRoutingPath } from "hono/utils/url";
import type { Env } from "./context.js";

/** Most hosts keep routes of their own there, and those come first. */
const HOSTS_ROOT = "api";

type Mounted = { Bindings: HttpBindings & { ownUrl: string; onward: () => Promise<Response> } };

/**
 * `routes` for a host's `route(path, app)`. They get a context of their own, without the host's path and parameters:
 * under `/v1/teams/:id`, Pleat would take both that `v1` and that `id` for its own.
 */
export function mountable(routes: Hono<Env>): Hono<{ Bindings: HttpBindings }> {
  const inner = new Hono<Mounted>({ getPath: (_, options) => getPath({ url: options?.env?.ownUrl } as Request) })
    .route("/", routes)
    .notFound((c) => c.env.onward());
  const app = new Hono<{ Bindings: HttpBindings }>();
  for (const root of new Set(routes.routes.flatMap(({ path }) => path.split("/")[1] || []))) {
    app.all(`/${root}/*`, async (c, next) => {
      if (root === HOSTS_ROOT && hostHasRoute(c)) return next();
      return inner.fetch(c.req.raw, { ...c.env, ownUrl: urlFrom(root, c), onward: () => next().then(() => c.res) });
    });
  }
  return app;
}

/** Whether a later route of the host's takes the request. Middleware for all its paths does not. */
function hostHasRoute({ req }: Context): boolean {
  const later = req.matchedRoutes.slice(req.routeIndex + 1);
  return later.some(({ method, path }) => method !== "ALL" || path.includes(`/${HOSTS_ROOT}`));
}

/** The request's URL from `root` on. The router's path is decoded, so it only tells how many segments to keep. */
function urlFrom(root: string, { req }: Context): string {
  // The helpers of `hono/route` fail on a context that the host's own copy of Hono made.
  const mountDepth = splitRoutingPath(req.routePath).length - 2;
  const routed = req.path.replace(/\/$/, "").split("/");
  const kept = routed.length - routed.indexOf(root, mountDepth + 1);
  const [, origin, path = "", end] = /^(\w+:\/\/[^/]*)([^?]*?)(\/?(?:\?.*)?)$/.exec(req.url) ?? [];
  return `${origin}/${path.split("/").slice(-kept).join("/")}${end}`;
}

/** The path under which a host has mounted Pleat, as the client wrote it. Express keeps that in `originalUrl`. */
export function mountPathOf<E extends Env>({ env, req }: Context<E>): string {
  const { incoming, ownUrl = req.url } = env;
  const asked = "originalUrl" in incoming ? String(incoming.originalUrl) : (incoming.url ?? "");
  const [whole, own] = [new URL(asked.replace(/^\/+/, "/"), req.url).pathname, new URL(ownUrl).pathname];
  // A link that starts with two slashes names another host.
  return whole.endsWith(own) ? whole.slice(0, -own.length).replace(/^\/+/, "/") : "";
}
