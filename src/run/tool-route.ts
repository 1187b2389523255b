import { timingSafeEqual } from "node:crypto";
import { getRequestListener } from "@hono/node-server";
import type { Logger } from "pino";
import type { ToolServer } from "../clients/inside/ticket.js";
import { chat } from "../dialects/chat/index.js";
import { ApiError, causeOf, internalError } from "../errors.js";
import type { Lookups } from "../mcp/lookups.js";
import type { Assembled } from "../pleat.js";
import { hashOfKey } from "../tenants.js";

const NO_TOKEN = new ApiError(401, "invalid_api_key", "These tools are only for the app that this run has started.");
const ADVICE = "Only the conversations of this app's tenant can be read.";

const digestOf = (header: string) => Buffer.from(hashOfKey(header));

/**
 * Serves an app the tools that look up folded messages. A signed address can show in a process listing, so this takes
 * a token. It reads as the tenant of the app's last turn, which a Pleat key or a scope may have chosen.
 */
export class ToolRoute {
  constructor(
    private readonly server: () => ToolServer | undefined,
    private last: { lookups: Lookups; tenant: string },
    private readonly log: Logger,
  ) {}

  /** The proxy that took the last turn has that conversation's index already. */
  follow(proxy: Assembled): Assembled {
    proxy.turns.on("answered", ({ conversation }) => {
      this.last = { lookups: proxy.lookups, tenant: conversation.tenant };
    });
    return proxy;
  }

  readonly listener = getRequestListener((request) => this.#answer(request), { overrideGlobalObjects: false });

  async #answer(request: Request): Promise<Response> {
    const [wanted, shown] = [this.server()?.headers.Authorization, request.headers.get("authorization") ?? ""];
    if (!wanted || !timingSafeEqual(digestOf(shown), digestOf(wanted)))
      return Response.json(chat.errorBody(NO_TOKEN), { status: NO_TOKEN.status });
    const { answerHttp } = await import("../mcp/tools.js");
    const { lookups, tenant } = this.last;
    return answerHttp({ lookups, reader: { tenant, advice: ADVICE }, explain: this.#explain }, request);
  }

  readonly #explain = (error: unknown) => {
    if (error instanceof ApiError) return error.message;
    this.log.error({ cause: causeOf(error) }, "lookup failed");
    return internalError().message;
  };
}
