import type { Client } from "./client.js";

export const cline: Client = {
  frames: { environment_details: "scaffolding" },
  toolResult: /^\s*\[[^\]\n]{1,200}\] Result:/i,
};
