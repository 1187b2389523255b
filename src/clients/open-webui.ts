import type { Client } from "./client.js";

export const openWebUi: Client = { idHeaders: ["x-openwebui-chat-id"] };
