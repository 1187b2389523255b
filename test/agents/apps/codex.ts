import { installed } from "../user.js";

export const QUIET = `
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
features.plugins = false
features.apps = false
`;

const config = (url: string) => `${QUIET}
model = "scripted"
model_provider = "own"
model_auto_compact_token_limit = 15000

[model_providers.own]
name = "Own"
base_url = "${url}"
env_key = "CODEX_API_KEY"
wire_api = "responses"
`;

const run = (cmd: string) => ["exec_command", { cmd, login: false }];

export const codex = {
  name: "codex",
  window: 26_000,
  skillsFolder: ".agents/skills",
  setUp: ({ url }) => ({ files: { ".codex/config.toml": config(url) }, env: { CODEX_API_KEY: "sk-test" } }),
  command: (prompt, resumed) => [
    installed("node_modules/.bin/codex"),
    ...["exec", "--dangerously-bypass-approvals-and-sandbox", ...(resumed ? ["resume", "--last"] : []), prompt],
  ],
  tools: {
    run,
    read: (path) => run(`cat ${path}`),
    edit: ({ path, from, to }) =>
      run(`apply_patch <<'EOF'\n*** Begin Patch\n*** Update File: ${path}\n@@\n-${from}\n+${to}\n*** End Patch\nEOF`),
    skill: (name) => run(`cat .agents/skills/${name}/SKILL.md`),
  },
};
