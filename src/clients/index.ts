import { aider } from "./aider.js";
import { claudeCode } from "./claude-code.js";
import type { Client } from "./client.js";
import { cline } from "./cline.js";
import { codex } from "./codex.js";
import { generic } from "./generic.js";
import { openWebUi } from "./open-webui.js";
import { openClaw } from "./openclaw.js";
import { opencode } from "./opencode.js";
import { pi } from "./pi.js";
import { qwenCode } from "./qwen-code.js";
import { sillyTavern } from "./sillytavern.js";
import { sweAgent } from "./swe-agent.js";

/** Of several id headers in one request, the first here counts. */
// biome-ignore format: a list of names reads better in rows
export const clients: readonly Client[] = [
  generic, opencode, openWebUi, codex, claudeCode, aider, cline, openClaw, pi, qwenCode, sillyTavern, sweAgent,
];

export const idHeaders = clients.flatMap((client) => client.idHeaders ?? []);
export const launches = clients.flatMap((client) => client.launch ?? []);
export const subagentHeaders = clients.flatMap((client) => client.subagentHeaders ?? []);
