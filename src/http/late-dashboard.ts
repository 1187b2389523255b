import { type Handler, Hono } from "hono";
import { getPath } from "hono/utils/url";
import { DASHBOARD, type Deps, type Env } from "./context.js";

type Inner = { Bindings: Env["Bindings"] & { notFound: () => Response | Promise<Response> } };

/** The dashboard, loaded by its first visitor. */
export function lateDashboard(deps: Deps): Handler<Env> {
  const load = async () => {
    const { dashboardRoutes } = await import("./dashboard.js");
    return new Hono<Inner>({ getPath: (raw, options) => getPath({ url: options?.env?.ownUrl ?? raw.url } as Request) })
      .route(DASHBOARD, dashboardRoutes(deps))
      .notFound((c) => c.env.notFound());
  };
  let pages: ReturnType<typeof load> | undefined;
  return async (c) => {
    pages ??= load();
    return (await pages).fetch(c.req.raw, { ...c.env, notFound: () => c.notFound() });
  };
}
