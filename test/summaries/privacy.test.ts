// What a request says about who may see its text holds for Pleat's own calls too.
import { expect, test } from "vitest";
import { routingIn } from "../../src/dialects/routing.js";
import { respond } from "../responses/client.js";
import { startPleat } from "../support/pleat.js";
import { sendJson, startUpstream } from "../support/upstream.js";
import { extrasOf, folding, long, ownCalls, refusing, WINDOW } from "./rig.js";

const LIMITS = {
  provider: { zdr: true, only: ["near"], max_price: { prompt: 1 } },
  providerOptions: { gateway: { zeroDataRetention: true, disallowPromptTraining: true } },
  store: false,
  user: "u-1",
  safety_identifier: "s-1",
  "no-log": true,
  metadata: { tags: ["eu"] },
  prompt_cache_retention: "in_memory",
  preset: "@preset/eu-only",
  cache: { "no-store": true },
  fallbacks: [],
  acme_enclave: "oslo",
  search_data_retention: "none",
};
// biome-ignore format: a list of fields reads better in rows
const SHAPING = {
  temperature: 0, top_k: 3, min_p: 0.1, repetition_penalty: 1.1, seed: 1, stop: ["#"], n: 2, logit_bias: {}, tool_choice: "none",
  response_format: { type: "json_object" }, text: { verbosity: "low" }, guided_regex: "a", web_search_options: {},
  enable_search: true, plugins: [{ id: "web" }], prediction: {}, stream_options: {}, background: false, include: [],
  modalities: ["text"], thinking: { type: "enabled" }, models: ["other"], prompt_cache_key: "k", service_tier: "flex",
  regex: "a", ebnf: "a", data_sources: [],
};

test.each([
  ["chat", (pleat, fields) => pleat.chat({ ...fields, messages: long() })],
  ["responses", (pleat, fields) => respond(pleat, { ...fields, input: long() })],
])("on %s, summaries and notes carry the privacy fields, and none that shapes the answer", async (_, ask) => {
  const { upstream, pleat } = await folding();
  expect((await ask(pleat, { ...LIMITS, ...SHAPING })).action).toBe("compacted");
  expect(new Set(ownCalls(upstream).map(({ purpose }) => purpose)).size).toBe(2);
  for (const call of ownCalls(upstream)) expect(extrasOf(call)).toEqual({ ...LIMITS, reasoning_effort: "none" });
});

test.each([
  [
    {
      providerOptions: { gateway: { only: ["a"] }, openai: { reasoningEffort: "high", store: false }, x: { topK: 1 } },
    },
    { providerOptions: { gateway: { only: ["a"] }, openai: { store: false } } },
  ],
  [{ extra_body: { top_k: 1, data_region: "eu" } }, { extra_body: { data_region: "eu" } }],
  [{ store: true, metadata: { run: "7" }, prompt_cache_retention: "24h" }, {}],
  [
    { store: true, metadata: { region: "eu" } },
    { store: true, metadata: { region: "eu" } },
  ],
])("of %j, own calls carry %j", (fields, carried) => {
  expect(routingIn(fields)).toEqual(carried);
});

test.each(["Unknown parameter: 'provider'.", "Bad request."])(
  "a call refused with %j fails before it goes without them",
  async (message) => {
    const { upstream, pleat } = await folding(refusing((body) => body.provider && message));
    const answer = await pleat.chat({ ...LIMITS, messages: long() });
    expect([answer.headers["x-pleat-degraded"], upstream.summaries().length]).toEqual(["digest", 3]);
    for (const { body } of ownCalls(upstream)) expect(body).toMatchObject(LIMITS);
  },
);

test("a field that only the client's route takes moves the call to that route", async () => {
  const script = refusing(
    ({ messages, metadata }) => messages && metadata && "'metadata' needs 'store' to be enabled.",
  );
  const { upstream, pleat } = await folding(script);
  expect((await respond(pleat, { metadata: { run: "7" }, input: long() })).action).toBe("compacted");
  const { path, body } = upstream.summaries().at(-1);
  expect([path, body.metadata, body.reasoning]).toEqual(["/v1/responses", { run: "7" }, { effort: "none" }]);
});

test("a compaction through the API carries those of the latest turn, also after a restart, but no key", async () => {
  const { upstream, pleat } = await folding();
  await pleat.chat({ ...LIMITS, api_key: "sk-body", messages: long().slice(-9) }, { "x-conversation-id": "c" });
  await pleat.close();
  const again = await startPleat({ upstream, window: WINDOW, dataDir: pleat.dataDir });
  expect((await again.request("POST", "/pleat/conversations/c/compact")).json.compacted).toBe(true);
  expect(ownCalls(upstream).map(extrasOf)).toEqual(Array(2).fill({ ...LIMITS, reasoning_effort: "none" }));
});

async function withOther(id, defaults, script = {}) {
  const [main, other] = [await startUpstream(script), await startUpstream()];
  const providers = { [id]: { baseUrl: other.url, apiKey: "sk-other", models: [{ id: "small" }] } };
  const config = { models: { providers }, agents: { defaults }, pleat: { compactAhead: false } };
  return { main, other, pleat: await startPleat({ upstream: main, window: WINDOW, config }) };
}

test("another model on the same upstream gets them all", async () => {
  const { main, pleat } = await withOther("other", { compaction: { model: "cheap" } });
  await pleat.chat({ ...LIMITS, messages: long() });
  expect(main.summaries()[0].body).toMatchObject({ ...LIMITS, model: "cheap" });
});

test.each([
  ["other", ["store"]],
  ["openrouter", ["provider", "store"]],
  ["mistral", []],
])("a summary model that the config puts on %s gets %j", async (id, names) => {
  const { other, pleat } = await withOther(id, { compaction: { model: `${id}/small` } });
  expect((await pleat.chat({ ...LIMITS, messages: long() })).action).toBe("compacted");
  expect(Object.keys(other.summaries()[0].body).filter((name) => name in LIMITS)).toEqual(names);
});

test.each([
  [{ provider: { zdr: true } }, "degraded", 0],
  [{ store: false, user: "u-1" }, "compacted", 1],
])("with %j, a fallback on another host is asked only if that breaks no limit", async (fields, action, calls) => {
  const down = { intercept: ({ purpose }, response) => purpose && sendJson(response, 503, {}) };
  const { other, pleat } = await withOther("other", { model: { primary: "m", fallbacks: ["other/small"] } }, down);
  expect([(await pleat.chat({ ...fields, messages: long() })).action, other.summaries().length]).toEqual([
    action,
    calls,
  ]);
});
