// What only Ollama's own routes have: a window for each request, and controls that change the server.
import { once } from "node:events";
import { request } from "node:http";
import { expect, test } from "vitest";
import { clientOf } from "../support/client.js";
import { eventually } from "../support/clock.js";
import { sendIn } from "../support/dialects.js";
import { exchanges, user } from "../support/histories.js";
import { startPleat } from "../support/pleat.js";
import { CAP } from "./routes.js";
import { MODEL, start, TRAINED_WINDOW, WINDOW } from "./servers.js";

async function rig(context) {
  const server = await start("ollama", context);
  const pleat = await startPleat({ upstream: server });
  async function say(messages, options) {
    const body = { model: MODEL, messages, options: { num_predict: CAP, ...options } };
    const answer = await sendIn("ollama", pleat, body);
    expect(answer.error).toBeUndefined();
    return answer;
  }
  return { server, pleat, say };
}

test("the window follows each request, and the model is loaded only when the client changes it", async (context) => {
  const { server, pleat, say } = await rig(context);
  const windows = [];
  for (const [n, num_ctx] of [8192, undefined, 3072, undefined].entries()) {
    const { headers } = await say([...exchanges(10, 200, n), user("And now?")], { num_ctx });
    windows.push(Number(headers["x-pleat-window"]));
    await pleat.idle();
  }
  expect(windows).toEqual([8192, WINDOW, 3072, WINDOW]);
  await eventually(() => expect(server.loads()).toBe(4));
  expect(server.cuts()).toEqual([]);
});

test("a num_ctx above the trained length gives that length, and a summary does not reload the model", async (context) => {
  const { server, say } = await rig(context);
  const options = { num_ctx: 100_000 };
  expect((await say([user("Hello.")], options)).headers["x-pleat-window"]).toBe(`${TRAINED_WINDOW}`);
  await say([...exchanges(2), user("/compact")], options);
  await eventually(() => expect(server.posts().filter((path) => path === "/api/chat").length).toBeGreaterThan(1));
  expect(server.loads()).toBe(1);
});

test("a chat with no messages loads the model, or unloads it", async (context) => {
  const { pleat } = await rig(context);
  const send = async (fields) => (await pleat.request("POST", "/api/chat", { model: MODEL, ...fields })).json;
  const loaded = async () => (await pleat.get("/api/ps")).json.models.map((model) => model.context_length);

  expect(await send({ options: { num_ctx: 2048 } })).toMatchObject({ done_reason: "load" });
  expect(await loaded()).toEqual([2048]);
  expect(await send({ messages: [], keep_alive: 0 })).toMatchObject({ done_reason: "unload" });
  await eventually(async () => expect(await loaded()).toEqual([]));
});

test("Ollama's own refusals reach the client as they are", async (context) => {
  const { server, pleat } = await rig(context);
  const direct = clientOf(new URL(server.url).origin);
  for (const fields of [{ model: "absent" }, { think: true }, { options: { num_ctx: "2048" } }]) {
    const body = { model: MODEL, messages: [user("Hello.")], ...fields };
    const { status, json } = await sendIn("ollama", direct, body);
    expect(status).toBeGreaterThanOrEqual(400);
    expect(await sendIn("ollama", pleat, body)).toMatchObject({ status, json });
  }
});

/** Ollama decodes a path before it routes it, and redirects an untidy one to the tidy one. */
const SPELLINGS = ["/api/copy", "/api/copy?chat", "/api/%63opy", "/%61pi/copy", "/api%2Fcopy"];
const REDIRECTED = ["/api/copy/", "/api//copy", "/api/chat/../copy", "/v1/../api/copy"];

test("a caller from behind a reverse proxy cannot copy a model, however the route is spelt", async (context) => {
  const { server, pleat } = await rig(context);
  // `fetch` would tidy the path.
  async function copy({ url }, path: string, destination: string) {
    const sent = request(new URL(url).origin, { method: "POST", path, headers: { "x-forwarded-for": "192.0.2.1" } });
    const [response] = await once(sent.end(JSON.stringify({ source: MODEL, destination })), "response");
    return response.resume().statusCode;
  }
  const models = async () => (await pleat.get("/api/tags")).json.models;

  for (const path of [...SPELLINGS, ...REDIRECTED])
    expect([400, 403, 404], path).toContain(await copy(pleat, path, "c"));
  expect(await models()).toHaveLength(1);

  for (const path of REDIRECTED) expect(await copy(server, path, "c"), path).toBe(307);
  for (const [n, path] of SPELLINGS.entries()) await copy(server, path, `c${n}`);
  expect(await models()).toHaveLength(1 + SPELLINGS.length);
});
