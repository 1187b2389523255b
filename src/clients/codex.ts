import { openAiApi } from "../../providers/apis.js";
import { asObject } from "../json/values.js";
import { type Client, tags } from "./client.js";
import type { ToolServer } from "./inside/ticket.js";
import { type Changes, firstText, goesRound, optionIn, optionsIn, type Start } from "./launch.js";

/** It has no switch for its compaction, so the limits go out of reach. */
const NO_COMPACTION = { model_context_window: 100_000_000, model_auto_compact_token_limit: 100_000_000 };
const TOKEN_VARIABLE = "PLEAT_RUN_TOKEN";
const LOCAL_PORTS: Record<string, number> = { ollama: 11434, lmstudio: 1234 };

/** It asks no approval for a tool that is marked read-only. */
function toolSettings({ name, url }: ToolServer) {
  const server = {
    url,
    "env_http_headers.Authorization": TOKEN_VARIABLE,
    // For its own models it would hide them, behind a tool search or in scripts.
    omit_tools_from: ["deferred", "code_mode"],
  };
  return under(`mcp_servers.${name}`, server);
}

const under = (table: string, settings: object) =>
  Object.fromEntries(Object.entries(settings).map(([key, value]) => [`${table}.${key}`, value]));

/** The provider keeps its id, since sessions are listed by it, and only its address changes. */
function changes({ args, env, home, overridden, tools, read, via }: Start): Changes {
  const folder = env.CODEX_HOME || `${home}/.codex`;
  const [profile, given] = [optionIn(args, "-p", "--profile"), optionsIn(args, "-c", "--config")];
  const files = [...(profile ? [`${folder}/${profile}.config.toml`] : []), `${folder}/config.toml`];
  const layers = [...files, "/etc/codex/config.toml"].map((file) => read(file));
  const setting = (key: string) =>
    firstText(
      given.findLast(({ value }) => value.split("=")[0]?.trim() === key)?.value.replace(/^[^=]*=\s*["']?|["']$/g, ""),
      ...layers.map((layer) => key.split(".").reduce<unknown>((value, name) => asObject(value)[name], layer)),
    );
  // After the user's own, since the last one counts.
  const withSettings = (settings: object, variables = {}) => ({
    env: { ...variables, ...(tools && { [TOKEN_VARIABLE]: tools.headers.Authorization }) },
    args: args.toSpliced(
      given.at(-1)?.to ?? 0,
      0,
      ...Object.entries({ ...settings, ...NO_COMPACTION, ...(tools && toolSettings(tools)) }).flatMap(([key, to]) => [
        "-c",
        `${key}=${JSON.stringify(to)}`,
      ]),
    ),
  });

  const id = args.includes("--oss")
    ? (optionIn(args, "--local-provider") ?? setting("oss_provider"))
    : (setting("model_provider") ?? "openai");
  if (id === undefined) return goesRound("Codex", "--oss needs --local-provider, for Pleat to know the server");
  if (id in LOCAL_PORTS) {
    const address = env.CODEX_OSS_BASE_URL || `http://localhost:${env.CODEX_OSS_PORT || LOCAL_PORTS[id]}/v1`;
    return withSettings({}, { CODEX_OSS_BASE_URL: via("openai", address) });
  }
  if (id !== "openai") {
    const key = `model_providers.${id}.base_url`;
    const address = id.startsWith("amazon-bedrock") ? undefined : setting(key);
    if (!address) return goesRound("Codex", `Pleat cannot change the address of its provider "${id}"`);
    return withSettings({ [key]: via("openai", address) });
  }
  const key = firstText(env.CODEX_API_KEY, read(`${folder}/auth.json`).OPENAI_API_KEY);
  const inKeyring = (setting("cli_auth_credentials_store") ?? "file") !== "file";
  // Codex reads neither variable. Exported together, they are another provider's, which must not get Codex's own key.
  const foreign = (key || inKeyring) && env.OPENAI_BASE_URL && env.OPENAI_API_KEY && env.OPENAI_API_KEY !== key;
  const address = setting("openai_base_url") ?? (foreign ? openAiApi.usual.baseUrl : undefined);
  if (!overridden || key) return withSettings({ openai_base_url: via("openai", address) });
  // The built-in provider would ask for a login, or send ChatGPT's to the upstream.
  const provider = { name: "Pleat", base_url: via("openai"), ...(env.OPENAI_API_KEY && { env_key: "OPENAI_API_KEY" }) };
  return {
    ...withSettings({ model_provider: "pleat", ...under("model_providers.pleat", provider) }),
    notes: ["With --upstream, Codex uses no ChatGPT login. It sends OPENAI_API_KEY, if that is set."],
  };
}

export const codex: Client = {
  // A subagent shares the session, and has a thread of its own.
  idHeaders: ["thread-id", "session-id", "thread_id", "session_id"],
  frames: [
    { origin: "instruction", opens: /^# AGENTS\.md instructions\b/, closes: /<\/INSTRUCTIONS>/, kind: "AGENTS.md" },
    { origin: "instruction", opens: "user_instructions", kind: "AGENTS.md" },
    { origin: "instruction", opens: "skill", use: "several" },
    ...tags("instruction", "model_switch collaboration_mode personality_spec persistent_mode multi_agent_mode"),
    ...tags("instruction", "multi_agent_role git_attribution"),
    ...tags("scaffolding", "environment_context token_budget context_window rollout_budget recommended_plugins"),
    { origin: "scaffolding", opens: "turn_aborted", use: "break" },
    { origin: "scaffolding", opens: /^(?:<(?:image|audio)(?: name=[^>]{1,400})?>|<\/(?:image|audio)>)$/, use: "once" },
    {
      origin: "quotation",
      opens: /^# (?:Context from my IDE setup|Files mentioned )/,
      closes: /## My request for Codex:/,
    },
    ...tags("tool", "user_shell_command subagent_notification user_action"),
    { origin: "assistant", opens: /^Another language model started to solve this problem/ },
  ],
  launch: {
    programs: ["codex"],
    changes,
    // It lowers those limits to 90% of the 272,000 that its own list gives a model.
    mostTokens: 240_000,
    signIn: { header: "chatgpt-account-id", address: "https://chatgpt.com/backend-api/codex" },
  },
};
