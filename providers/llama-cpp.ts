import { z } from "zod";
import { ask, count } from "./answers.js";
import { listedWindow, listsOwner } from "./model-list.js";
import type { Probe, Provider } from "./provider.js";

const props = z.object({ default_generation_settings: z.object({ n_ctx: count }) });
const tokenized = z.object({ tokens: z.array(z.unknown()).nonempty() });
const listed = listedWindow("meta.n_ctx");

/** Per slot, which is what one request gets. */
const slotWindow = async (probe: Probe, path: string) =>
  (await ask(probe, props, path))?.default_generation_settings.n_ctx;

export const llamaCpp: Provider = {
  id: "llama.cpp",
  aliases: ["llamacpp", "llama-cpp"],
  baseUrl: "http://localhost:8080/v1",
  keyVariable: "LLAMA_API_KEY",
  reasoningOff: { chat_template_kwargs: { enable_thinking: false, thinking: false } },
  selfHosted: true,
  serial: true,
  async recognise(probe) {
    const [answer, signed] = await Promise.all([ask(probe, props, "../props"), listsOwner(probe, "llamacpp")]);
    return answer !== undefined || signed;
  },
  window: async (probe, model) =>
    (await slotWindow(probe, "../props")) ??
    // In router mode the server has no window of its own, and answers for the model that is named.
    (await slotWindow(probe, `../props?model=${encodeURIComponent(model)}`)) ??
    (await listed(probe, model)),
  measure: async (probe, model, text) =>
    (await ask(probe, tokenized, "../tokenize", { body: { model, content: text } }))?.tokens.length,
  overflow: { codes: ["exceed_context_size_error"] },
};
