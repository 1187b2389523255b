// biome-ignore-all lint/suspicious/noTemplateCurlyInString: this is the config file's own syntax
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { loadSettings } from "../../src/config/load.js";
import { oversized } from "../support/folding.js";
import { user } from "../support/histories.js";
import { rig } from "../support/pleat.js";
import { RUNS, SEED } from "../support/runs.js";
import { startUpstream } from "../support/upstream.js";
import { folderWith, load, refusal, withDefaults } from "./folder.js";

const GIVEN = { upstream: "http://given.test/v1" };
const lab = (keys, defaults = {}) => withDefaults(defaults, { lab: { baseUrl: "https://lab.test/v1", ...keys } });

describe("a value that serving can do without", () => {
  test.each([
    [{ plugins: { allow: [" ", "chat"] } }, "plugins.allow[0]", { plugins: { allow: ["chat"] } }],
    [{ plugins: { entries: { chat: true } } }, "plugins.entries.chat", {}],
    [{ plugins: ["chat"] }, "plugins", {}],
    [{ env: { NAMES: ["A"] } }, "env.NAMES", {}],
    [
      withDefaults({ compaction: { thinkingLevel: "deep" } }),
      "thinkingLevel",
      { compaction: { thinkingLevel: undefined } },
    ],
    [withDefaults({ compaction: { model: "" } }), "compaction.model", { compaction: { model: undefined } }],
    [withDefaults({ compaction: { keepRecentTokens: null } }), "Tokens", { compaction: { keepsTailOnCommand: false } }],
    [withDefaults({ contextPruning: { mode: "cache-ttl", ttl: "soon" } }), "ttl", { pruning: { ttlMs: 300_000 } }],
    [withDefaults({ userTimezone: "Berlin" }), "userTimezone", { timeZone: undefined }],
    [withDefaults({ verboseDefault: true }), "verboseDefault", { verbose: false }],
    [withDefaults({ model: { fallbacks: "a/b" } }), "model.fallbacks", { routes: { fallbacks: [] } }],
  ])("is left out of %j with one warning", (file, key, settings) => {
    expect(load(file)).toMatchObject({ ...settings, warnings: [expect.stringContaining(`${key} must be`)] });
  });

  test("costs a list of models only that value, or its entry where it is the id", () => {
    const models = ["a", { name: "b" }, { id: "${UNSET}" }, { id: "d", contextWindow: 9, maxTokens: 0, cost: "free" }];
    const { routes, warnings } = load(lab({ models }, { model: "lab/d" }));
    expect([...routes.default.models]).toEqual([["d", { window: 9 }]]);
    expect(warnings).toContain(
      "models.providers.lab.models[1].id is missing: it must be a non-empty string, so its entry is left out.",
    );
  });
});

test.each([
  withDefaults({ model: { primary: "elsewhere/m" } }),
  withDefaults({ model: "elsewhere/m" }, { elsewhere: { apiKey: "k" } }),
  withDefaults({ model: { primary: { provider: "groq" } } }),
  withDefaults({ model: "groq/" }),
  withDefaults({ model: "" }),
  withDefaults({ model: "small", models: { "groq/m": "small" } }),
  lab({ models: ["m"] }, { model: "m" }),
  { agents: [{ model: "groq/m" }] },
])("what would choose the default upstream in %j stops the start, unless one is given", (file) => {
  expect(refusal(() => load(file))).toMatch(/openclaw\.json: (agents|models)/);
  for (const { routes, warnings } of [load(file, {}, GIVEN), load({ ...file, pleat: GIVEN })]) {
    expect(routes.default.baseUrl).toBe(GIVEN.upstream);
    expect(warnings).not.toEqual([]);
  }
});

test.each([
  { pleat: { requireKey: "" } },
  lab({ baseUrl: "" }),
  lab({ apiKey: null }),
  lab({ headers: { "x-key": 1 } }),
  { models: { providers: [] } },
  withDefaults({ compaction: { model: ["ollama/m"] } }),
  { plugins: { load: { paths: ["a.js"] }, deny: "a" } },
])("%j stops the start even with an upstream", (file) => {
  expect(refusal(() => load(file, {}, GIVEN))).toContain("must be");
});

test("any one wrong value either stops the start by its name, or moves no upstream", () => {
  const defaults = { model: { primary: "small", fallbacks: ["lab/m"] }, models: { "lab/m": { alias: "small" } } };
  const whole = lab({ apiKey: "k", models: [{ id: "m", cost: { input: 1 } }] }, defaults);
  const pathsIn = (value) =>
    Object.entries(typeof value === "object" ? value : {}).flatMap(([key, item]) => [
      [key],
      ...pathsIn(item).map((path) => [key, ...path]),
    ]);
  const wrong = fc.constantFrom(null, "", -1, true, [null], [[]]);
  const property = fc.property(fc.constantFrom(...pathsIn(whole)), wrong, (path, value) => {
    const config = structuredClone(whole);
    path.slice(0, -1).reduce((inner, key) => inner[key], config)[path.at(-1)] = value;
    let routes: object;
    try {
      ({ routes } = loadSettings({ config, env: {} }));
    } catch (error) {
      return void expect(error.message).toMatch(new RegExp(`^config: ${path[0]}`));
    }
    expect(routes.default).toMatchObject({ baseUrl: "https://lab.test/v1", apiKey: expect.any(String) });
  });
  fc.assert(property, { seed: SEED, numRuns: RUNS * 50 });
});

describe("a provider with no known host", () => {
  test("has its requests refused, and not sent to the default upstream", async () => {
    const config = withDefaults({ models: { "elsewhere/m": { alias: "Private" } } }, { Home: { apiKey: "k" } });
    const { upstream, pleat } = await rig({ window: 16_000, config });
    for (const model of ["private", "home/m"]) {
      const { status, json } = await pleat.chat({ model, messages: [user("Hi")] });
      expect([status, json.error.code]).toEqual([400, "provider_without_url"]);
    }
    expect(upstream.requests).toEqual([]);
    expect((await pleat.chat({ model: "home", messages: [user("Hi")] })).status).toBe(200);
  });

  test("is left out of the fallbacks", () => {
    const { routes } = load(lab({}, { model: { fallbacks: ["elsewhere/m", "lab/m"] } }));
    expect(routes.fallbacks.map(({ upstream }) => upstream.id)).toEqual(["lab"]);
  });

  test("as the summariser leaves the text with the request's own model, even when that fails", async () => {
    const other = await startUpstream();
    const defaults = { model: { fallbacks: ["lab/m"] }, compaction: { model: "elsewhere/m" } };
    const script = { summary: () => "" };
    const { upstream, pleat } = await rig({ window: 16_000, script, config: lab({ baseUrl: other.url }, defaults) });
    expect((await pleat.chat(oversized())).status).toBe(200);
    expect([upstream.summaries()[0].body.model, other.requests]).toEqual(["m", []]);
  });
});

describe("a plugin that cannot be loaded", () => {
  const halfway = 'export default (api) => { api.on("before_compaction", () => api.logger.info("Ran.")); throw 7; };';
  const paths = () => ["gone", "channel.mjs"].map((name) => join(folderWith({ "channel.mjs": halfway }), name));
  const warningsOf = ({ logs }) => logs.filter(({ level }) => level === "warn").map(({ msg }) => msg);

  test("gives a warning, and what it had registered is not used", async () => {
    const { pleat } = await rig({ window: 16_000, config: { plugins: { load: { paths: paths() } } } });
    expect((await pleat.chat(oversized())).action).toBe("compacted");
    expect(warningsOf(pleat).join("\n")).toMatch(/gone, which does not exist.*\n.*channel\.mjs failed to load/);
    expect(pleat.logs.map(({ msg }) => msg)).not.toContain("Ran.");
  });

  test("stops the start where it may be the chosen summariser", async () => {
    const config = { plugins: { load: { paths: paths() } }, ...withDefaults({ compaction: { provider: "own" } }) };
    await expect(rig({ config })).rejects.toThrow("failed to load");
  });

  test("gives way to the built-in engine where OpenClaw installed it", async () => {
    const plugins = { slots: { contextEngine: "theirs" } };
    await expect(rig({ config: { plugins } })).rejects.toThrow("Expected one of: legacy");
    const { pleat } = await rig({ window: 16_000, config: { plugins: { ...plugins, entries: { theirs: {} } } } });
    expect((await pleat.chat(oversized())).action).toBe("compacted");
    expect(warningsOf(pleat)).toEqual([expect.stringContaining("The built-in engine is used")]);
  });
});
