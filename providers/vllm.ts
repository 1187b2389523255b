import { listedWindow, listsOwner } from "./model-list.js";
import type { Provider } from "./provider.js";

export const vllm: Provider = {
  id: "vllm",
  baseUrl: "http://localhost:8000/v1",
  keyVariable: "VLLM_API_KEY",
  reasoningOff: { chat_template_kwargs: { enable_thinking: false, thinking: false } },
  selfHosted: true,
  recognise: (probe) => listsOwner(probe, "vllm"),
  window: listedWindow("max_model_len"),
  // With no cap in the request it takes the window less the prompt, and then complains of the result.
  overflow: { wordings: [/max_tokens must be at least 1, got -[1-9]\d/] },
};
