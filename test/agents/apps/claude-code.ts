import { installed } from "../user.js";

const read = (path: string, project: string) => ["Read", { file_path: `${project}/${path}` }];

export const claudeCode = {
  name: "claude-code",
  window: 36_000,
  skillsFolder: ".claude/skills",
  instructionsFile: "CLAUDE.md",
  quiet: { CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1", CLAUDE_CODE_MAX_OUTPUT_TOKENS: "4096" },
  // Its settings beat the environment.
  setUp: ({ url }) => ({
    files: { ".claude/settings.json": { env: { ANTHROPIC_BASE_URL: new URL(url).origin } } },
    env: { ANTHROPIC_API_KEY: "sk-ant-made-up" },
  }),
  command: (prompt, resumed) => [
    installed(`node_modules/@anthropic-ai/claude-code-linux-${process.arch}/claude`),
    ...[...(resumed ? ["-c"] : []), "-p", prompt, "--allowedTools", "Read,Edit,Bash,Skill,Agent"],
  ],
  isSideCall: (body) => !body.tools?.length,
  thinks: true,
  marksCache: true,
  tools: {
    read,
    look: read,
    run: (command) => ["Bash", { command }],
    edit: ({ path, from, to }, project) => [
      "Edit",
      { file_path: `${project}/${path}`, old_string: from, new_string: to },
    ],
    skill: (skill) => ["Skill", { skill }],
    delegate: (prompt) => [
      "Agent",
      { description: "Look around", prompt, subagent_type: "general-purpose", run_in_background: false },
    ],
  },
};
