import { describe, expect, it } from "vitest";
import { load, refusal, withDefaults } from "./folder.js";

const lab = (keys: object) => withDefaults({}, { lab: { baseUrl: "https://lab.test/v1", ...keys } });

describe("errors", () => {
  it("gives the line and column of a syntax error", () => {
    expect(refusal(() => load("{\r\n  pleat: {}\r\n  models: {}\r\n}"))).toMatch(/openclaw\.json: line 3, column 3: /);
  });

  it("asks for UTF-8 rather than misreading another encoding", () => {
    expect(refusal(() => load(Buffer.from('{ pleat: { dataDir: "é" } }', "latin1")))).toContain("Save it as UTF-8");
  });

  it.each([
    [{ pleat: { port: 70_000 } }, "pleat.port must be a whole number from 0 to 65535, not 70000."],
    [{ pleat: { commands: "false" } }, "pleat.commands must be true or false, not text."],
    [{ pleat: { ledger: { files: 1 } } }, "pleat.ledger.files must be true or false, not 1."],
    [{ pleat: { retention: "30" } }, "pleat.retention must be a duration with its unit"],
    [{ pleat: { limits: { bodyBytes: "1 MiB" } } }, "pleat.limits.bodyBytes must be a size"],
    [{ pleat: { cors: { origins: ["app.test"] } } }, "pleat.cors.origins[0] must be an origin"],
    [{ pleat: { prot: 1 } }, "pleat.prot is not a key that Pleat knows. Did you mean port?"],
    [{ pleat: { ledger: { file: true } } }, "pleat.ledger.file is not a key that Pleat knows. Did you mean files?"],
    [{ pleat: { adminToken: "x" } }, "pleat.adminToken is not a key that Pleat knows. Did you mean the variable"],
    [{ pleat: null }, "pleat must be an object, not null."],
    [withDefaults({ compaction: { mode: "safe" } }), 'agents.defaults.compaction.mode must be one of "default", "safe'],
    [lab({ headers: { "X Team": "a" } }), "models.providers.lab.headers must be an object of header names"],
  ])("names the file, the key and what was expected for %j", (file, message) => {
    expect(refusal(() => load(file))).toContain(`openclaw.json: ${message}`);
  });

  it("lists every wrong value at once", () => {
    expect(refusal(() => load({ pleat: { port: -1, recall: 1 } })).split("\n")).toHaveLength(2);
  });

  it.each([
    [{}, { port: "" }, "--port must be a whole number"],
    [{}, { host: "localhost:8787" }, "--host must be a host name"],
    [{ PLEAT_CONTEXT_WINDOW: "32k" }, {}, "PLEAT_CONTEXT_WINDOW must be a whole number"],
    [{ PLEAT_REQUIRE_KEY: "ture" }, {}, "PLEAT_REQUIRE_KEY must be true or false"],
    [{}, { upstream: "localhost:11434" }, "--upstream must start with http://"],
    [{ PLEAT_UPSTREAM: "https://lab.test/v1?a=1" }, {}, "PLEAT_UPSTREAM must not have a query string"],
  ])("names the variable or flag in %j %j", (env, flags, message) => {
    expect(refusal(() => load({}, env, flags))).toContain(message);
  });

  it.each([
    { pleat: { upstream: "https://ada:SECRET@lab.test" } },
    { pleat: { databaseUrl: "mysql://ada:SECRET@db/pleat" } },
    lab({ baseUrl: "https://lab.test/v1?key=SECRET" }),
    lab({ apiKey: "SECRET\nSECRET" }),
    lab({ apiKey: ["SECRET"] }),
    lab({ apiKey: { source: "env", id: "sk-SECRET" } }),
    lab({ headers: "Bearer SECRET" }),
  ])("refuses %j without printing the secret", (file) => {
    expect(refusal(() => load(file))).not.toContain("SECRET");
  });
});

describe("warnings", () => {
  it.each([
    [{ plaet: {} }, "plaet", "pleat"],
    [{ compaction: {} }, "compaction", "agents.defaults.compaction"],
    [withDefaults({ compacton: {} }), "agents.defaults.compacton", "compaction"],
    [withDefaults({ compaction: { notify_user: true } }), "agents.defaults.compaction.notify_user", "notifyUser"],
    [withDefaults({ compaction: { keepRecent: 1 } }), "agents.defaults.compaction.keepRecent", "keepRecentTokens"],
    [withDefaults({}, { groq: { baseURL: "https://lab.test" } }), "models.providers.groq.baseURL", "baseUrl"],
  ])("suggests the key that %j means", (file, key, meant) => {
    expect(load(file).warnings).toEqual([`${key} is not a key that Pleat knows. Did you mean ${meant}?`]);
  });

  it.each([
    [withDefaults({ compaction: { postIndexSync: "off" } }), "compaction.postIndexSync has no effect: Pleat keeps no"],
    [withDefaults({ compaction: { colour: 1 } }), "compaction.colour is not a key"],
    [withDefaults({ compaction: { reserveTokens: 500 } }), "reserveTokens is lifted to 20000"],
    [withDefaults({ compaction: { identifierInstructions: "x" } }), "identifierInstructions has no effect unless"],
    [withDefaults({ contextPruning: { keepLastAssistants: 1 } }), "contextPruning has no effect until"],
    [withDefaults({ params: { temperature: 0 } }), "params.temperature has no effect: requests are relayed"],
    [withDefaults({ models: { m: { params: { responsesCompactThreshold: 9 } } } }), "Threshold has no effect without"],
    [withDefaults({ models: { "nobody/m": {} } }), 'names the unknown provider "nobody"'],
    [withDefaults({ compaction: { model: "groq/m" } }), "compaction.model needs GROQ_API_KEY"],
    [{ agents: { list: [] } }, "agents.list has no effect"],
    [lab({ api: "carrier-pigeon" }), 'lab.api is "carrier-pigeon"'],
    [lab({ models: [{ id: "m", baseUrl: "https://other.test" }] }), "lab.models[0].baseUrl has no effect"],
  ])("says what it will not do with %j", (file, warning) => {
    expect(load(file).warnings).toEqual([expect.stringContaining(warning)]);
  });

  it("says nothing about OpenClaw's own sections", () => {
    const foreign = { meta: {}, commands: {}, tools: {}, memory: {}, constructor: {} };
    expect(load({ ...foreign, ...withDefaults({ imageModel: "a/b", heartbeat: {} }) }).warnings).toEqual([]);
  });
});
