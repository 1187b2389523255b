import { listedWindow } from "./model-list.js";
import type { Provider } from "./provider.js";

export const deepseek: Provider = {
  id: "deepseek",
  baseUrl: "https://api.deepseek.com",
  keyVariable: "DEEPSEEK_API_KEY",
  reasoningOff: { thinking: { type: "disabled" } },
  hosts: /^api\.deepseek\.com$/,
  // Its cache is on disk, and is cleared after some hours or days.
  cacheMinutes: 3 * 60,
  window: listedWindow("context_window"),
  // The catalogue has the 64,000 of the first models that went by these names.
  modelWindows: [[/^deepseek-(?:chat|reasoner)\b/, 128_000]],
};
