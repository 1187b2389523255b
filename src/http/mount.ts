import type { HttpBindings } from "@hono/node-server";
import { type Context, Hono } from "hono";
import type { RouterRoute } from "hono/types";
import { getPath, splitRoutingPath } from "hono/utils/url";
import { apis } from "../../providers/apis.js";
import type { Env } from "./context.js";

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
      const ownUrl = urlFrom(root, c);
      if (isHosts(root, ownUrl, c)) return next();
      return inner.fetch(c.req.raw, { ...c.env, ownUrl, onward: () => next().then(() => c.res) });
    });
  }
  return app;
}

/** Most hosts have routes of their own below a root such as `/api`. Pleat takes only those that it knows and the host lacks. */
function isHosts(root: string, url: string, { req }: Context): boolean {
  const own = apis.find((api) => api.own?.root === root)?.own;
  if (!own) return false;
  const path = new URL(url).pathname.slice(root.length + 2);
  // Middleware takes every method and a second argument.
  const answers = ({ method, path, handler }: RouterRoute) =>
    method !== "ALL" || handler.length < 2 || !path.endsWith("*");
  return (
    !(own.shared.test(path) || own.controls.test(path)) || req.matchedRoutes.slice(req.routeIndex + 1).some(answers)
  );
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
