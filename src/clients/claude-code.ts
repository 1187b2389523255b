import { resolve } from "node:path";
import { asObject } from "../json/values.js";
import { type Client, tags } from "./client.js";
import { type Changes, firstText, goesRound, optionIn, type Start, withoutOption } from "./launch.js";

const closes = /<\/system-reminder>/;
const FILE = String.raw`Contents of [^\n]{1,400}\.md \([^\n]{0,100}(?:instructions|memory)[^\n]{0,100}\):\n`;
const closesFile = new RegExp(String.raw`\n\n(?=${FILE})|${closes.source}`);

/** Without the second, it would stop at the window that it assumes. */
const NO_COMPACTION = { DISABLE_AUTO_COMPACT: "1", CLAUDE_CODE_BLOCKING_LIMIT_OVERRIDE: "100000000" };
const MANAGED = ["/etc/claude-code", "/Library/Application Support/ClaudeCode"];
/** Some are not in its help, and after an option they would be taken for a prompt. So any single word counts. */
const SUBCOMMAND = /^[a-z][a-z-]*$/;
const CLOUDS = /^CLAUDE_CODE_USE_(?:BEDROCK|VERTEX|FOUNDRY|MANTLE|ANTHROPIC_AWS|ANTHROPIC_GOOGLE_CLOUD)$/;

/** `env` in its settings beats the environment, and only the last `--settings` is read. So Pleat's go into that. */
function changes(start: Start): Changes {
  const { args, env, cwd, home, project, overridden, read, write, via } = start;
  const sources = optionIn(args, "--setting-sources") ?? "user,project,local";
  const users = resolve(folderOf(start), "settings.json");
  const files = Object.entries({
    user: [users],
    project: [`${cwd}/.claude/settings.json`],
    local: [cwd, project].map((folder) => `${folder}/.claude/settings.local.json`),
  }).flatMap(([source, paths]) => (sources.includes(source) ? paths : []));
  const flag = optionIn(args, "--settings")?.trim();
  const given = flag ? read(flag.startsWith("{") ? write("given.json", flag) : resolve(cwd, flag)) : {};
  const managed = MANAGED.map((folder) => read(`${folder}/managed-settings.json`));
  const state = read(`${env.CLAUDE_CONFIG_DIR || home}/.claude.json`);
  const filed = files.map((file) => read(file));
  const layers = [state, ...filed, given];
  const set: Record<string, unknown> = Object.assign({}, ...[...layers, ...managed].map((layer) => layer.env));

  const [cloud] = Object.entries({ ...env, ...set }).find(([name, on]) => CLOUDS.test(name) && isOn(on)) ?? [];
  if (cloud) return goesRound("Claude Code", `${cloud} is set, and Pleat does not speak that cloud's API`);
  if (managed.some((layer) => asObject(layer.env).ANTHROPIC_BASE_URL))
    return goesRound("Claude Code", "its managed settings fix its address");
  // It asks before it lets a folder's settings say where its key goes, but not when it only prints.
  const trusted = Object.entries(asObject(state.projects)).some(
    ([folder, known]) => asObject(known).hasTrustDialogAccepted && `${cwd}/`.startsWith(`${folder}/`),
  );
  const foreign = filed.some((layer, at) => files[at] !== users && asObject(layer.env).ANTHROPIC_BASE_URL);
  if (foreign && !trusted && !overridden && !args.some((arg) => arg === "-p" || arg === "--print"))
    return goesRound("Claude Code", "this folder names an address, and Claude Code has not been told to trust it yet");
  const proxy = ["HTTPS_PROXY", "https_proxy"].find((name) => set[name] && !env.HTTPS_PROXY && !env.https_proxy);
  if (proxy && !overridden) return goesRound("Claude Code", `only its settings have ${proxy}. Export it for Pleat too`);
  const unproxied = ["NO_PROXY", "no_proxy"].flatMap((name) => (name in set ? [[name, `${set[name]},127.0.0.1`]] : []));
  const address = via("anthropic", firstText(set.ANTHROPIC_BASE_URL));
  const own = { ANTHROPIC_BASE_URL: address, ...NO_COMPACTION, ...Object.fromEntries(unproxied) };
  // Only where it is needed, since the command that it prints for resuming would name the file.
  if (!Object.keys(own).some((name) => name in set)) return { env: own, args: [...toolOptions(start), ...args] };
  const settings = write("settings.json", { ...given, env: { ...asObject(given.env), ...own } });
  return { env: own, args: ["--settings", settings, ...toolOptions(start), ...withoutOption(args, "--settings")] };
}

/** Both options add to the user's own. Without the `=`, they would take the prompt for a further value. */
function toolOptions(start: Start): string[] {
  const { args, tools, read, write } = start;
  if (!tools || SUBCOMMAND.test(args[0] ?? "")) return [];
  // Under these policies, it would refuse to start.
  const fetched = `${folderOf(start)}/remote-settings.json`;
  const policies = [fetched, ...MANAGED.map((folder) => `${folder}/managed-settings.json`)].map((file) => read(file));
  if (policies.some((policy) => policy.disableSideloadFlags)) return [];
  if (MANAGED.some((folder) => read(`${folder}/managed-mcp.json`).mcpServers)) return [];
  const server = { type: "http", url: tools.url, headers: tools.headers, alwaysLoad: true };
  return [
    `--mcp-config=${write("mcp.json", { mcpServers: { [tools.name]: server } })}`,
    `--allowedTools=mcp__${tools.name}`,
  ];
}

const folderOf = ({ env, home }: Start) => env.CLAUDE_CONFIG_DIR || `${home}/.claude`;
const isOn = (value: unknown) => /^(?:1|true|yes|on)$/i.test(String(value));

export const claudeCode: Client = {
  idHeaders: ["x-claude-code-session-id"],
  subagentHeaders: ["x-claude-code-agent-id"],
  frames: [
    // One reminder holds several files, and a later one only those that changed. So each file is a frame.
    {
      origin: "instruction",
      opens:
        /^<system-reminder>[^<]{0,400}?(Codebase and user instructions are shown below|# claudeMd|Instruction files were re-read)/,
      closes: closesFile,
    },
    {
      origin: "instruction",
      opens: new RegExp(String.raw`^(?:<system-reminder>\s*|(?=${FILE}))Contents of ([^\n]{1,400}?\.md)(?: \(|:\n)`),
      closes: closesFile,
      kind: "file",
    },
    { origin: "instruction", opens: /^<system-reminder>\s*## Exited Plan Mode/, closes, kind: "mode" },
    {
      origin: "person",
      opens: /^<system-reminder>\s*The user sent a new message while you were working:/,
      closes,
      words: /^[^:]*:([\s\S]*)\n\n/,
    },
    { origin: "instruction", opens: /^Base directory for this skill: (\S+)/, kind: "skill" },
    { origin: "person", opens: "command-args" },
    { origin: "scaffolding", opens: "command-name", use: "once" },
    { origin: "scaffolding", opens: "command-message", use: "once" },
    { origin: "scaffolding", opens: "local-command-caveat", use: "once" },
    ...tags("scaffolding", "ide_opened_file ide_selection"),
    ...tags("tool", "local-command-stdout local-command-stderr bash-input bash-stdout bash-stderr task-notification"),
    { origin: "scaffolding", opens: /^\[Request interrupted by user[ a-z]*\]/, closes: /\]/, use: "break" },
    {
      origin: "scaffolding",
      opens:
        /^(?:Continue from where you left off\.$|\[Image: source: |CRITICAL: Respond with TEXT ONLY\. Do NOT call any tools\.)/,
      use: "once",
    },
    { origin: "tool", opens: /^(?:\[SYSTEM NOTIFICATION - NOT USER INPUT\]|Stop hook feedback:)/ },
    // What LiteLLM makes of a system message in mid-history.
    { origin: "instruction", opens: /^\W{0,3}Operator note\b/, use: "several" },
    { origin: "assistant", opens: /^This session is being continued from a previous conversation/ },
  ],
  launch: { programs: ["claude", "claude-code"], changes },
};
