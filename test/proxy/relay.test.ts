import { once } from "node:events";
import { request as httpRequest } from "node:http";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { gunzipSync, gzipSync } from "node:zlib";
import OpenAI from "openai";
import undiciClock from "undici/lib/util/timers.js";
import { expect, onTestFinished, test, vi } from "vitest";
import { exchanges, gate, user } from "../support/histories.js";
import { rig, startPleat } from "../support/pleat.js";
import { sendFrames, sendJson, startUpstream } from "../support/upstream.js";

const HELLO = { model: "m", messages: [user("Hello")] };
const frame = (delta, finish_reason = null) =>
  `data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`;
const onTurn = (handle) => ({
  intercept({ method }, response) {
    if (method === "POST") handle(response);
    return method === "POST";
  },
});
const openStream = (response) => response.writeHead(200, { "content-type": "text/event-stream" });

/** With Node's own client, which neither decompresses nor reads ahead. */
function post(pleat, body, headers = {}) {
  const sent = httpRequest(`${pleat.url}/chat/completions`, { method: "POST", headers });
  sent.on("error", () => {}).end(Buffer.isBuffer(body) ? body : JSON.stringify(body));
  return { sent, response: new Promise((resolve) => sent.once("response", resolve)) };
}

test("a request that needs nothing done reaches the upstream byte for byte, with its headers", async () => {
  const { upstream, pleat } = await rig();
  const body = `{ "seed" :12345678901234567890,\n"messages":[ {"content":"Z\\u00fcrich","role":"user"} ],"model":"m","x":1.0 }\n`;
  await pleat.request("POST", "/v1/chat/completions?trace=1", body, { "openai-project": "p", "x-pleat-scope": "u" });
  const [{ raw, url, headers }] = upstream.turns();
  expect(raw.toString()).toBe(body);
  expect(url).toBe("/v1/chat/completions?trace=1");
  expect(headers).toMatchObject({ authorization: "Bearer sk-test", "openai-project": "p" });
  expect(headers).not.toHaveProperty("x-pleat-scope");
});

test("kept messages and unknown fields keep their bytes when the messages are rewritten", async () => {
  const { upstream, pleat } = await rig({ window: 4000 });
  const last = `{"role":"user","content":"Last.","trace":98765432109876543210}`;
  const older = JSON.stringify(exchanges(40)).slice(1, -1);
  const body = `{"seed":12345678901234567890,"model":"m","messages":[${older},${last}],"x":{"y":1.0}}`;
  expect((await pleat.request("POST", "/v1/chat/completions", body)).action).toBe("compacted");
  expect(upstream.seen()).toMatch(/^\{"seed":12345678901234567890,"model":"m",/);
  expect(upstream.seen().endsWith(`${last}],"x":{"y":1.0}}`)).toBe(true);
});

test.each([200, 401, 429, 500])("a %i passes through with its body and headers", async (status) => {
  const headers = { "x-request-id": "req_1", "x-ratelimit-remaining-tokens": "9", "retry-after": "7" };
  const body = '{"odd" : [1.0, 12345678901234567890]}';
  const { upstream, pleat } = await rig({ script: onTurn((response) => sendJson(response, status, body, headers)) });
  expect(await pleat.chat(HELLO)).toMatchObject({ status, text: body, headers });
  expect(upstream.turns()).toHaveLength(1);
});

test("a stream passes through byte for byte, comments and usage included", async () => {
  const frames = [": hi\n\n", frame({ role: "assistant" }), frame({ content: "é" }, "stop"), "data: [DONE]\r\n\r\n"];
  const { pleat } = await rig({ script: onTurn((response) => sendFrames(response, frames)) });
  expect((await pleat.chat({ ...HELLO, stream: true })).text).toBe(frames.join(""));
});

test("each chunk arrives before the upstream sends the next", async () => {
  const opened = gate();
  const { pleat } = await rig({ script: onTurn((response) => opened.open(openStream(response))) });
  const { response } = post(pleat, { ...HELLO, stream: true });
  const source = await opened.opened;
  source.write(frame({ content: "one" }));
  const chunks = (await response)[Symbol.asyncIterator]();
  expect(String((await chunks.next()).value)).toContain("one");
  source.write(frame({ content: "two" }));
  expect(String((await chunks.next()).value)).toContain("two");
});

test("a compressed request goes as it came, and is read for compaction", async () => {
  const { upstream, pleat } = await rig({ window: 4000 });
  const send = (body) => pleat.request("POST", "/v1/chat/completions", body, { "content-encoding": "gzip" });
  const small = gzipSync(JSON.stringify(HELLO));
  await send(small);
  expect(upstream.turns()[0].raw.equals(small)).toBe(true);
  const large = gzipSync(JSON.stringify({ model: "m", messages: [...exchanges(40), user("And?")] }));
  expect(await send(large)).toMatchObject({ status: 200, action: "compacted" });
});

test("a compressed reply stays compressed", async () => {
  const body = JSON.stringify({ choices: [{ message: { content: "Zipped." } }] });
  const script = onTurn((response) => response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync(body)));
  const { pleat } = await rig({ script });
  const response = await post(pleat, HELLO, { "accept-encoding": "gzip" }).response;
  expect(gunzipSync(await buffer(response)).toString()).toBe(body);
});

test("other routes are relayed with their method, query and bytes", async () => {
  const intercept = ({ method, url, raw }, response) =>
    sendJson(response, 201, { method, url, hex: raw.toString("hex") });
  const { pleat } = await rig({ script: { intercept } });
  const upload = await pleat.request("POST", "/v1/files", new Uint8Array([0, 255, 1]), { "content-type": "image/png" });
  expect(upload).toMatchObject({ status: 201, json: { method: "POST", url: "/v1/files", hex: "00ff01" } });
  expect((await pleat.get("/v1/models?after=a%20b")).json.url).toBe("/v1/models?after=a%20b");
  expect((await pleat.request("DELETE", "/v1/chat/completions/c1")).json.method).toBe("DELETE");
});

test("x-pleat-compaction: off relays even an oversized request untouched", async () => {
  const { upstream, pleat } = await rig({ window: 4000 });
  const answer = await pleat.chat([...exchanges(40), user("/status")], { "x-pleat-compaction": "off" });
  expect([answer.status, answer.action]).toEqual([400, "none"]);
  expect(upstream.requests).toHaveLength(1);
});

test.each(["before the headers", "in mid-stream"])("a client that leaves %s cancels the upstream", async (moment) => {
  const opened = gate();
  const { pleat } = await rig({ script: onTurn(opened.open) });
  const { sent, response } = post(pleat, { ...HELLO, stream: true });
  const source = await opened.opened;
  if (moment === "in mid-stream") {
    openStream(source).write(frame({ content: "one" }));
    await response;
  }
  sent.destroy();
  await once(source, "close");
  expect(source.writableFinished).toBe(false);
});

test.each([
  ["is reset", (response) => response.destroy()],
  ["just stops", (response) => response.end()],
])("a stream that %s upstream fails in the official client", async (_, end) => {
  const opened = gate();
  const { pleat } = await rig({ script: onTurn((response) => opened.open(openStream(response))) });
  const asked = new OpenAI({ baseURL: pleat.url, apiKey: "k" }).chat.completions.create({ ...HELLO, stream: true });
  const reading = asked.then((stream) => stream[Symbol.asyncIterator]());
  const source = await opened.opened;
  source.write(frame({ content: "half" }));
  const chunks = await reading;
  expect((await chunks.next()).value.choices[0].delta.content).toBe("half");
  end(source);
  await expect(chunks.next()).rejects.toThrow();
});

test("a client that does not read holds the upstream back", async () => {
  const chunk = frame({ content: "x".repeat(65_536) });
  let written = 0;
  const script = onTurn(async (response) => {
    openStream(response);
    for (; written < 2000; written++) if (!response.write(chunk)) await once(response, "drain");
    response.end();
  });
  const { pleat } = await rig({ script });
  await post(pleat, { ...HELLO, stream: true }).response;
  for (let before = -1; before !== written; await sleep(200)) before = written;
  expect(written).toBeLessThan(1000);
});

/** A streamed turn whose upstream the test drives, and a way to let a quarter of an hour pass in silence. */
async function silentTurn(provider = {}) {
  const opened = gate();
  const upstream = await startUpstream(onTurn(opened.open));
  const config = { models: { providers: { slow: { baseUrl: upstream.url, ...provider } } } };
  const pleat = await startPleat({ upstream, config });
  vi.useFakeTimers({ toFake: ["setTimeout", "setInterval", "clearTimeout", "clearInterval"] });
  onTestFinished(() => {
    vi.useRealTimers();
    // It may have taken a fake timer for its own, and would stand still for the tests that follow.
    undiciClock.reset();
  });
  const { response } = post(pleat, { ...HELLO, model: "slow/m", stream: true });
  async function silence() {
    // undici keeps time by itself, and a timeout of its starts at the tick after it was set.
    undiciClock.tick(1000);
    undiciClock.tick(900_000);
    await vi.advanceTimersByTimeAsync(900_000);
  }
  return { response, source: await opened.opened, silence };
}

test("a silent upstream is waited for past 300 s, and only a waiting stream gets comments", async () => {
  const { response, source, silence } = await silentTurn();
  await silence();
  sendJson(source, 429, { error: { message: "Late." } });
  expect((await response).statusCode).toBe(429);
});

test("a silent stretch in the middle of a stream is waited out too", async () => {
  const { response, source, silence } = await silentTurn();
  openStream(source).write(frame({ content: "Half, " }));
  const body = buffer(await response).catch(() => "broken");
  await silence();
  source.end(`${frame({ content: "whole." }, "stop")}data: [DONE]\n\n`);
  expect(String(await body)).toMatch(/Half, [\s\S]*whole\./);
});

test("a silent upstream gets a 504 after its timeoutSeconds", async () => {
  const { response, silence } = await silentTurn({ timeoutSeconds: 600 });
  await silence();
  expect((await response).statusCode).toBe(504);
});

test("a stream that waits 15 s for a summary gets its headers and comments early", async () => {
  const [asked, release] = [gate(), gate()];
  const { upstream, pleat } = await rig({ window: 16_000 });
  const { summary } = upstream.script;
  upstream.script.summary = (request) => {
    asked.open();
    return release.opened.then(() => summary(request));
  };
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  try {
    const sent = post(pleat, { model: "m", stream: true, messages: [...exchanges(70), user("And?")] });
    await asked.opened;
    vi.advanceTimersByTime(15_000);
    const response = await sent.response;
    release.open();
    expect(String(await buffer(response))).toMatch(/^: waiting\n\ndata: [\s\S]*"OK\."[\s\S]*\[DONE\]/);
  } finally {
    vi.useRealTimers();
  }
});

test("a dead upstream gives a 502 that names it", async () => {
  const upstream = await startUpstream();
  const pleat = await startPleat({ upstream });
  upstream.close();
  for (const { status, json } of [await pleat.chat(HELLO), await pleat.get("/v1/models")]) {
    expect(status).toBe(502);
    expect(json.error.message).toContain(upstream.url);
  }
});
