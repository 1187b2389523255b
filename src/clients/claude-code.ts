import { type Client, tags } from "./client.js";

const closes = /<\/system-reminder>/;

export const claudeCode: Client = {
  idHeaders: ["x-claude-code-session-id"],
  subagentHeaders: ["x-claude-code-agent-id"],
  frames: [
    {
      origin: "instruction",
      opens:
        /^<system-reminder>[^<]{0,400}(?:Codebase and user instructions are shown below|# claudeMd|Instruction files were re-read|Contents of \S*CLAUDE\.md \()/,
      closes,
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
      opens: /^(?:Continue from where you left off\.$|\[Image: source: )/,
      use: "once",
    },
    { origin: "tool", opens: /^(?:\[SYSTEM NOTIFICATION - NOT USER INPUT\]|Stop hook feedback:)/ },
    // What LiteLLM makes of a system message in mid-history.
    { origin: "instruction", opens: /^\W{0,3}Operator note\b/, use: "several" },
    { origin: "assistant", opens: /^This session is being continued from a previous conversation/ },
  ],
};
