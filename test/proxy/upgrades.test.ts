import { EventEmitter, once } from "node:events";
import { Agent, createServer, request } from "node:http";
import { text } from "node:stream/consumers";
import { createAdaptorServer } from "@hono/node-server";
import { Hono } from "hono";
import { expect, onTestFinished, test } from "vitest";
import { createPleat } from "../../src/index.js";
import { oversized } from "../support/folding.js";
import { configWith, rig, tempFolder } from "../support/pleat.js";
import { startUpstream } from "../support/upstream.js";

const WEBSOCKET = {
  connection: "Upgrade",
  upgrade: "websocket",
  "sec-websocket-version": "13",
  "sec-websocket-key": "dGhlIHNhbXBsZSBub25jZQ==",
};
const H2C = { connection: "Upgrade, HTTP2-Settings", upgrade: "h2c", "http2-settings": "AAMAAABkAAQAAP__" };

async function send(url: string, headers, { body, agent = false } = {}) {
  const sent = request(url, { method: body ? "POST" : "GET", headers, agent }).end(body && JSON.stringify(body));
  const [response] = await once(sent, "response");
  return { status: response.statusCode, headers: response.headers, text: await text(response) };
}

test.each([
  ["/v1/responses", "websocket"],
  ["/v1/responses?model=m", "WebSocket"],
  ["/v1/chat/completions", "websocket"],
  ["/openai/v1/responses", "h2c, websocket"],
])("a WebSocket on %s gets 426, and the upstream hears nothing of it", async (path, upgrade) => {
  const { upstream, pleat } = await rig();
  const answer = await send(pleat.origin + path, { ...WEBSOCKET, upgrade });
  expect([answer.status, JSON.parse(answer.text).error.code]).toEqual([426, "websocket_not_supported"]);
  expect(upstream.requests).toEqual([]);
});

test("the POST that follows may use the same connection, and has the whole rate limit", async () => {
  const { pleat } = await rig({ config: configWith({}, { limits: { requestsPerMinute: 1 } }) });
  const agent = new Agent({ keepAlive: true, maxSockets: 1 });
  onTestFinished(() => agent.destroy());
  for (const _try of [1, 2]) expect((await send(`${pleat.url}/responses`, WEBSOCKET, { agent })).status).toBe(426);
  expect((await send(`${pleat.url}/responses`, {}, { agent, body: { model: "m", input: "Hi" } })).status).toBe(200);
});

test.each([
  ["/v1/realtime?model=m", WEBSOCKET],
  ["/v1/responses/resp_1", WEBSOCKET],
  ["/v1/responses", H2C],
])("any other upgrade, as on %s, is relayed as a plain GET", async (path, headers) => {
  const { upstream, pleat } = await rig();
  expect((await send(pleat.origin + path, headers)).status).toBe(404);
  expect(upstream.requests.map(({ url, headers }) => [url, headers.upgrade])).toEqual([[path, undefined]]);
});

test.each([H2C, WEBSOCKET])("a POST that offers $upgrade is an ordinary turn", async (headers) => {
  const { pleat } = await rig({ window: 16_000 });
  const answer = await send(`${pleat.url}/chat/completions`, headers, { body: { model: "m", messages: oversized() } });
  expect([answer.status, answer.headers["x-pleat-action"]]).toEqual([200, "compacted"]);
});

const inHono = (options) => (pleat) =>
  createAdaptorServer({ fetch: new Hono().route("/llm", pleat.app).fetch, overrideGlobalObjects: false, ...options });
const socketServer = () => Object.assign(new EventEmitter(), { options: { noServer: true }, close() {} });

test.each([
  ["a plain server", "", (pleat) => createServer(pleat.listener)],
  ["Hono", "/llm", inHono({})],
  ["Hono with WebSockets of its own", "/llm", inHono({ websocket: { server: socketServer() } })],
])("mounted in %s, Pleat answers 426 too", async (_name, mount, host) => {
  const [upstream, config] = [await startUpstream(), { pleat: { logLevel: "silent" } }];
  const pleat = await createPleat({ upstream: upstream.url, dataDir: tempFolder(), config });
  const server = host(pleat);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close().closeAllConnections();
    return pleat.close();
  });
  expect((await send(`http://127.0.0.1:${server.address().port}${mount}/v1/responses`, WEBSOCKET)).status).toBe(426);
});
