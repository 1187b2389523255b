import type { Client } from "./client.js";

export const claudeCode: Client = { frames: { "system-reminder": "scaffolding" } };
