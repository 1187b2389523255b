import { redirectCalls, upstreamProvider } from "./redirect.js";
import { ticketIn } from "./ticket.js";

type Context = { model?: { api: string; compat?: object } };

/** The part of pi's `ExtensionAPI` that is used here. */
interface Pi {
  on(event: string, handler: (event: { reason?: string }, context: Context) => unknown): void;
  registerProvider(name: string, config: object): void;
  /** Older versions have no MCP. */
  registerMcpServer?(name: string, config: object): void;
}

const FOLDED = /^(?:anthropic-messages|openai-completions|mistral-conversations|.*-responses)$/;
/** Pleat knows the real window. pi would lower its output cap to fit a smaller one. */
const MODEL = { reasoning: false, input: ["text", "image"], contextWindow: 1_000_000, maxTokens: 16_384 };
const FREE = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

export default async function pleat(pi: Pi): Promise<void> {
  const ticket = ticketIn(process.env);
  if (!ticket) return;
  redirectCalls(ticket);
  // A model in another format goes round Pleat, and still needs pi's compaction.
  pi.on("session_before_compact", ({ reason }, { model }) => ({
    cancel: reason !== "manual" && FOLDED.test(model?.api ?? ""),
  }));
  // With threads, pi sends only its new messages.
  pi.on("context", (_event, { model }) => {
    if (model?.api === "anthropic-messages") model.compat = { ...model.compat, supportsMessageThreads: false };
  });
  const { tools } = ticket;
  // By default, only its scripts could call them.
  if (tools) pi.registerMcpServer?.(tools.name, { url: tools.url, headers: tools.headers, exposure: "direct" });
  // Where the user has turned MCP off, pi calls a server an error unless somebody listens for this.
  if (tools) pi.on("mcp_servers_change", () => {});
  const offered = await upstreamProvider(ticket);
  if (!offered) return;
  const { ids, ...access } = offered;
  const models = ids.map((id) => ({ id, name: id, cost: FREE, ...MODEL }));
  pi.registerProvider("pleat", { ...access, api: "openai-completions", models });
}
