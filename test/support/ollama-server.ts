// The server around Ollama's chat routes: which models are loaded with which options, and its other routes.
import { ollamaProtocol } from "./ollama-protocol.js";
import { tokensIn } from "./tokens.js";

const SMALLEST_DEFAULT = 4096;
/** A model runs with these, so a request that differs in one has it loaded again. */
const RUNNER_OPTIONS = ["num_batch", "num_gpu", "main_gpu", "use_mmap", "num_thread"];
const DETAILS = { format: "gguf", family: "llama", parameter_size: "1B", quantization_level: "F16" };

const fullName = (model: string) => (model.includes(":") ? model : `${model}:latest`);

/** What is left of a prompt that does not fit: the system messages and the newest others, or half a window. */
export function tokensAfterCut({ path, body }, window: number, ratio: number): number {
  const half = Math.floor(window / 2) + 2;
  if (!path.endsWith("/api/chat")) return half;
  for (let from = 1; from < body.messages.length; from++) {
    const messages = body.messages.filter(({ role }, at) => at >= from || role === "system");
    const tokens = Math.ceil(ollamaProtocol.tokens({ ...body, messages }) * ratio);
    if (tokens <= window) return tokens;
  }
  return half;
}

export function ollamaServer() {
  const loaded = new Map();

  /** Gives the window, and notes `reloaded` on the request. Only the native routes have options. */
  function load(request, script): number {
    const options = (request.path.startsWith("/api/") && request.body.options) || {};
    const usual = Number.isFinite(script.window) ? script.window : SMALLEST_DEFAULT;
    const window = Math.min(options.num_ctx > 0 ? options.num_ctx : usual, script.trainedWindow);
    const runner = JSON.stringify([window, ...RUNNER_OPTIONS.map((name) => options[name])]);
    const name = fullName(request.body.model);
    request.reloaded = loaded.has(name) && loaded.get(name).runner !== runner;
    loaded.set(name, { runner, window });
    return window;
  }

  function generate(request, script) {
    const { model, prompt } = request.body;
    const window = load(request, script);
    if (!prompt) return { model, response: "", done: true, done_reason: "load" };
    const prompt_eval_count = Math.min(Math.ceil(tokensIn(prompt) * script.ratio), window);
    return { model, response: "OK", done: true, done_reason: "length", prompt_eval_count, eval_count: 1 };
  }

  const listed = (name: string) => ({ name, model: name, size: 1, digest: "0".repeat(64), details: DETAILS });
  const routes = {
    "GET /api/version": () => ({ version: "0.20.0" }),
    "GET /api/tags": () => ({ models: [...new Set(["m:latest", ...loaded.keys()])].map(listed) }),
    "GET /api/ps": () => ({
      models: [...loaded].map(([name, { window }]) => ({ ...listed(name), context_length: window })),
    }),
    "POST /api/show": (_request, script) => ({
      details: DETAILS,
      capabilities: ["completion", "tools", "thinking", "vision"],
      model_info: { "general.architecture": "llama", "llama.context_length": script.trainedWindow },
    }),
    "POST /api/generate": generate,
  };

  /** The body that answers a request with no prompt for the script, if it is one. */
  function answer(request, script) {
    const { method, path, body } = request;
    if (method === "POST" && !body?.model) return undefined;
    if (path !== "/api/chat" || body?.messages?.length) return routes[`${method} ${path}`]?.(request, script);
    load(request, script);
    return { model: body.model, message: { role: "assistant", content: "" }, done: true, done_reason: "load" };
  }

  return { load, answer };
}
