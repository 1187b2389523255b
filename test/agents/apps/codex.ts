import { installed } from "../driver.js";

const config = (url: string) => `
model = "scripted"
model_provider = "pleat"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
features.plugins = false
features.apps = false

[model_providers.pleat]
name = "Pleat"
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
