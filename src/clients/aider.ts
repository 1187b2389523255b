import { resolve } from "node:path";
import type { Client } from "./client.js";
import {
  type Changes,
  type Format,
  firstText,
  goesRound,
  optionIn,
  optionsIn,
  type Start,
  withLastOptions,
} from "./launch.js";

/** The variables that LiteLLM reads for each provider, in its order, and the address that it has without them. */
const PROVIDERS: { format: Format; names: string[]; usual?: string }[] = [
  { format: "openai", names: ["OPENAI_BASE_URL", "OPENAI_API_BASE"] },
  { format: "anthropic", names: ["ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL"] },
  { format: "ollama", names: ["OLLAMA_API_BASE"] },
  { format: "openai", names: ["OPENROUTER_API_BASE"], usual: "https://openrouter.ai/api/v1" },
  { format: "openai", names: ["DEEPSEEK_API_BASE"], usual: "https://api.deepseek.com/beta" },
];

/** The models of any other provider. A name with no provider may be an alias. */
const OTHER_MODELS =
  /^(?!(?:openai|anthropic|ollama|ollama_chat|openrouter|deepseek)\/)[\w-]+\/|^(?:gemini|flash|grok)/;

/** Its .env files beat the environment, and `set-env` beats those. */
function changes({ args, env, cwd, home, project, read, via }: Start): Changes {
  const folders = [home, project, cwd];
  const named = optionIn(args, "--config", "-c");
  const files = named ? [resolve(cwd, named)] : folders.map((folder) => `${folder}/.aider.conf.yml`);
  const config: Record<string, unknown> = Object.assign({}, ...files.map((file) => read(file, "yaml")));
  const envFile = firstText(optionIn(args, "--env-file"), env.AIDER_ENV_FILE, config["env-file"]) ?? ".env";
  const envFiles = [...folders.map((folder) => `${folder}/.env`), resolve(cwd, envFile)];
  const given = optionsIn(args, "--set-env").map(({ value }) => value);
  const configured = given.length > 0 ? [] : [config["set-env"] ?? []].flat().map(String);
  const pairs = [...configured, ...given].map((pair) => pair.split(/=(.*)/).map((half) => half.trim()));
  const set = Object.assign({}, ...envFiles.map((file) => read(file, "env")), Object.fromEntries(pairs));
  const all: Record<string, unknown> = { ...env, ...set };
  const model = firstText(optionIn(args, "--model"), all.AIDER_MODEL, config.model) ?? "";
  if (OTHER_MODELS.test(model)) return goesRound("aider", `Pleat cannot change the address of ${model}`);
  const base = firstText(optionIn(args, "--openai-api-base"), all.AIDER_OPENAI_API_BASE, config["openai-api-base"]);
  all.OPENAI_API_BASE = base ?? all.OPENAI_API_BASE;

  const own = PROVIDERS.flatMap(({ format, names, usual }) => {
    const written = firstText(...names.map((name) => all[name]), usual);
    const url = via(
      format,
      written?.replace(/\$\{(\w+)(?::-([^}]*))?\}/g, (_, name, otherwise = "") => firstText(all[name]) ?? otherwise),
    );
    return names.map((name) => [name, url] as const);
  });
  // OPENAI_BASE_URL goes before the other, wherever that was set.
  const beaten = own.filter(([name]) => name in set && name !== "OPENAI_API_BASE");
  if (beaten.length > 0 && configured.length > 0)
    return goesRound("aider", `${beaten[0]?.[0]} is set in its files, and --set-env would drop its config's set-env`);
  const flags = beaten.flatMap((pair) => ["--set-env", pair.join("=")]);
  return { env: Object.fromEntries(own), args: withLastOptions(args, ...flags, "--max-chat-history-tokens=100000000") };
}

export const aider: Client = {
  frames: [
    { origin: "scaffolding", opens: /^I switched to a new code base\. Please don't consider/, use: "dismissal" },
    { origin: "instruction", opens: /^Here are some READ ONLY files/ },
    // The only copy of the files that are being edited, so it ranks with instructions.
    {
      origin: "instruction",
      opens:
        /^(?:(?:I have|These files have been) \*added these files to the chat\*|I am not sharing (?:any files|the full contents)|Don't try and edit any existing code without asking)/,
    },
    {
      origin: "scaffolding",
      opens:
        /^(?:Here are summaries of some files present in my git|I am working with you on code in a git repository\.\s+Here are summaries)/,
    },
    // The editing rules, which only the newest request carries.
    {
      origin: "scaffolding",
      opens:
        /^(?:# (?:\*SEARCH\/REPLACE block\* Rules|File editing rules|V4A Diff Format Rules):|To suggest changes to a file you MUST return|NEVER RETURN CODE!)/,
      trails: true,
    },
    {
      origin: "tool",
      opens:
        /^(?:I committed the changes with git hash|I updated the files\.$|I made those changes to the files\.$|I didn't see any properly formatted edits|I added these files to the chat: |I did `git reset --hard HEAD~1`)/,
    },
    {
      origin: "tool",
      opens:
        /^(?:I ran this command:\n\n[\s\S]{1,1000}\n\nAnd got this output:|Output from [^\n]+\n|# Fix any errors below, if possible|# \d+ SEARCH\/REPLACE blocks? failed|UnifiedDiffNo\w+:)/,
    },
    { origin: "quotation", opens: /^Here is the content of https?:\S+:\n/, trails: true },
    { origin: "assistant", opens: /^I spoke to you previously about a number of things\./ },
  ],
  launch: { programs: ["aider", "aider-chat"], changes },
};
