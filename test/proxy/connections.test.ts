import dns from "node:dns";
import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { isThisMachine } from "../../src/config/urls.js";
import { oversized } from "../support/folding.js";
import { gate, user } from "../support/histories.js";
import { configWith, startPleat } from "../support/pleat.js";
import { sendJson, startUpstream } from "../support/upstream.js";

const ENDINGS = { closes: (socket) => socket.end(), resets: (socket) => socket.resetAndDestroy() };

/** An upstream that answers once on each connection, and ends it when another request comes. */
async function forgetful(end = ENDINGS.closes, intercept = (_request, _response) => false) {
  const used = new WeakSet();
  const upstream = await startUpstream({
    window: 16_000,
    intercept(request, response) {
      request.lost = used.has(response.socket);
      used.add(response.socket);
      if (request.lost) end(response.socket);
      return request.lost || intercept(request, response);
    },
  });
  return { upstream, lost: () => upstream.requests.filter(({ lost }) => lost) };
}

/** Sends turns, and forgets them, until Pleat holds a connection that has been used once. */
async function warm(pleat, upstream) {
  do await pleat.chat([user("Warm up.")]);
  while (upstream.requests.at(-2)?.lost);
  upstream.requests.length = 0;
}

describe.each(Object.entries(ENDINGS))("an upstream that %s a kept-alive connection", (_, end) => {
  test.each([
    ["/v1/chat/completions", { model: "m", messages: [user("Hi")] }],
    ["/v1/chat/completions", { model: "m", stream: true, messages: [user("Hi")] }],
    ["/v1/responses", { model: "m", stream: true, input: "Hi" }],
    ["/v1/embeddings", { model: "m", input: "Hi" }],
    ["/v1/files", undefined],
  ])("gets the request to %s once more, unchanged", async (path, body) => {
    const relayed = ({ path }, response) => /embeddings|files/.test(path) && sendJson(response, 200, {});
    const { upstream } = await forgetful(end, relayed);
    const pleat = await startPleat({ upstream, window: 16_000 });
    await warm(pleat, upstream);
    expect((await pleat.request(body ? "POST" : "GET", path, body)).status).toBe(200);
    const sent = JSON.stringify(body) ?? "";
    expect(upstream.requests.map(({ lost, raw }) => [lost, `${raw}`])).toEqual([
      [true, sent],
      [false, sent],
    ]);
  });
});

test("a summary call on a closed connection is made again, so no digest stands in", async () => {
  const { upstream, lost } = await forgetful();
  const pleat = await startPleat({ upstream, window: 16_000, config: configWith({ memoryFlush: { enabled: false } }) });
  await warm(pleat, upstream);
  const answer = await pleat.chat(oversized());
  expect(lost()[0].purpose).toBe("summary");
  expect([answer.action, answer.headers["x-pleat-degraded"]]).toEqual(["compacted", undefined]);
  expect(upstream.seen()).toContain("Summary number 2.");
});

test("a probe on a closed connection still finds the window", async () => {
  const listing = ({ path }, response) =>
    path === "/v1/models" && sendJson(response, 200, { data: [{ id: "m", context_length: 16_000 }] });
  const { upstream, lost } = await forgetful(ENDINGS.closes, listing);
  const pleat = await startPleat({ upstream });
  await Promise.all(Array.from({ length: 12 }, () => pleat.get("/v1/files")));
  upstream.requests.length = 0;
  expect((await pleat.chat(oversized())).action).toBe("compacted");
  expect(lost().map(({ path }) => path)).toContain("/v1/models");
  expect(upstream.turns().filter(({ overflowed }) => overflowed)).toEqual([]);
});

test("the second try takes a new connection when all the idle ones are closed", async () => {
  const together = gate();
  let arrived = 0;
  const { upstream, lost } = await forgetful(ENDINGS.closes, async (_, response) => {
    if (++arrived === 4) together.open();
    await together.opened;
    return sendJson(response, 200, {});
  });
  const pleat = await startPleat({ upstream, window: 16_000 });
  await Promise.all([1, 2, 3, 4].map(() => pleat.get("/v1/files")));
  expect((await pleat.get("/v1/files")).status).toBe(200);
  expect(lost()).toHaveLength(1);
});

test("an upload too large to send twice is not risked on a kept-alive connection", async () => {
  const { upstream } = await forgetful(ENDINGS.closes, ({ path }, response) => {
    return path === "/v1/files" && sendJson(response, 200, { id: "x".repeat(500_000) });
  });
  const pleat = await startPleat({ upstream, window: 16_000 });
  await warm(pleat, upstream);
  const answer = await pleat.request("POST", "/v1/files", Buffer.alloc(300_000), { "content-type": "audio/wav" });
  expect(answer.json.id).toHaveLength(500_000);
  expect(upstream.requests.map(({ raw }) => raw.length)).toEqual([300_000]);
});

test.each([
  ["a new connection ends", false, ENDINGS.closes, 1],
  ["the response had begun", true, (socket) => socket.end("HTTP/1.1 2"), 1],
  ["the second try ends too", true, ENDINGS.resets, 2],
])("the client gets a 502 where %s", async (_, reused, end, tries) => {
  const upstream = await startUpstream();
  const pleat = await startPleat({ upstream, window: 16_000 });
  if (reused) await pleat.get("/v1/files");
  upstream.requests.length = 0;
  upstream.script.intercept = (_, response) => end(response.socket);
  expect((await pleat.request("POST", "/v1/embeddings", { input: "Hi" })).status).toBe(502);
  expect(upstream.requests).toHaveLength(tries);
});

test("a reused connection that is only silent is not tried again", async () => {
  const upstream = await startUpstream();
  const pleat = await startPleat({ upstream, window: 16_000 });
  await pleat.get("/v1/files");
  upstream.script.intercept = () => true;
  pleat.settings.routes.default.timeoutMs = 50;
  expect((await pleat.get("/v1/files")).status).toBe(504);
  expect(upstream.requests).toHaveLength(2);
});

describe("with a proxy in the environment", () => {
  /** The proxy leads every tunnel to `upstream`. Names resolve to it too, so that no resolver is asked. */
  async function behindProxy(upstream, base: string, variables: (address: string) => object) {
    const [tunnels, { port }] = [[], new URL(upstream.url)];
    const proxy = createServer().on("connect", ({ url }, near) => {
      tunnels.push(url.replace(`:${port}`, ""));
      const far = connect(port, "127.0.0.1").on("error", () => near.destroy());
      near.on("error", () => far.destroy()).write("HTTP/1.1 200 OK\r\n\r\n");
      near.pipe(far).pipe(near);
    });
    await once(proxy.listen(0, "127.0.0.1"), "listening");
    const realLookup = dns.lookup;
    const lookup = vi.spyOn(dns, "lookup").mockImplementation((_, ...rest) => realLookup("127.0.0.1", ...rest));
    const given = variables(`http://127.0.0.1:${proxy.address().port}`);
    for (const name of ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"].flatMap((name) => [name, name.toLowerCase()]))
      vi.stubEnv(name, given[name]);
    onTestFinished(() => {
      vi.unstubAllEnvs();
      lookup.mockRestore();
      proxy.close();
    });
    return { tunnels, pleat: await startPleat({ upstream: { url: `${base}:${port}/v1` }, window: 16_000 }) };
  }
  const plain = (HTTP_PROXY) => ({ HTTP_PROXY });

  test.each([
    ["http://localhost", plain, 200, []],
    ["http://127.0.0.1", (http_proxy) => ({ http_proxy, no_proxy: "other.test" }), 200, []],
    ["http://0.0.0.0", plain, 200, []],
    ["http://llm.test", plain, 200, ["llm.test"]],
    ["http://localhost.llm.test", plain, 200, ["localhost.llm.test"]],
    ["http://eu.llm.test", (HTTP_PROXY) => ({ HTTP_PROXY, NO_PROXY: "other.test,.llm.test" }), 200, []],
    ["http://llm.test", (HTTPS_PROXY) => ({ HTTPS_PROXY }), 200, []],
    // The upstream speaks no TLS, so the call fails on either way.
    ["https://llm.test", (HTTPS_PROXY) => ({ HTTPS_PROXY }), 502, ["llm.test"]],
    ["https://localhost", (HTTPS_PROXY) => ({ HTTPS_PROXY }), 502, []],
  ])("%s is tunnelled only if it is remote and not exempt (%#)", async (base, variables, status, expected) => {
    const { pleat, tunnels } = await behindProxy(await startUpstream(), base, variables);
    expect((await pleat.chat([user("Hi")])).status).toBe(status);
    expect([...new Set(tunnels)]).toEqual(expected);
  });

  test("a closed tunnel is replaced by another, and never by a direct connection", async () => {
    const { upstream, lost } = await forgetful();
    const { pleat, tunnels } = await behindProxy(upstream, "http://llm.test", plain);
    const statuses = [(await pleat.get("/v1/files")).status, (await pleat.get("/v1/files")).status];
    expect([statuses, lost().length, tunnels]).toEqual([[404, 404], 1, ["llm.test", "llm.test"]]);
  });

  test("every spelling of this machine counts as it, and no other address does", () => {
    const own = "LOCALHOST localhost. a.localhost 127.8.9.10 127.1 [::1] [0:0:0:0:0:0:0:1] [::] [::ffff:127.0.0.2]";
    const others = "127.0.0.1.llm.test notlocalhost 128.0.0.1 10.0.0.0 [::2] [::ffff:192.0.2.1] [::ffff:7f0:1]";
    const local = `${own} ${others}`.split(" ").filter((host) => isThisMachine(`http://${host}:8000`));
    expect(local).toEqual(own.split(" "));
  });
});
