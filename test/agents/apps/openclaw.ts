import { installed } from "../user.js";

const config = (workspace: string) => ({
  models: {
    providers: {
      own: {
        // biome-ignore lint/suspicious/noTemplateCurlyInString: OpenClaw fills it in
        baseUrl: "${OPENAI_BASE_URL}",
        api: "openai-completions",
        apiKey: "sk-test",
        models: [{ id: "scripted", name: "Scripted", input: ["text", "image"], contextWindow: 1_000_000 }],
      },
    },
  },
  agents: { defaults: { model: { primary: "own/scripted" }, workspace, skipBootstrap: true } },
  update: { checkOnStart: false },
});

const read = (path: string) => ["read", { path }];

export const openclaw = {
  name: "openclaw",
  node: "node24",
  window: 30_000,
  skillsFolder: "skills",
  setUp: ({ url, project }) => ({
    files: { ".openclaw/openclaw.json": config(project) },
    env: { OPENAI_BASE_URL: url },
  }),
  quiet: { OPENCLAW_NO_AUTO_UPDATE: "1", OPENCLAW_OFFLINE: "1", OPENCLAW_NO_RESPAWN: "1" },
  command: (prompt) => [
    installed("openclaw/node_modules/.bin/openclaw"),
    ...["agent", "--local", "--agent", "main", "--message", prompt],
  ],
  isSideCall: (body) => !body.tools,
  tools: {
    read,
    look: read,
    run: (command) => ["exec", { command }],
    edit: ({ path, from, to }) => ["edit", { path, edits: [{ oldText: from, newText: to }] }],
    skill: (name) => read(`skills/${name}/SKILL.md`),
  },
};
