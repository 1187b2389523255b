import { dirname } from "node:path";
import { asList, asObject, type JsonObject } from "../json/values.js";
import type { Client } from "./client.js";
import { type Changes, type Format, firstText, goesRound, optionIn, type Start, withoutOption } from "./launch.js";

const SYSTEM = process.platform === "darwin" ? "/Library/Application Support/QwenCode" : "/etc/qwen-code";
const DASHSCOPE = "https://dashscope.aliyuncs.com/compatible-mode/v1";
const FORMATS: Record<string, Format> = { openai: "openai", "openai-responses": "openai", anthropic: "anthropic" };
/** It has no switch for its compaction, so the window goes out of reach. */
const WINDOW = { contextWindowSize: 100_000_000 };
const NO_CLEARING = { toolResultsThresholdMinutes: -1, toolResultsTotalCharsThreshold: -1 };
const NO_AUTH = "qwen-code's /auth is off in this run, since it would save Pleat's addresses among your providers.";

/** Its settings, the strongest first, and the variables that it would have after reading its .env files. */
function configOf({ env, cwd, home, read }: Start) {
  const folder = env.QWEN_HOME || `${home}/.qwen`;
  const system = env.QWEN_CODE_SYSTEM_SETTINGS_PATH || `${SYSTEM}/settings.json`;
  const defaults = env.QWEN_CODE_SYSTEM_DEFAULTS_PATH || `${dirname(system)}/system-defaults.json`;
  const layers = [system, `${cwd}/.qwen/settings.json`, `${folder}/settings.json`, defaults].map((file) => read(file));
  const above = (dir: string): string[] => (dir === home || dir === dirname(dir) ? [] : [dir, ...above(dirname(dir))]);
  const near = above(cwd).flatMap((dir) => [read(`${dir}/.qwen/.env`), read(`${dir}/.env`)]);
  const files = [near.find((file) => Object.keys(file).length > 0), read(`${folder}/.env`), read(`${home}/.env`)];
  const sets = [env, ...files, ...layers.map((layer) => layer.env)].map(asObject);
  const asksTrust = layers.some((layer) => asObject(asObject(layer.security).folderTrust).enabled);
  const inDoubt = asksTrust && cwd !== home && /baseUrl|BASE_URL/.test(JSON.stringify([layers[1], files[0]]));
  return { layers, defaults, inDoubt, variable: (name: string) => firstText(...sets.map((set) => set[name])) };
}

/** Pleat's changes go into a copy of the system's settings, which beat the user's. */
function changes(start: Start): Changes {
  const { args, env, chosen, overridden, tools, write, via } = start;
  const { layers, defaults, inDoubt, variable } = configOf(start);
  if (inDoubt) return goesRound("qwen-code", "this folder names an address, which counts only if qwen-code trusts it");
  const auths = layers.map((layer) => asObject(asObject(layer.security).auth));
  const type = optionIn(args, "--auth-type") ?? firstText(...auths.map((auth) => auth.selectedType)) ?? "openai";
  if (!FORMATS[type]) return goesRound("qwen-code", `its login "${type}" has an address of its own`);

  const saved = firstText(...auths.map((auth) => auth.baseUrl));
  const named = (name: string, otherwise?: string) => (env[name] ? undefined : (variable(name) ?? otherwise));
  const usual = overridden ? undefined : DASHSCOPE;
  const address = optionIn(args, "--openai-base-url") ?? named("OPENAI_BASE_URL", saved);
  const plain = address ?? (chosen.includes("openai") ? undefined : usual);
  // It asks Alibaba's servers for caching only if it knows them by their address.
  let alibaba = plain?.includes(".aliyuncs.com") ? plain : undefined;
  const throughPleat = (model: JsonObject, format: Format) => {
    const own = firstText(model.baseUrl)?.replace(/\$\{?(\w+)\}?/g, (all, name) => variable(name) ?? all);
    if (own?.includes(".aliyuncs.com")) alibaba ??= own;
    const baseUrl = via(format, own ?? (format === "openai" ? plain : undefined));
    return { ...model, baseUrl, generationConfig: { ...asObject(model.generationConfig), ...WINDOW } };
  };
  const protocols: JsonObject = Object.assign({}, ...layers.toReversed().map((layer) => layer.providerProtocol));
  const providers = Object.entries(asObject(layers.find((layer) => layer.modelProviders)?.modelProviders));
  const modelProviders = providers.map(([id, models]) => {
    const format = FORMATS[firstText(protocols[id]) ?? id];
    return [id, format ? asList(models).map((model) => throughPleat(asObject(model), format)) : models];
  });

  const [system = {}] = layers;
  const picked = firstText(...layers.map((layer) => asObject(layer.model).baseUrl));
  const under = (key: string, own: object) => ({ [key]: { ...asObject(system[key]), ...own } });
  const generationConfig = { ...asObject(asObject(system.model).generationConfig), ...WINDOW };
  const settings = {
    ...system,
    ...under("model", { generationConfig, baseUrl: picked && via(FORMATS[type], picked) }),
    ...under("context", { clearContextOnIdle: NO_CLEARING }),
    ...(tools && {
      ...under("mcpServers", {
        [tools.name]: { httpUrl: tools.url, headers: tools.headers, alwaysLoadTools: true },
      }),
      ...under("permissions", { allow: [...asList(asObject(system.permissions).allow), `mcp__${tools.name}`] }),
    }),
    ...(providers.length > 0 && {
      modelProviders: Object.fromEntries(modelProviders),
      ...under("slashCommands", { disabled: [...asList(asObject(system.slashCommands).disabled), "auth"] }),
    }),
  };
  return {
    args: withoutOption(args, "--openai-base-url"),
    env: {
      OPENAI_BASE_URL: via("openai", plain),
      ANTHROPIC_BASE_URL: via("anthropic", named("ANTHROPIC_BASE_URL", type === "anthropic" ? saved : undefined)),
      QWEN_CODE_SYSTEM_SETTINGS_PATH: write("settings.json", settings),
      QWEN_CODE_SYSTEM_DEFAULTS_PATH: defaults,
      ...(alibaba && { DASHSCOPE_PROXY_BASE_URL: via("openai", alibaba) }),
    },
    notes: providers.length > 0 ? [NO_AUTH] : [],
  };
}

export const qwenCode: Client = {
  frames: [
    { origin: "scaffolding", opens: /^This is the [\w ]{1,30}\. We are setting up the context for our chat/ },
    {
      origin: "instruction",
      opens: /^<system-reminder>[^<]{0,200}Plan mode is (?:no longer )?active/,
      closes: /<\/system-reminder>/,
      kind: "mode",
    },
    {
      origin: "scaffolding",
      opens: /^(?:Output token limit hit\.|The connection dropped mid-response\.)/,
      use: "once",
    },
    { origin: "quotation", opens: /^--- Content from referenced files ---/, closes: /--- End of content ---/ },
    { origin: "person", opens: /^\[User message received during tool execution\]:/, words: /^[^:]*:([\s\S]*)/ },
    { origin: "tool", opens: /^(?:I ran the following shell command:|\(attached media from previous tool call\))/ },
    { origin: "tool", opens: /^(?:The following files were recently accessed before|Recently accessed file \(full)/ },
    { origin: "assistant", opens: /^<state_snapshot>/ },
  ],
  launch: { programs: ["qwen", "qwen-code"], changes },
};
