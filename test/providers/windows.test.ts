import { expect, test } from "vitest";
import { providerNamed } from "../../providers/index.js";
import type { Probe } from "../../providers/provider.js";
import { serve } from "./server.js";

const windowOf = (id: string, probe: Probe, model = "m") => providerNamed(id)?.window?.(probe, model, "key");
const listing = (entry: object) => ({
  "GET /v1/models": { data: [null, { id: "another", context_length: 512 }, { id: "m", ...entry }] },
});

test.each([
  ["vllm", { max_model_len: 9000 }],
  ["groq", { context_window: 9000 }],
  ["deepseek", { context_window: 9000 }],
  ["xai", { context_length: 9000 }],
  ["mistral", { id: "m-2501", aliases: ["m"], max_context_length: 9000 }],
  ["openrouter", { context_length: 20_000, top_provider: { context_length: 9000 } }],
  ["llama.cpp", { meta: { n_ctx: 9000, n_ctx_train: 32_768 } }],
  ["generic", { max_model_len: 9000, context_length: null }],
])("%s reads the window from the listed %j", async (id, entry) => {
  expect(await windowOf(id, (await serve(listing(entry))).probe)).toBe(9000);
});

test("the generic profile never takes a trained maximum for the window", async () => {
  const { probe } = await serve(listing({ max_context_length: 32_768, meta: { n_ctx_train: 32_768 } }));
  expect(await windowOf("generic", probe)).toBeUndefined();
});

test("an OpenRouter routing suffix gets the window of the plain model", async () => {
  expect(await windowOf("openrouter", (await serve(listing({ context_length: 9000 }))).probe, "m:nitro")).toBe(9000);
});

test("Anthropic is asked with its native headers", async () => {
  const { probe, seen } = await serve({ "GET /v1/models/m": { max_input_tokens: 9000 } });
  expect(await windowOf("anthropic", probe)).toBe(9000);
  expect(seen[0]?.headers).toMatchObject({ "x-api-key": "key", "anthropic-version": "2023-06-01" });
});

test("Gemini is asked on its native route", async () => {
  const { probe, seen } = await serve({ "GET /v1beta/models/m": { inputTokenLimit: 9000 } }, "/v1beta/openai");
  expect(await windowOf("gemini", probe, "models/m")).toBe(9000);
  expect(seen[0]?.headers["x-goog-api-key"]).toBe("key");
});

test("a model's name is escaped in a probe's path", async () => {
  const { probe, seen } = await serve({});
  await windowOf("anthropic", probe, "../files?x");
  expect(seen.map(({ route }) => route)).toEqual(["GET /v1/models/..%2Ffiles%3Fx"]);
});

test("llama.cpp gives the window of a slot, in router mode the named model's", async () => {
  const slot = (n_ctx: number) => ({ default_generation_settings: { n_ctx } });
  const single = await serve({ "GET /props": slot(2048) });
  const router = await serve({ "GET /props": slot(0), "GET /props?model=m": slot(9000) });
  expect(await windowOf("llama.cpp", single.probe)).toBe(2048);
  expect(await windowOf("llama.cpp", router.probe)).toBe(9000);
});

test("LM Studio gives the loaded window, and a guess for a model that does not load", async () => {
  const models = [
    { key: "m", max_context_length: 32_768, loaded_instances: [{ id: "m", config: { context_length: 9000 } }] },
    { key: "idle", max_context_length: 32_768, loaded_instances: [] },
  ];
  const { probe } = await serve({ "GET /api/v1/models": { models } });
  expect(await windowOf("lmstudio", probe)).toBe(9000);
  expect(await windowOf("lmstudio", probe, "idle")).toEqual({ guess: 4096 });
});

test("an older LM Studio is asked on its older route", async () => {
  const { probe } = await serve({ "GET /api/v0/models": { data: [{ id: "m", loaded_context_length: 9000 }] } });
  expect(await windowOf("lmstudio", probe)).toBe(9000);
});
