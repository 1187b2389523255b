import { expect, test } from "vitest";
import { chatProtocol } from "../support/chat-protocol.js";
import { exchanges, filler, user } from "../support/histories.js";
import { rig } from "../support/pleat.js";
import { sendJson } from "../support/upstream.js";

test.each([
  ["by a lump", (tokens) => tokens + 5000, {}],
  ["in step with the prompt", (tokens) => tokens * 3, { web_search_options: {} }],
])("searches that swell one person's usage %s leave another's long chat as it came", async (_, swollen, fields) => {
  const intercept = (request, response) => {
    if (!request.raw.includes("Look it up.")) return false;
    const usage = { input: swollen(chatProtocol.tokens(request.body)), output: 1 };
    return sendJson(response, 200, chatProtocol.whole({ content: "Found." }, request, usage));
  };
  const { upstream, pleat } = await rig({ window: 16_000, script: { intercept } });
  for (let turn = 1; turn <= 8; turn++)
    await pleat.chat({ ...fields, messages: [...exchanges(turn), user("Look it up.")] }, { "x-pleat-scope": "one" });
  const body = JSON.stringify({ model: "m", messages: [...exchanges(45, 200, 1), user("And now?")] });
  await pleat.request("POST", "/v1/chat/completions", body, { "x-pleat-scope": "another" });
  expect(upstream.seen()).toBe(body);
});

test("a document past the window by the estimate goes whole, and is clipped only once it is refused", async () => {
  const { upstream, pleat } = await rig({ window: 4000 });
  upstream.script.window = 8000;
  const document = [user(filler(5000))];
  expect((await pleat.chat(document)).action).toBe("none");
  expect(upstream.turns().at(-1).body.messages).toEqual(document);

  upstream.script.window = 4000;
  expect(await pleat.chat(document)).toMatchObject({ status: 200, headers: { "x-pleat-degraded": "clipped" } });
  expect(upstream.turns().map(({ overflowed }) => overflowed)).toEqual([undefined, true, undefined]);
});

test("such a document is clipped too where the refusal's words mean nothing to Pleat", async () => {
  const { upstream, pleat } = await rig({ window: 4000, script: { overflow: () => [400, { error: "Bad request" }] } });
  expect((await pleat.chat([user(filler(5000))])).status).toBe(200);
  expect(upstream.turns()).toHaveLength(2);
});

test("for a server that truncates, it is clipped before it is sent", async () => {
  const intercept = ({ path }, response) =>
    path === "/api/ps" && sendJson(response, 200, { models: [{ name: "m", context_length: 4000 }] });
  const { upstream, pleat } = await rig({ window: 4000, known: false, script: { intercept } });
  expect((await pleat.chat([user(filler(5000))])).headers["x-pleat-degraded"]).toBe("clipped");
  expect(upstream.turns().filter(({ overflowed }) => overflowed)).toEqual([]);
});
