import type { Handler } from "hono";
import { asApiError, type Deps, type Env } from "./context.js";
import { readerOf } from "./conversations.js";
import { limitPerKey } from "./rate.js";

const ADVICE = "The MCP client must send Pleat the same key and x-pleat-scope as the model's requests do.";

/** `/pleat/mcp`: the tools with which a model looks things up in its caller's conversations. */
export function mcpRoute(deps: Deps): Handler<Env> {
  const { access, lookups, settings, log } = deps;
  // An allowance of its own, so that lookups never cost a turn its place.
  const spend = limitPerKey(settings.limits.requestsPerMinute, access);
  const explain = (error: unknown) => asApiError(error, deps, log).message;
  return async (c) => {
    const { caller, tenant } = await readerOf(c, access);
    spend(caller);
    const { answerHttp } = await import("../mcp/tools.js");
    return answerHttp({ lookups, reader: { tenant, advice: ADVICE }, explain }, c.req.raw);
  };
}
