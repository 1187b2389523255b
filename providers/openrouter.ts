import { listedWindow } from "./model-list.js";
import type { Provider } from "./provider.js";

const listed = listedWindow("context_length", "top_provider.context_length");

export const openrouter: Provider = {
  id: "openrouter",
  baseUrl: "https://openrouter.ai/api/v1",
  keyVariable: "OPENROUTER_API_KEY",
  keyShape: /^sk-or-/,
  reasoningOff: { reasoning: { effort: "none" } },
  privacyFields: ["store", "provider"],
  hosts: /(?:^|\.)openrouter\.ai$/,
  async window(probe, model) {
    // Routing suffixes such as `:nitro` are not listed; `:free` is, with a window of its own.
    const [plain = model] = model.split(":");
    return (await listed(probe, model)) ?? (plain === model ? undefined : listed(probe, plain));
  },
  // On small endpoints it drops the middle of the prompt by default.
  truncatesSilently: (window) => window <= 8192,
};
