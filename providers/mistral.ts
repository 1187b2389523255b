import { listedWindow } from "./model-list.js";
import type { Provider } from "./provider.js";

export const mistral: Provider = {
  id: "mistral",
  baseUrl: "https://api.mistral.ai/v1",
  keyVariable: "MISTRAL_API_KEY",
  privacyFields: [],
  hosts: /^(?:api|codestral)\.mistral\.ai$/,
  window: listedWindow("max_context_length"),
  modelWindows: [[/^(?:mistral-(?:large|small)|ministral-8b)-latest\b/, 262_144]],
};
