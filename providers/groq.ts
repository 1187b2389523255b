import { listedWindow } from "./model-list.js";
import type { Provider } from "./provider.js";

export const groq: Provider = {
  id: "groq",
  baseUrl: "https://api.groq.com/openai/v1",
  keyVariable: "GROQ_API_KEY",
  keyShape: /^gsk_/,
  hosts: /^api\.groq\.com$/,
  window: listedWindow("context_window"),
};
