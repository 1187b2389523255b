import type { Client } from "./client.js";

export const opencode: Client = { idHeaders: ["x-session-affinity"] };
