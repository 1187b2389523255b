import { describe, expect, test } from "vitest";
import { pairResults } from "../../src/history/pairs.js";
import { conversationIn, sendIn } from "../support/dialects.js";
import { exchanges, filler, user } from "../support/histories.js";
import { configWith, rig, startPleat } from "../support/pleat.js";
import { sendFrames } from "../support/upstream.js";

const server = (script = {}, options = {}) => rig({ script: { ollama: true, window: 2000, ...script }, ...options });
const post = (pleat, messages, fields = {}) => sendIn("ollama", pleat, { model: "m", messages, ...fields });

test.each([
  ["the server's default", undefined, 2000],
  ["num_ctx", { num_ctx: 5000, num_gpu: 3, temperature: 2, num_predict: 64 }, 5000],
  ["the trained length, below num_ctx", { num_ctx: 100_000 }, 6000],
  ["the default, with other options that load a model", { num_thread: 2 }, 2000],
])("the window is %s, and no call of Pleat's reloads the model", async (_, options, window) => {
  const { upstream, pleat } = await server({ trainedWindow: 6000, ratio: 1.3 });
  const chat = conversationIn("ollama", pleat, { options, keep_alive: "1h", shift: false });
  for (let n = 0; n < 20; n++) expect((await chat.say(filler(400, n))).headers["x-pleat-window"]).toBe(`${window}`);
  await pleat.idle();
  expect([upstream.truncations(), upstream.reloads()]).toEqual([[], 0]);
  const [{ body }] = upstream.summaries();
  expect(body).toMatchObject({ keep_alive: "1h", shift: false, stream: false });
  expect([body.options.num_ctx, body.options.temperature]).toEqual([options?.num_ctx, undefined]);
});

test("a transcript is read with thinking off", async () => {
  const { upstream, pleat } = await server();
  await post(pleat, [...exchanges(30), user("Well?")]);
  expect(upstream.summaries()[0].body.think).toBe(false);
});

test("each request has the window that it asks for, also on a server that has no other routes", async () => {
  for (const { pleat } of [await server(), await rig()]) {
    const windowWith = async (num_ctx) =>
      (await post(pleat, [user("Hi.")], { options: { num_ctx } })).headers["x-pleat-window"];
    expect([await windowWith(3000), await windowWith(9000), await windowWith(3000)]).toEqual(["3000", "9000", "3000"]);
  }
});

test("a reply is streamed unless the request says otherwise, also where the server labels it as JSON", async () => {
  const line = (content, done) => JSON.stringify({ message: { role: "assistant", content }, done });
  const intercept = ({ path, purpose }, response) =>
    path === "/api/chat" &&
    !purpose &&
    sendFrames(response, [`${line("Fine", false)}\n`, line(".", true)], "application/json");
  const { pleat } = await server({ intercept }, { config: configWith({ notifyUser: true }) });
  const response = await fetch(`${pleat.origin}/api/chat`, {
    method: "POST",
    body: JSON.stringify({ model: "m", messages: [...exchanges(20), user("Well?")] }),
  });
  const said = (await response.text())
    .trim()
    .split("\n")
    .map((own) => JSON.parse(own).message.content);
  expect(said).toEqual([expect.stringMatching(/Compaction[\s\S]*Fine$/i), "."]);
});

test("a call is the same whether or not the client resends its id", async () => {
  const { upstream, pleat } = await server();
  const withCall = (more) => [
    user("Go."),
    { role: "assistant", tool_calls: [{ ...more, function: { ...more, name: "run", arguments: {} } }] },
    { role: "tool", content: "Done." },
    ...exchanges(20),
    user("Well?"),
  ];
  await post(pleat, withCall({ id: "call_x", index: 0 }));
  const made = upstream.summaries().length;
  expect([(await post(pleat, withCall({}))).action, upstream.summaries().length]).toEqual(["reused", made]);
});

test("results pair with their calls by name, and then by order", () => {
  const calls = ["read", "run", "read", "list"].map((name, n) => ({ id: name, name, arguments: `${n}` }));
  const results = ["run", "read", "read", ""].map((callId) => ({ role: "tool", calls: [], callId }));
  const pairs = pairResults([{ role: "assistant", calls }, ...results]);
  expect([...pairs.values()].map(({ call }) => call.arguments)).toEqual(["1", "0", "2", "3"]);
});

test("a result whose call was not resent does not pair with an old call of its tool", () => {
  const [calling, result] = [
    { role: "assistant", calls: [{ id: "run", name: "run" }] },
    { role: "tool", calls: [], callId: "run" },
  ];
  expect([...pairResults([calling, result, { role: "assistant", calls: [] }, result]).keys()]).toEqual([1]);
});

test.each([
  ["m:latest", 3000],
  ["small", undefined],
])("the summary model %s is called with the num_ctx %s", async (model, window) => {
  const { upstream, pleat } = await server({}, { config: configWith({ model }) });
  await post(pleat, [...exchanges(20), user("Well?")], { options: { num_ctx: 3000 } });
  expect([upstream.summaries()[0].body.options.num_ctx, upstream.reloads()]).toEqual([window, 0]);
});

describe("the other routes", () => {
  const CONTROLS = [
    "POST pull",
    "POST create",
    "POST copy",
    "POST push",
    "DELETE delete",
    "POST blobs/sha256:0",
    "POST %63opy",
    "POST copy/",
    "POST me",
  ];
  const team = {
    config: configWith({}, { tenantHeader: "x-team" }),
    env: { PLEAT_ADMIN_TOKEN: "admin-token-0123456789" },
  };
  const statuses = (pleat, routes, headers) =>
    Promise.all(
      routes.map(async (route) => {
        const [method, path] = route.split(" ");
        return (await pleat.request(method, `/api/${path}`, method === "GET" ? undefined : { model: "m" }, headers))
          .status;
      }),
    );
  const reached = (upstream) =>
    upstream.requests.map(({ method, path }) => `${method} ${path.slice("/api/".length)}`).sort();

  test.each([
    ["the machine's own user", {}],
    ["the admin", { authorization: "Bearer admin-token-0123456789", "x-forwarded-for": "192.0.2.1" }],
  ])("are all relayed for %s", async (_, headers) => {
    const { upstream, pleat } = await server({}, team);
    await statuses(pleat, CONTROLS, headers);
    expect(reached(upstream)).toEqual(CONTROLS.toSorted());
    expect((await pleat.request("HEAD", "/")).status).toBe(200);
  });

  test("cannot be reached through /v1 where the upstream's URL has none", async () => {
    const { upstream } = await server();
    const pleat = await startPleat({ upstream: { url: `${upstream.origin}/ollama` }, ...team });
    for (const path of ["/v1/api/pull", "/v1/%61pi%2Fpull"])
      expect((await pleat.request("POST", path, { model: "m" }, { "x-team": "blue" })).status).toBe(403);
  });

  test.each([
    ["a tenant", { "x-team": "blue" }],
    ["a caller behind a reverse proxy", { "x-forwarded-for": "192.0.2.1" }],
  ])("let %s use the models, but not change them", async (_, headers) => {
    const { upstream, pleat } = await server({}, team);
    expect(new Set(await statuses(pleat, CONTROLS, headers))).toEqual(new Set([403]));
    expect(upstream.requests).toEqual([]);
    const open = ["GET tags", "GET ps", "GET version", "POST show", "POST generate"];
    expect(new Set(await statuses(pleat, open, headers))).toEqual(new Set([200]));
  });
});

test("no summary call is cut where a part of a message is far denser than the whole", async () => {
  const { upstream, pleat } = await server({ window: 4000 });
  const dense = Array.from({ length: 5000 }, (_, n) => String.fromCodePoint(0x4e00 + ((n * 37) % 9000))).join("");
  await post(pleat, [user("Go."), { role: "assistant", content: `${dense} ${filler(12_000)}` }, user("Well?")]);
  expect(upstream.summaries().length).toBeGreaterThan(0);
  expect(upstream.truncations().map(({ tokens }) => tokens)).toEqual([]);
});
