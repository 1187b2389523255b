import { listedWindow } from "./model-list.js";
import type { Provider } from "./provider.js";

export const xai: Provider = {
  id: "xai",
  aliases: ["x-ai"],
  catalogueId: "x-ai",
  baseUrl: "https://api.x.ai/v1",
  keyVariable: "XAI_API_KEY",
  keyShape: /^xai-/,
  hosts: /(?:^|\.)api\.x\.ai$/,
  window: listedWindow("context_length"),
  modelWindows: [
    [/^grok-4-20\b/, 1_000_000],
    [/^grok-4-1-fast\b/, 2_000_000],
  ],
};
