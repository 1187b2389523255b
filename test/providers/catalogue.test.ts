import { expect, test } from "vitest";
import { cataloguePrice, catalogueWindow } from "../../src/models/catalogue.js";

test.each([
  ["gpt-4o", "openai", 128_000],
  ["gpt-4o", undefined, 128_000],
  ["openai/gpt-4o", "generic", 128_000],
  ["gpt-4o", "my-gateway", 128_000],
  ["models/gemini-2.5-flash", "gemini", 1_048_576],
  ["us.anthropic.claude-sonnet-4-20250514-v1:0", "bedrock", 200_000],
  ["grok-4", "xai", 256_000],
])("%s at %s has a window of %i", (model, provider, window) => {
  expect(catalogueWindow(model, provider)).toBe(window);
});

test.each([
  ["gpt-5", "openai", 272_000],
  ["gpt-5.4", "azure", 922_000],
  ["openai/gpt-5", "openrouter", 272_000],
])("%s at %s gets its input limit, not its published window", (model, provider, window) => {
  expect(catalogueWindow(model, provider)).toBe(window);
});

test.each([
  ["gpt-5-chat-latest", "openai", 128_000],
  ["gpt-5.2-chat", "azure", 128_000],
  ["openai/gpt-5.1-chat:online", "generic", 128_000],
  ["gpt-5.5", "openai", 922_000],
  ["gpt-5.4-mini", "openai", 272_000],
  ["gpt-6.2-astra", "openai", 922_000],
  ["gpt-4.1-mini", "openai", 1_047_576],
  ["gpt-4-1106-preview", "openai", 128_000],
  ["gemini-2.5-pro", "gemini", 1_048_576],
  ["vertex_ai/gemini-3.1-pro-preview", "generic", 1_048_576],
  ["gemini-2.5-pro-preview-tts", "gemini", 8192],
  ["google/gemini-2.5-flash-image", "generic", 32_768],
  ["gemini-3-pro-image-preview", "gemini", 65_536],
  ["anthropic/claude-fable-5.2", "generic", 1_000_000],
  ["global.anthropic.claude-fable-5-2", "bedrock", 1_000_000],
  ["bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0", "generic", 200_000],
  ["mistral/mistral-large-latest", "generic", 262_144],
  ["deepseek-chat", "deepseek", 128_000],
  ["x-ai/grok-4.20-reasoning", "generic", 1_000_000],
])("%s at %s has its vendor's window, whatever the price data says", (model, provider, window) => {
  expect(catalogueWindow(model, provider)).toBe(window);
});

test.each([
  ["gemini-2.5-pro", "ollama"],
  ["no-such-model", "openai"],
  ["gpt-4o", "ollama"],
  ["deepseek-r1:8b", "generic"],
  ["", undefined],
])("the catalogue says nothing of '%s' at %s", (model, provider) => {
  expect(catalogueWindow(model, provider)).toBeUndefined();
  expect(cataloguePrice(model, provider)).toBeUndefined();
});

test("prices are dollars per million tokens, at the lowest tier", () => {
  expect(cataloguePrice("gpt-5.4", "openai")).toEqual({ input: 2.5, output: 15, cacheRead: 0.25 });
});

test("a cache read costs as much as input where there is no discount", () => {
  expect(cataloguePrice("gpt-4", "openai")).toEqual({ input: 30, output: 60, cacheRead: 30 });
});
