// Which upstream each family of routes leads to, and with whose key. No request leaves for a usual provider.
import { describe, expect, test } from "vitest";
import { anthropicApi, ollamaApi, openAiApi } from "../../providers/apis.js";
import { loadSettings } from "../../src/config/load.js";
import { locator } from "../../src/http/locate.js";
import { compactionTargets, permittedTarget, routeModel, urlOf } from "../../src/upstream/target.js";
import { bodyIn, sendIn } from "../support/dialects.js";
import { exchanges, user } from "../support/histories.js";
import { startPleat, tempFolder } from "../support/pleat.js";
import { startUpstream } from "../support/upstream.js";

const ANTHROPIC = { "anthropic-version": "2023-06-01", "x-api-key": "sk-ant-api03-caller" };
const settingsOf = (options = {}) => loadSettings({ cwd: tempFolder(), env: {}, config: {}, ...options });
const blocks = (providers) => ({ config: { models: { providers } } });

function route(settings, request: string, headers = {}, trusted = true) {
  const [method, path] = request.split(" ");
  const to = locator()(method, `http://pleat${path}`, headers);
  const caller = { account: "a", headers, bringsKey: true, trusted };
  const target = permittedTarget(settings.routes, "m", { ...to, caller });
  return { url: urlOf(target, to.path), target, caller };
}

describe("with no upstream configured", () => {
  test.each([
    ["POST /v1/chat/completions", {}, "https://api.openai.com/v1/chat/completions"],
    ["GET /v1/models", {}, "https://api.openai.com/v1/models"],
    ["POST /v1/threads/t/messages", {}, "https://api.openai.com/v1/threads/t/messages"],
    ["POST /v1/messages?beta=true", ANTHROPIC, "https://api.anthropic.com/v1/messages?beta=true"],
    ["POST /v1/messages/batches", {}, "https://api.anthropic.com/v1/messages/batches"],
    ["GET /v1/models", ANTHROPIC, "https://api.anthropic.com/v1/models"],
    ["HEAD /api/hello", {}, "https://api.anthropic.com/api/hello"],
    ["POST /api/chat", {}, "http://localhost:11434/api/chat"],
    ["GET /api/tags", {}, "http://localhost:11434/api/tags"],
  ])("%s goes to its own provider", (request, headers, url) => {
    expect(route(settingsOf(), request, headers).url).toBe(url);
  });

  test("the caller's key goes along, and never the one in the environment", () => {
    const settings = settingsOf({ env: { ANTHROPIC_API_KEY: "sk-ant-operator" } });
    expect(route(settings, "POST /v1/messages", ANTHROPIC).target.headers).toEqual(ANTHROPIC);
  });

  test.each([
    ["POST /v1/chat/completions", { authorization: "Bearer sk-ant-oat01-x" }],
    ["GET /api/tags", { "x-api-key": "sk-ant-api03-x" }],
    ["POST /v1/messages", { "x-api-key": "sk-proj-x" }],
    ["POST /v1/messages", { authorization: "Bearer sk-or-v1-x" }],
  ])("%s is not sent with another provider's key", (request, headers) => {
    expect(() => route(settingsOf(), request, headers)).toThrow(/Pleat did not send it.*pleat\.upstreams/);
  });

  test("a stranger does not reach the Ollama on the operator's machine", () => {
    expect(() => route(settingsOf(), "POST /api/chat", {}, false)).toThrow(/needs a Pleat key/);
    expect(route(settingsOf(), "POST /v1/messages", ANTHROPIC, false).url).toContain("anthropic.com");
  });

  test("a summariser at OpenAI does not get the Anthropic key, and one at Anthropic does", () => {
    const summariserOf = (model) => {
      const settings = settingsOf({ config: { agents: { defaults: { compaction: { model } } } } });
      const { target, caller } = route(settings, "POST /v1/messages", ANTHROPIC);
      const [{ upstream, api, headers }] = compactionTargets(settings, caller, target).summarisers;
      return [new URL(upstream.baseUrl).host, api.id, headers["x-api-key"]];
    };
    expect(summariserOf("openai/gpt-5-mini")).toEqual(["api.openai.com", "openai", undefined]);
    expect(summariserOf("anthropic/claude-haiku-5")).toEqual([
      "api.anthropic.com",
      "anthropic",
      ANTHROPIC["x-api-key"],
    ]);
  });
});

test.each([
  ["--upstream", { flags: { upstream: "http://gw.test/v1" } }, "http://gw.test/v1/messages", "http://gw.test/api/chat"],
  [
    "the primary model's provider",
    {
      config: { ...blocks({ lab: { baseUrl: "http://gw.test/v1" } }).config, agents: { defaults: { model: "lab/m" } } },
    },
    "http://gw.test/v1/messages",
    "http://gw.test/api/chat",
  ],
  [
    "a gateway in OpenAI's block, but where another block is",
    blocks({ openai: { baseUrl: "http://gw.test/v1" }, ollama: { baseUrl: "http://box.test:11434" } }),
    "http://gw.test/v1/messages",
    "http://box.test:11434/api/chat",
  ],
  [
    "pleat.upstreams",
    { config: { pleat: { upstream: "http://gw.test/v1", upstreams: { anthropic: "http://a.test/anthropic" } } } },
    "http://a.test/anthropic/v1/messages",
    "http://gw.test/api/chat",
  ],
  [
    "--upstream over pleat.upstreams and a program's variables",
    {
      flags: { upstream: "http://gw.test/anthropic" },
      config: { pleat: { upstreams: { anthropic: "http://a.test" } } },
      inherited: { ollama: { value: "box.test", source: "OLLAMA_HOST" } },
    },
    "http://gw.test/anthropic/v1/messages",
    "http://gw.test/anthropic/api/chat",
  ],
])("%s takes the other formats", (_, options, messages, ollama) => {
  const settings = settingsOf(options);
  expect([route(settings, "POST /v1/messages", ANTHROPIC).url, route(settings, "POST /api/chat").url]).toEqual([
    messages,
    ollama,
  ]);
});

test("a hosted provider gets no format that it lacks", () => {
  const config = {
    ...blocks({ openai: { apiKey: "sk-operator" } }).config,
    agents: { defaults: { model: "openai/gpt-5" } },
  };
  const primary = settingsOf({ config });
  expect(route(primary, "POST /v1/messages", ANTHROPIC).url).toBe("https://api.anthropic.com/v1/messages");
  expect(route(primary, "POST /api/chat").url).toBe("http://localhost:11434/api/chat");
  expect(routeModel(primary.routes, "openai/gpt-oss", ollamaApi)).toEqual({
    upstream: primary.routes.homes.ollama,
    model: "openai/gpt-oss",
  });

  const only = settingsOf({ flags: { upstream: "https://api.openai.com/v1" } });
  for (const request of ["POST /v1/messages", "POST /api/chat"])
    expect(() => route(only, request)).toThrow(/does not translate/);
  expect(() => route(only, "GET /v1/models", ANTHROPIC)).toThrow(/did not send it/);
});

test.each([
  [ollamaApi, "0.0.0.0", "http://0.0.0.0:11434/v1"],
  [ollamaApi, ":8080", "http://127.0.0.1:8080/v1"],
  [ollamaApi, "::1", "http://[::1]:11434/v1"],
  [ollamaApi, "[::1]:9/llm/", "http://[::1]:9/llm/v1"],
  [ollamaApi, "https://box.test", "https://box.test/v1"],
  [anthropicApi, "https://a.test/v1/", "https://a.test/v1"],
  [openAiApi, "https://a.test", "https://a.test"],
])("a program's address is read as its own library reads it (%#)", (api, value, baseUrl) => {
  const { routes } = settingsOf({ inherited: { [api.id]: { value, source: api.variable } } });
  expect(routes.homes[api.id].baseUrl).toBe(baseUrl);
});

test("the operator's key replaces the caller's on a turn and on its summary, in the header that the server takes", async () => {
  const upstream = await startUpstream({ window: 4000 });
  for (const [api, authorization] of [
    ["anthropic-messages", undefined],
    ["openai-completions", "Bearer sk-operator"],
  ]) {
    const config = blocks({ lab: { baseUrl: upstream.url, apiKey: "sk-operator", api } }).config;
    const pleat = await startPleat({ upstream, window: 4000, config });
    upstream.requests.length = 0;
    const answer = await sendIn("messages", pleat, bodyIn("messages", [...exchanges(30), user("Well?")]));
    expect(answer.action).toBe("compacted");
    for (const { headers } of [...upstream.turns(), ...upstream.summaries()])
      expect([headers["x-api-key"], headers.authorization]).toEqual(["sk-operator", authorization]);
  }
});
