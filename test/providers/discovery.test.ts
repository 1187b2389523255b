import { expect, test } from "vitest";
import { providers } from "../../providers/index.js";
import { recognise } from "../../src/models/discovery.js";
import { serve } from "./server.js";

const ownedBy = (owner: string) => ({ "GET /v1/models": { data: [{ id: "m", owned_by: owner }] } });
const props = { "GET /props": { default_generation_settings: { n_ctx: 2048 } } };
const ps = { "GET /api/ps": { models: [] } };

test.each([
  ["ollama", ps],
  ["llama.cpp", props],
  ["llama.cpp", ownedBy("llamacpp")],
  ["llama.cpp", { ...props, ...ps }],
  ["vllm", ownedBy("vllm")],
  ["lmstudio", { "GET /api/v1/models": { models: [{ key: "m", loaded_instances: [] }] } }],
  ["lmstudio", ownedBy("organization_owner")],
  ["generic", ownedBy("someone")],
  ["generic", { "GET /props": { error: "no such route" }, "GET /api/ps": { error: "no such route" } }],
])("a server is %s when it answers %j", async (id, routes) => {
  expect((await recognise((await serve(routes)).probe)).id).toBe(id);
});

test("recognising takes four GET requests", async () => {
  const { probe, seen } = await serve({});
  await recognise(probe);
  expect(seen.map(({ route }) => route).sort()).toEqual([
    "GET /api/ps",
    "GET /api/v1/models",
    "GET /props",
    "GET /v1/models",
  ]);
});

test("a server that answers nothing yields only guesses", async () => {
  const { probe } = await serve({});
  const windows = await Promise.all(
    providers.map(async ({ id, window }) => [id, await window?.(probe, "m", undefined)]),
  );
  expect(Object.fromEntries(windows.filter(([, window]) => window))).toEqual({
    ollama: { guess: 4096 },
    lmstudio: { guess: 4096 },
  });
});
