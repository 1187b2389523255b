import { installed } from "../user.js";

export const SETTINGS = {
  $version: 4,
  security: { auth: { selectedType: "openai" } },
  model: { generationConfig: { contextWindowSize: 38_000 } },
  general: { enableAutoUpdate: false },
  privacy: { usageStatisticsEnabled: false },
  telemetry: { enabled: false },
};

export const qwenCode = {
  name: "qwen-code",
  window: 38_000,
  skillsFolder: ".qwen/skills",
  setUp: ({ url }) => ({
    files: { ".qwen/settings.json": SETTINGS },
    env: { OPENAI_BASE_URL: url, OPENAI_API_KEY: "sk-test", OPENAI_MODEL: "scripted" },
  }),
  command: (prompt, resumed) => [
    installed("node_modules/.bin/qwen"),
    "--yolo",
    ...(resumed ? ["-c"] : []),
    "-p",
    prompt,
  ],
  isSideCall: (body) => !body.tools,
  tools: {
    run: (command) => ["run_shell_command", { command }],
    read: (path, project) => ["read_file", { file_path: `${project}/${path}` }],
    edit: ({ path, from, to }, project) => [
      "edit",
      { file_path: `${project}/${path}`, old_string: from, new_string: to },
    ],
    skill: (skill) => ["skill", { skill }],
  },
};
