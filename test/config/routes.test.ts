import { describe, expect, it } from "vitest";
import { load, refusal, withDefaults } from "./folder.js";

const lab = { baseUrl: "https://lab.test/v1", apiKey: "lab-key", models: [{ id: "big" }, { id: "small" }] };
const hint = (threshold?: number) => ({ responsesServerCompaction: true, responsesCompactThreshold: threshold });

describe("the default upstream", () => {
  it("is OpenAI with the caller's credential, even where the key variable is set", () => {
    const { routes } = load(withDefaults({ model: { fallbacks: ["openai/mini"] } }), { OPENAI_API_KEY: "k" });
    expect(routes.default).toMatchObject({ id: "openai", baseUrl: "https://api.openai.com/v1", apiKey: undefined });
    expect(routes.fallbacks[0]?.upstream).toBe(routes.default);
  });

  it("is the primary model's provider, which gets no key from the environment either", () => {
    const { routes } = load(withDefaults({ model: "groq/m" }, { Groq: {} }), { GROQ_API_KEY: "k" });
    expect(routes.default).toBe(routes.configured.get("groq"));
    expect(routes.default).toMatchObject({ baseUrl: "https://api.groq.com/openai/v1", apiKey: undefined });
  });

  it.each([
    ["http://localhost:11434", "http://localhost:11434/v1"],
    ["HTTP://LocalHost:8000/v1/", "http://localhost:8000/v1"],
    ["https://lab.test/api/chat/completions", "https://lab.test/api"],
    ["https://openrouter.ai/", "https://openrouter.ai/api/v1"],
    ["https://eu.api.openai.com", "https://eu.api.openai.com/v1"],
  ])("reads --upstream %s as %s", (upstream, baseUrl) => {
    expect(load({}, {}, { upstream }).routes.default).toMatchObject({ id: "default", baseUrl });
  });

  it("is the block whose baseUrl --upstream gives", () => {
    const { routes } = load(withDefaults({ model: "groq/m" }, { lab }), {}, { upstream: "https://lab.test/" });
    expect(routes.default).toBe(routes.configured.get("lab"));
    expect(routes.default.apiKey).toBe("lab-key");
  });

  it.each([
    ["http://127.0.0.1:11434", "ollama/m"],
    ["https://team.openai.azure.com", "azure/m"],
  ])("at %s is the very upstream of %s", (upstream, model) => {
    const { routes } = load(withDefaults({ model }), {}, { upstream });
    expect(routes.primary?.upstream).toBe(routes.default);
  });
});

describe("providers", () => {
  it("needs no block for a known one, whose usual URL and key variable apply", () => {
    const file = withDefaults({ compaction: { model: "OpenRouter/anthropic/x:free" } });
    const { compaction, routes } = load(file, { OPENROUTER_API_KEY: "k" });
    const upstream = { baseUrl: "https://openrouter.ai/api/v1", apiKey: "k" };
    expect(compaction.model).toMatchObject({ model: "anthropic/x:free", upstream });
    expect(routes.configured.size).toBe(0);
  });

  it("stops at an unknown one that would be the default upstream", () => {
    expect(refusal(() => load(withDefaults({ model: "olama/m" })))).toContain(
      'agents.defaults.model names the unknown provider "olama". Did you mean ollama?',
    );
  });

  it.each(["http://gpu.test:11434", "http://gpu.test:11434/v1/"])("maps the native API at %s", (baseUrl) => {
    const gpu = load(withDefaults({}, { gpu: { baseUrl, api: "ollama" } })).routes.configured.get("gpu");
    expect(gpu).toMatchObject({ baseUrl: "http://gpu.test:11434/v1", provider: { id: "ollama" } });
  });

  it("keeps a provider's key from a third party that speaks its API", () => {
    const file = withDefaults({}, { other: { baseUrl: "https://other.test", api: "anthropic-messages" } });
    const other = load(file, { ANTHROPIC_API_KEY: "k" }).routes.configured.get("other");
    expect(other).toMatchObject({ baseUrl: "https://other.test/v1", apiKey: undefined });
  });
});

describe("models", () => {
  it("resolves a bare name by alias, then by its one provider, then on the default upstream", () => {
    const model = { fallbacks: ["SMALL", "big", "other"] };
    const file = withDefaults({ model, models: { "groq/tiny": { alias: "Small" } } }, { lab });
    const names = load(file).routes.fallbacks.map(({ upstream, model }) => `${upstream.id}/${model}`);
    expect(names).toEqual(["groq/tiny", "lab/big", "openai/other"]);
  });

  it("takes a window from the model before its block, and contextTokens before contextWindow", () => {
    const models = [{ id: "a", contextWindow: 9, contextTokens: 8 }, { id: "b", contextWindow: 7 }, { id: "c" }];
    const upstream = load(withDefaults({ model: "lab/a" }, { lab: { ...lab, contextWindow: 6, models } })).routes
      .default;
    expect([...upstream.models.values(), upstream.modelDefaults].map(({ window }) => window)).toEqual([8, 7, 6, 6]);
  });

  it("layers params from the defaults through the wildcard to the model", () => {
    const models = {
      "lab/big": { params: { responsesCompactThreshold: 3 } },
      "lab/*": { params: { responsesCompactThreshold: 2 } },
      "lab/small": { params: { responsesServerCompaction: false } },
    };
    const { routes } = load(withDefaults({ params: hint(1), models }, { lab }));
    const upstream = routes.configured.get("lab");
    const layers = [routes.default.modelDefaults, upstream?.modelDefaults, ...(upstream?.models.values() ?? [])];
    const hints = layers.map((settings) => settings?.serverCompaction);
    expect(hints).toEqual([{ threshold: 1 }, { threshold: 2 }, { threshold: 3 }, undefined]);
  });

  it("applies the params of a provider with no block to a bare --upstream, under both names", () => {
    const models = { "openai/gpt-5.4": { params: hint(9) }, "lab/big": { params: hint() } };
    const { routes } = load(withDefaults({ models }, { lab }), {}, { upstream: "http://gateway.test" });
    const settings = { serverCompaction: { threshold: 9 } };
    expect(Object.fromEntries(routes.default.models)).toEqual({ "gpt-5.4": settings, "openai/gpt-5.4": settings });
  });
});
