import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { request } from "undici";
import { describe, expect, test } from "vitest";
import { oversized } from "../support/folding.js";
import { assistant, user } from "../support/histories.js";
import { contentsOf } from "../support/machine.js";
import { rig, runCli, startPleat, tempFolder } from "../support/pleat.js";
import { sendJson, startUpstream } from "../support/upstream.js";
import { ADMIN_TOKEN, bearer, PROVIDER_KEY, team } from "./team.js";

const HI = [user("Hi")];
const ONE = { "x-conversation-id": "one" };
const idsFor = async (pleat, headers, query = "") =>
  (await pleat.get(`/pleat/conversations${query}`, headers)).json.data.map(({ id }) => id);

/** With undici's plain client, since `fetch` lets nobody set `host`. */
async function statusOf(pleat, method, path, headers) {
  const body = method === "POST" ? JSON.stringify({ model: "m", messages: HI }) : undefined;
  const response = await request(pleat.origin + path, { method, headers, body });
  await response.body.dump();
  return response.statusCode;
}

describe("keys", () => {
  test("a key is shown once, spends the server's provider key, and its tenant outlives it", async () => {
    const { upstream, pleat, ann } = await team();
    const keys = (...args) => runCli(["keys", ...args, "--data-dir", pleat.dataDir]);
    await pleat.chat(HI, { ...bearer(ann.key), ...ONE });
    expect(upstream.turns()[0].headers.authorization).toBe(`Bearer ${PROVIDER_KEY}`);

    await keys("revoke", ann.id);
    expect((await pleat.chat(HI, bearer(ann.key))).status).toBe(401);
    const next = (await keys("create", "--tenant", "ann")).stdout.trim();
    expect(await idsFor(pleat, bearer(next))).toEqual(["one"]);
    const { stdout } = await keys("list");
    expect(stdout).toMatch(new RegExp(`${ann.id} +ann +\\S+Z +\\S+Z`));
    expect(stdout).not.toContain(next);
  });

  test("neither a Pleat key nor the admin token goes upstream, even where the server has no key", async () => {
    const { upstream, pleat } = await rig({ env: { PLEAT_ADMIN_TOKEN: ADMIN_TOKEN } });
    const key = (await runCli(["keys", "create", "--tenant", "ann", "--data-dir", pleat.dataDir])).stdout.trim();
    for (const headers of [bearer(key), bearer(ADMIN_TOKEN), { ...bearer(), "x-api-key": key }]) {
      expect((await pleat.chat(HI, headers)).status).toBe(200);
      await pleat.get("/v1/models", headers);
    }
    expect(JSON.stringify(upstream.requests.map(({ headers }) => headers))).not.toMatch(/pleat_|admin-token/);
  });

  test("no key is in the data, the log or an error, and the data is private to its owner", async () => {
    const { upstream, pleat, ann } = await team({ script: { "memory-flush": () => "- A note." } });
    const secrets = [ann.key, ADMIN_TOKEN, PROVIDER_KEY, "sk-own-0123456789", "pleat_unknown0123456789"];
    const answers = [];
    for (const key of secrets) answers.push(await pleat.chat(oversized(), bearer(key)));
    upstream.script.intercept = ({ purpose }, response) =>
      purpose && sendJson(response, 401, { error: { message: `Bad key ${PROVIDER_KEY}` } });
    answers.push(await pleat.chat(oversized(1), bearer(ann.key)));
    upstream.close();
    for (const key of secrets)
      answers.push(await pleat.request("POST", `/v1/chat/completions?api-key=${key}`, { messages: HI }, bearer(key)));

    const told = JSON.stringify([pleat.logs, answers, await pleat.get("/metrics")]) + contentsOf(pleat.dataDir);
    for (const secret of secrets) expect(told).not.toContain(secret);
    for (const name of readdirSync(pleat.dataDir, { recursive: true }))
      expect([name, statSync(join(pleat.dataDir, name)).mode & 0o077]).toEqual([name, 0]);
  });

  test("a redirect is relayed, and never followed", async () => {
    const elsewhere = await startUpstream();
    const intercept = (_, response) => sendJson(response, 307, {}, { location: `${elsewhere.url}/chat/completions` });
    const { pleat, ann } = await team({ script: { intercept } });
    expect((await pleat.chat(oversized(), bearer(ann.key))).status).toBe(307);
    expect(elsewhere.requests).toEqual([]);
  });
});

describe("tenants", () => {
  test("no route, id, search or metric gives one tenant another's text", async () => {
    const { upstream, pleat, ann, bob } = await team();
    await pleat.chat([user("The zebra code."), assistant("Yes."), ...oversized()], {
      ...bearer(ann.key),
      "x-conversation-id": "zebra-talk",
    });
    const [page] = /\/pleat\/ui\/c\/[\w-]+/.exec((await pleat.get("/pleat/ui", bearer(ann.key))).text);
    const own = "/pleat/conversations/zebra-talk";
    const reads = [
      own,
      `${own}/transcript`,
      `${own}?tenant=name:ann`,
      page,
      `${page}/transcript?q=code`,
      `${page}/export`,
      `${page}/delete`,
    ];
    for (const [method, path] of [
      ...reads.map((read) => ["GET", read]),
      ["POST", `${own}/compact`],
      ["POST", `${page}/delete`],
      ["DELETE", own],
    ]) {
      const { status, text } = await pleat.request(method, path, undefined, bearer(bob.key));
      expect([path, status, text.includes("zebra")]).toEqual([path, 404, false]);
    }
    for (const path of ["/pleat/conversations", "/pleat/conversations?tenant=name:ann", "/pleat/ui", "/metrics"])
      expect((await pleat.get(path, bearer(bob.key))).text).not.toMatch(/zebra|name:ann/);
    await pleat.chat([user("What code?")], {
      ...bearer(bob.key),
      "x-conversation-id": "zebra-talk",
      "x-pleat-history": "stored",
    });
    expect(upstream.seen()).not.toContain("zebra");
    for (const path of reads) expect((await pleat.get(path, bearer(ann.key))).text).toContain("zebra");
  });

  test("the admin token opens every tenant's data, and its compaction counts for that tenant", async () => {
    const { pleat, ann, bob } = await team();
    const history = [...oversized().slice(0, 20), user("And?")];
    for (const { key } of [ann, bob]) await pleat.chat(history, { ...bearer(key), ...ONE });
    const admin = bearer(ADMIN_TOKEN);
    expect(await idsFor(pleat, admin)).toEqual(["one", "one"]);
    expect((await pleat.get("/pleat/conversations/one", admin)).status).toBe(409);
    await pleat.request("POST", "/pleat/conversations/one/compact?tenant=ann", undefined, admin);
    const next = [...history, assistant("OK."), user("More.")];
    expect((await pleat.chat(next, { ...bearer(ann.key), ...ONE })).action).toBe("reused");
    expect((await pleat.chat(next, { ...bearer(bob.key), ...ONE })).action).toBe("none");
  });

  test("a gateway's header names the tenant across tokens, and neither a key holder nor the named tenant gets past it", async () => {
    const { upstream, pleat, bob } = await team({ pleat: { tenantHeader: "X-Team" } });
    await pleat.chat(HI, { ...bearer("short-lived-1"), "x-team": "ann", ...ONE });
    expect(upstream.turns()[0].headers).not.toHaveProperty("x-team");
    expect(await idsFor(pleat, { ...bearer("short-lived-2"), "x-team": "ann" })).toEqual(["one"]);
    expect(await idsFor(pleat, { ...bearer(bob.key), "x-team": "ann" })).toEqual([]);
    expect(await idsFor(pleat, { ...bearer(ADMIN_TOKEN), "x-team": "bob" })).toEqual([]);
  });
});

describe("beyond loopback", () => {
  /** A public name in `Host` makes a request count as coming from outside, with no such listener. */
  const outside = (key, headers = {}) => ({ host: "pleat.example.com", ...bearer(key), ...headers });
  const pleat = { allowedHosts: ["pleat.example.com"] };

  test("a stranger can neither spend the provider key nor read anything", async () => {
    const { upstream, pleat: server, ann } = await team({ pleat });
    const routes = [
      ["POST", "/v1/chat/completions"],
      ["GET", "/v1/models"],
      ["GET", "/pleat/conversations"],
      ["GET", "/pleat/ui"],
    ];
    for (const key of [undefined, "sk-stranger"])
      for (const route of routes) expect(await statusOf(server, ...route, outside(key))).toBe(401);
    expect(upstream.requests).toEqual([]);
    for (const route of routes.toSpliced(1, 1)) expect(await statusOf(server, ...route, outside(ann.key))).toBe(200);
  });

  test("a caller with their own provider key is served, but gets no stored data", async () => {
    const { pleat: server } = await rig({ config: { pleat } });
    expect(await statusOf(server, "POST", "/v1/chat/completions", outside("sk-own", ONE))).toBe(200);
    expect(
      await statusOf(
        server,
        "POST",
        "/v1/chat/completions",
        outside("sk-own", { ...ONE, "x-pleat-history": "stored" }),
      ),
    ).toBe(401);
    for (const path of ["/pleat/conversations/one/transcript", "/pleat/ui"])
      expect(await statusOf(server, "GET", path, outside("sk-own"))).toBe(401);
  });

  test("Pleat refuses to listen there with a provider key and no way to tell who may spend it", async () => {
    const upstream = await startUpstream();
    const config = { models: { providers: { main: { baseUrl: upstream.url, apiKey: PROVIDER_KEY } } } };
    await expect(startPleat({ upstream, config, flags: { host: "0.0.0.0" }, dataDir: tempFolder() })).rejects.toThrow(
      /Refusing to listen on 0\.0\.0\.0.*pleat keys create/,
    );
  });

  test("a key that only the primary model's provider holds stops the start as well", async () => {
    const config = { agents: { defaults: { model: "groq/small" } } };
    const options = { config, env: { GROQ_API_KEY: PROVIDER_KEY }, flags: { host: "0.0.0.0" } };
    await expect(startPleat({ upstream: await startUpstream(), ...options })).rejects.toThrow(
      'provider key for "groq"',
    );
  });

  test("requireKey refuses callers without a key on loopback too", async () => {
    const { pleat: server } = await rig({ config: { pleat: { requireKey: true } } });
    expect((await server.chat(HI)).status).toBe(401);
  });
});

describe("web pages", () => {
  const ROUTES = [
    ["POST", "/v1/chat/completions"],
    ["GET", "/pleat/conversations"],
    ["GET", "/pleat/ui"],
    ["GET", "/metrics"],
  ];

  test.each([
    { origin: "https://evil.example" },
    { origin: "null" },
    { origin: "http://127.0.0.1:1" },
    { host: "rebound.example" },
    { "sec-fetch-site": "cross-site" },
  ])("a request with %j is refused", async (headers) => {
    const { upstream, pleat } = await rig();
    for (const route of ROUTES) expect(await statusOf(pleat, ...route, headers)).toBe(403);
    expect(upstream.requests).toEqual([]);
  });

  test("an origin in pleat.cors.origins may call, and read Pleat's headers", async () => {
    const origin = "https://app.example";
    const { pleat } = await rig({ config: { pleat: { cors: { origins: [origin] } } } });
    const preflight = await pleat.request("OPTIONS", "/v1/chat/completions", undefined, {
      origin,
      "access-control-request-headers": "authorization",
    });
    expect(preflight).toMatchObject({
      status: 204,
      headers: { "access-control-allow-origin": origin, "access-control-allow-headers": "authorization" },
    });
    expect(await pleat.chat(HI, { origin })).toMatchObject({
      status: 200,
      headers: { "access-control-allow-origin": origin },
    });
    expect((await pleat.get("/pleat/ui", { origin })).status).toBe(403);
  });
});

test("a tenant cannot list what the operator's account stores at the provider", async () => {
  const { pleat, ann } = await team({
    script: { intercept: ({ method }, response) => method === "GET" && response.end("{}") },
  });
  const statuses = (key, paths) =>
    Promise.all(paths.map(async (path) => (await pleat.get(`/v1/${path}`, bearer(key))).status));
  const lists = ["files", "chat/completions?limit=9", "fine_tuning/jobs", "fil%65s/"];
  expect(await statuses(ann.key, lists)).toEqual([403, 403, 403, 403]);
  expect(await statuses(ADMIN_TOKEN, lists)).toEqual([200, 200, 200, 200]);
  expect(await statuses(ann.key, ["models", "files/file-aB3/content", "responses/resp_12"])).toEqual([200, 200, 200]);
});
