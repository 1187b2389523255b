import { installed } from "../user.js";

const provider = (baseUrl: string) => ({
  baseUrl,
  api: "openai-completions",
  apiKey: "sk-test",
  models: [{ id: "scripted", input: ["text", "image"], contextWindow: 12_000 }],
});

const read = (path: string) => ["read", { path }];

export const pi = {
  name: "pi",
  window: 16_000,
  skillsFolder: ".pi/skills",
  setUp: ({ url }) => ({
    files: {
      ".pi/agent/models.json": { providers: { own: provider(url) } },
      ".pi/agent/settings.json": {
        defaultProvider: "own",
        defaultModel: "scripted",
        compaction: { keepRecentTokens: 2000 },
        enableInstallTelemetry: false,
      },
    },
  }),
  quiet: { PI_OFFLINE: "1", PI_SKIP_VERSION_CHECK: "1", PI_TELEMETRY: "0" },
  command: (prompt, resumed) => [
    installed("node_modules/.bin/pi"),
    ...["--approve", ...(resumed ? ["-c"] : []), "-p", prompt],
  ],
  tools: {
    read,
    look: read,
    run: (command) => ["bash", { command }],
    edit: ({ path, from, to }) => ["edit", { path, edits: [{ oldText: from, newText: to }] }],
    skill: (name) => read(`.pi/skills/${name}/SKILL.md`),
  },
};
