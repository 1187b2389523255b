import { redirectCalls, upstreamProvider } from "./redirect.js";
import { type ToolServer, ticketIn } from "./ticket.js";

/** The parts of opencode's config and of a call that are used here. */
type Config = {
  compaction?: object;
  provider?: Record<string, object>;
  mcp?: object;
  permission?: Record<string, unknown>;
};
type Call = { agent: string; model: { api: { npm: string } } };

const OTHER_FORMATS = /google|bedrock|cohere|gateway|gitlab|sap-ai/;

function connect(config: Config, tools: ToolServer): void {
  const server = { type: "remote", url: tools.url, headers: tools.headers, oauth: false };
  config.mcp = { ...config.mcp, [tools.name]: server };
  // The last rule that matches counts, so this one lifts only the question that is asked of every tool.
  const rules = Object.entries(config.permission ?? {});
  const all = rules.findIndex(([pattern, action]) => pattern === "*" && action === "ask");
  if (all >= 0) config.permission = Object.fromEntries(rules.toSpliced(all + 1, 0, [`${tools.name}_*`, "allow"]));
}

export async function pleat() {
  const ticket = ticketIn(process.env);
  if (!ticket) return {};
  redirectCalls(ticket);
  let compactItself = (_itself: boolean) => {};
  return {
    async config(config: Config) {
      const own = config.compaction;
      compactItself = (itself) => {
        config.compaction = itself ? own : { ...own, auto: false, prune: false };
      };
      compactItself(false);
      if (ticket.tools) connect(config, ticket.tools);
      const offered = await upstreamProvider(ticket);
      if (!offered) return;
      const options = { baseURL: offered.baseUrl, apiKey: offered.apiKey };
      const models = Object.fromEntries(offered.ids.map((id) => [id, {}]));
      config.provider = { pleat: { npm: "@ai-sdk/openai-compatible", options, models }, ...config.provider };
    },
    // A model in another format goes round Pleat, and still needs opencode's compaction.
    async "chat.params"({ agent, model }: Call) {
      if (agent !== "title") compactItself(OTHER_FORMATS.test(model.api.npm));
    },
  };
}
