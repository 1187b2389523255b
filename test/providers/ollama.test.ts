import { expect, test } from "vitest";
import { ollama } from "../../providers/ollama.js";
import { serve } from "./server.js";

const details = { family: "llama", parameter_size: "1B", quantization_level: "F16" };
const running = (name: string, context_length: number) => ({ name, context_length, details });
const trained = (length: number) => ({ "general.architecture": "llama", "llama.context_length": length });
const windowOf = async (routes: Parameters<typeof serve>[0]) =>
  ollama.window?.((await serve(routes)).probe, "tiny", undefined);

test.each([
  ["not loaded yet", []],
  ["loaded with another num_ctx", [running("tiny:latest", 32_768)]],
])("a model that is %s is first loaded with default options", async (_, before) => {
  let models = before;
  const { probe, seen } = await serve({
    "GET /api/ps": () => ({ models }),
    "POST /api/generate": () => {
      models = [running("tiny:8b", 2048), running("tiny:latest", 6144)];
      return { done: true };
    },
  });
  expect(await ollama.window?.(probe, "tiny", undefined)).toBe(6144);
  expect(seen[0]?.body).toEqual({ model: "tiny", stream: false });
});

test("a running model's window is used when loading fails", async () => {
  expect(await windowOf({ "GET /api/ps": { models: [running("tiny:latest", 6144)] } })).toBe(6144);
});

test("a copy of a running model gets the window of the runner that they share", async () => {
  const routes = { "GET /api/ps": { models: [running("original:latest", 6144)] }, "POST /api/show": { details } };
  expect(await windowOf({ ...routes, "POST /api/generate": { done: true } })).toBe(6144);
  expect(await windowOf(routes)).toEqual({ guess: 4096 });
});

test.each([
  ["its Modelfile's num_ctx", { parameters: "top_k    20\nnum_ctx    8192", model_info: trained(32_768) }, 8192],
  ["the cautious default, not its trained maximum", { model_info: trained(32_768) }, { guess: 4096 }],
  ["no more than it was trained for", { model_info: trained(2048) }, { guess: 2048 }],
  ["no local default if it runs in the cloud", { remote_host: "https://example.com" }, undefined],
  [
    "its full length if its weights are not here",
    { details: { format: "" }, model_info: trained(32_768) },
    { guess: 32_768 },
  ],
])("a model that is not running gets %s", async (_, shown, window) => {
  expect(await windowOf({ "POST /api/show": shown })).toEqual(window);
});

test.each(["big:cloud", "big:120b-cloud"])("%s gets its full length, and is not loaded", async (model) => {
  const { probe, seen } = await serve({ "POST /api/show": { details, model_info: trained(131_072) } });
  expect(await ollama.window?.(probe, model, undefined)).toEqual({ guess: 131_072 });
  expect(seen.map(({ route }) => route)).toEqual(["POST /api/show"]);
});

test("a text is measured raw, with one output token and the loaded window left alone", async () => {
  const { probe, seen } = await serve({ "POST /api/generate": { prompt_eval_count: 12 } });
  expect(await ollama.measure?.(probe, "tiny", "some text")).toBe(12);
  expect(seen[0]?.body).toEqual({
    model: "tiny",
    prompt: "some text",
    raw: true,
    stream: false,
    options: { num_predict: 1 },
  });
});
