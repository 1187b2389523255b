import { type Context, Hono } from "hono";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { chiefDialect } from "../dialects/index.js";
import { ApiError } from "../errors.js";
import { asApiError, DASHBOARD, type Deps, type Env } from "./context.js";
import { conversationRoutes } from "./conversations.js";
import { lateDashboard } from "./late-dashboard.js";
import { locator, proxyRoots } from "./locate.js";
import { mcpRoute } from "./mcp.js";
import { guardOrigins } from "./origins.js";
import { proxy } from "./proxy.js";
import { searchRoute } from "./search.js";
import { refuseWebSockets } from "./websockets.js";

const NO_ROUTE = new ApiError(
  404,
  "not_found",
  "Pleat has no such route. Its base URL ends in /v1 for OpenAI's clients, and has no path for Anthropic's and Ollama's.",
);

export function createApp(deps: Deps): Hono<Env> {
  const { settings, archive, metrics } = deps;
  const app = new Hono<Env>();
  const [relay, origins, noWebSockets] = [proxy(deps), guardOrigins(settings), refuseWebSockets()];
  const locate = locator();
  const errorBody = ({ req, env }: Context<Env>, error: ApiError) =>
    chiefDialect(locate(req.method, env.ownUrl ?? req.url, env.incoming.headers).api).errorBody(error);

  // Probes come by any host name, and tell nothing about anyone. The `ollama` command starts with one of `/`.
  app.get("/", (c) => c.text("Pleat is running.\n"));
  app.get("/healthz", (c) => c.json({ status: "ok" }));
  app.get("/readyz", async (c) => {
    if (!deps.accepting()) return c.json({ status: "stopping" }, 503);
    // A replica without its store still answers requests, so it stays in rotation.
    const store = await archive.health();
    return c.json({ status: store === "ok" ? "ok" : "degraded", store });
  });
  app.get("/metrics", origins, async (c) => {
    const { type, text } = await metrics.exposition();
    return c.body(text, 200, { "content-type": type });
  });

  for (const root of proxyRoots()) app.all(`/${root}/*`, origins, noWebSockets, relay);
  app.use("/pleat/*", origins);
  app.route("/pleat/conversations", conversationRoutes(deps));
  app.get("/pleat/search", searchRoute(deps));
  app.all("/pleat/mcp", mcpRoute(deps));
  app.all(`${DASHBOARD}/*`, lateDashboard(deps));

  app.notFound((c) => c.json(errorBody(c, NO_ROUTE), 404));
  app.onError((error, c) => {
    const known = asApiError(error, deps, deps.log);
    if (known.retryAfterSeconds) c.header("retry-after", String(known.retryAfterSeconds));
    return c.json(errorBody(c, known), known.status as ContentfulStatusCode);
  });
  return app;
}
