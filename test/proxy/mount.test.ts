import { once } from "node:events";
import { createServer } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { describe, expect, onTestFinished, test } from "vitest";
import { createPleat } from "../../src/index.js";
import { clientOf } from "../support/client.js";
import { oversized } from "../support/folding.js";
import { user } from "../support/histories.js";
import { tempFolder } from "../support/pleat.js";
import { startUpstream } from "../support/upstream.js";

const ALLOWED = "https://app.test";
const served = (app) => getRequestListener(app.fetch, { overrideGlobalObjects: false });
const inHono = (pattern) => (pleat) => served(new Hono().route(pattern, pleat.app));

/** What Express's `use` does to a request. */
const inExpress = (pleat, mount) => (request, response) =>
  pleat.listener(Object.assign(request, { originalUrl: request.url, url: request.url.slice(mount.length) }), response);

async function mounted(mount: string, host) {
  const upstream = await startUpstream({ window: 16_000 });
  const config = { pleat: { logLevel: "silent", cors: { origins: [ALLOWED] } } };
  const pleat = await createPleat({ upstream: upstream.url, contextWindow: 16_000, dataDir: tempFolder(), config });
  const server = createServer(host(pleat, mount));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close().closeAllConnections();
    return pleat.close();
  });
  return { upstream, client: clientOf(`http://127.0.0.1:${server.address().port}${mount}`) };
}

describe.each([
  ["Hono", "/api/v1/llm", inHono("/api/v1/llm")],
  ["Hono", "/openai", inHono("/openai")],
  ["Hono", "/pleat/ui/v1", inHono("/pleat/ui/v1")],
  ["Hono, with parameters named as Pleat's", "/t/v1/a%2Fb%20%C3%BC", inHono("/t/:id/:key{[^/]+}")],
  ["Hono, with a parameter of several segments", "/x/a/b/c", inHono("/x/:rest{[a-c/]+}")],
  [
    "Hono, nested",
    "/v1/openai",
    (pleat) => served(new Hono().basePath("/v1").route("/", new Hono().route("/:id", pleat.app))),
  ],
  ["Express", "/openai/v1", inExpress],
])("in %s at %s", (_, mount, host) => {
  test("turns are folded, and every route and link is Pleat's own below the mount", async () => {
    const { upstream, client } = await mounted(mount, host);
    expect((await client.get("/pleat/ui")).text).toContain(client.url);

    const named = { "x-conversation-id": "v1" };
    expect((await client.chat(oversized(), named)).action).toBe("compacted");
    const azure = "/openai/deployments/a%20b/chat/completions?api-version=1&next=/v1/x";
    expect(
      (await client.request("POST", azure, { messages: oversized(1) }, { "x-conversation-id": "other" })).action,
    ).toBe("compacted");
    await client.request("POST", "/v1/responses", { model: "m", input: "Hi" });
    await client.get("/v1/files/v1/a%2Fb/");
    const urls = upstream.requests.filter(({ purpose }) => !purpose).map(({ url }) => url);
    expect(urls).toEqual(
      expect.arrayContaining(["/v1/chat/completions", azure, "/v1/responses", "/v1/files/v1/a%2Fb/"]),
    );

    expect((await client.get("/healthz")).json).toEqual({ status: "ok" });
    expect((await client.get("/pleat/conversations/v1")).json.id).toBe("v1");
    const links = [...(await client.get("/pleat/ui")).text.matchAll(/href="(\/[^"]*)"/g)].map(([, link]) => link);
    expect(links.filter((link) => !link.startsWith(`${mount}/pleat/ui`))).toEqual([]);
    const page = links.find((link) => link.includes("/c/")).slice(mount.length);
    expect((await client.get(page)).status).toBe(200);
    expect((await client.request("POST", "/pleat/ui/logout")).headers.location).toBe(`${mount}/pleat/ui`);

    const fromPage = { origin: ALLOWED };
    expect((await client.chat([user("Hi")], fromPage)).status).toBe(200);
    expect((await client.get("/pleat/ui", fromPage)).status).toBe(403);
    expect((await client.request("POST", "/pleat/conversations/v1/compact", "{", fromPage)).status).toBe(400);
    expect((await client.request("DELETE", "/pleat/conversations/v1")).json.deleted).toBe(true);
  });
});

test("the host keeps its own routes and middleware beside Pleat's", async () => {
  const { client } = await mounted("", (pleat) =>
    served(
      new Hono()
        .use("/healthz", (c, next) => next().then(() => c.header("x-host", "seen")))
        .route("/", pleat.app)
        .get("/metrics/mine", (c) => c.text("mine"))
        .notFound((c) => c.text("not here", 404)),
    ),
  );
  expect((await client.get("/healthz")).headers["x-host"]).toBe("seen");
  expect((await client.get("/metrics/mine")).text).toBe("mine");
  expect(await client.get("/pleat/other")).toMatchObject({ status: 404, text: "not here" });
});

test("a mount path that a visitor chooses cannot send the dashboard's redirect to another host", async () => {
  const { client } = await mounted("//elsewhere.test", inExpress);
  expect((await client.request("POST", "/pleat/ui/logout")).headers.location).toBe("/elsewhere.test/pleat/ui");
});

test("a host's own routes come before Ollama's, and it keeps its front page", async () => {
  const host = (pleat) =>
    served(
      new Hono()
        .route("/", pleat.app)
        .use((_c, next) => next())
        .get("/", (c) => c.text("Front page"))
        .all("/api/chat", (c) => c.text("Our chat"))
        .get("/:section/version", (c) => c.text("Our version")),
    );
  const { upstream, client } = await mounted("", host);
  const answers = [
    await client.get("/"),
    await client.request("POST", "/api/chat", {}),
    await client.get("/api/version"),
  ];
  expect(answers.map(({ text }) => text)).toEqual(["Front page", "Our chat", "Our version"]);
  await client.get("/api/tags");
  expect((await client.request("POST", "/api/login", { password: "secret" })).status).toBe(404);
  expect(upstream.requests.map(({ path }) => path)).toEqual(["/api/tags"]);
});
