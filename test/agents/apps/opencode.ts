import { installed } from "../user.js";

export const SETTINGS = {
  $schema: "https://opencode.ai/config.json",
  permission: "allow",
  share: "disabled",
  autoupdate: false,
  lsp: false,
  formatter: false,
};

/** With so small a window, it would compact before Pleat does. */
const models = { scripted: { limit: { context: 19_000, output: 4096 } } };

const config = (baseURL: string) => ({
  ...SETTINGS,
  model: "own/scripted",
  provider: { own: { npm: "@ai-sdk/openai-compatible", options: { baseURL, apiKey: "sk-test" }, models } },
  enabled_providers: ["own"],
});

const todos = (items, status) => items.map((content) => ({ content, status, priority: "high" }));

export const opencode = {
  name: "opencode",
  window: 26_000,
  skillsFolder: ".opencode/skills",
  setUp: ({ url }) => ({ files: { ".config/opencode/opencode.json": config(url) } }),
  quiet: {
    npm_config_offline: "true",
    OPENCODE_DISABLE_AUTOUPDATE: "1",
    OPENCODE_DISABLE_MODELS_FETCH: "1",
    OPENCODE_DISABLE_DEFAULT_PLUGINS: "1",
    OPENCODE_DISABLE_LSP_DOWNLOAD: "1",
  },
  // As an argument, a prompt with spaces would reach the model in quotation marks.
  readsStdin: true,
  command: (_prompt, resumed) => [
    installed(`node_modules/opencode-linux-${process.arch}/bin/opencode`),
    ...["run", ...(resumed ? ["-c"] : [])],
  ],
  isSideCall: (body) => !body.tools,
  tools: {
    run: (command) => ["bash", { command, description: "Runs a check" }],
    read: (filePath) => ["read", { filePath }],
    edit: ({ path, from, to }) => ["edit", { filePath: path, oldString: from, newString: to }],
    plan: ({ done, open }) => ["todowrite", { todos: [...todos(done, "completed"), ...todos(open, "pending")] }],
    skill: (name) => ["skill", { name }],
  },
};
