// Each rule of the Ollama mock refuses or notes something, so that a test which passes it has shown something.
import { expect, test } from "vitest";
import { clientOf } from "./client.js";
import { bodyIn, sendIn } from "./dialects.js";
import { exchanges, user } from "./histories.js";
import { startUpstream } from "./upstream.js";

const hi = user("Hi.");
const calls = (given = {}) => ({ role: "assistant", tool_calls: [{ function: { name: "run", arguments: given } }] });
const result = (tool_name?) => ({ role: "tool", content: "Done.", tool_name });

async function start(script = {}) {
  const upstream = await startUpstream(script);
  const client = clientOf(upstream.origin);
  return { upstream, client, post: (fields) => sendIn("ollama", client, { model: "m", messages: [hi], ...fields }) };
}

test.each([
  ["model is required", { model: undefined }],
  ["[]api.Message", { messages: ["Hi."] }],
  ["stream of type bool", { stream: "no" }],
  ["think", { think: "none" }],
  ["num_ctx", { options: { num_ctx: "4096" } }],
  ["invalid role", { messages: [{ role: "developer", content: "Hi." }] }],
  ["content of type string", { messages: [user([{ type: "text", text: "Hi." }])] }],
  ["thinking of type string", { messages: [{ ...hi, thinking: [] }] }],
  ["Unicode", { messages: [user("\ud83d")] }],
  ["base64", { messages: [{ ...hi, images: ["data:image/png;base64,iVBO"] }] }],
  ["arguments", { messages: [hi, calls("{}"), result()] }],
  ["answers no", { messages: [hi, calls(), result("other")] }],
  ["before messages[2]", { messages: [hi, calls(), hi] }],
  ["last tool calls", { messages: [hi, calls()] }],
  ["alternate", { messages: [hi, hi] }],
])("a request is refused with %s", async (words, fields) => {
  const { status, json } = await (await start({ alternation: true })).post(fields);
  expect([status, json]).toEqual([400, { error: expect.stringContaining(words) }]);
});

test("only a script that says so makes the upstream an Ollama server", async () => {
  expect((await (await start()).client.get("/api/ps")).status).toBe(404);
  expect((await (await start({ ollama: true })).client.get("/api/ps")).json).toEqual({ models: [] });
});

test("a prompt past the window is cut without a word, and the window is num_ctx up to the trained length", async () => {
  const { upstream, post } = await start({ ollama: true, window: 1000, trainedWindow: 3000 });
  const cut = async (count, fields = {}) => {
    const { frames } = await post({ messages: [...exchanges(count), hi], ...fields });
    const { tokens, truncated = false } = upstream.turns().at(-1);
    expect(frames.at(-1).prompt_eval_count < tokens).toBe(truncated);
    return truncated;
  };
  const options = { num_ctx: 8000 };
  expect([await cut(4), await cut(10), await cut(10, { options }), await cut(20, { options })]).toEqual([
    false,
    true,
    false,
    true,
  ]);
  expect((await post({ messages: [...exchanges(10), hi], truncate: false })).status).toBe(400);
});

test.each([
  ["the same options", 0, "/api/chat", { messages: [hi], options: { num_ctx: 2000, temperature: 0 } }],
  ["another num_ctx", 1, "/api/chat", { messages: [hi], options: { num_ctx: 3000 } }],
  ["another num_gpu", 1, "/api/chat", { messages: [hi], options: { num_ctx: 2000, num_gpu: 1 } }],
  ["a bare load", 1, "/api/generate", {}],
  ["a chat with no messages", 1, "/api/chat", {}],
  ["a request to /v1", 1, "/v1/chat/completions", bodyIn("chat", [hi], { options: { num_ctx: 2000 } })],
  ["a question about the model", 0, "/api/show", {}],
])("%s makes %i reloads", async (_, reloads, path, fields) => {
  const { upstream, client, post } = await start({ ollama: true });
  await post({ options: { num_ctx: 2000 } });
  expect((await client.get("/api/ps")).json.models).toMatchObject([{ name: "m:latest", context_length: 2000 }]);
  expect((await client.request("POST", path, { model: "m", ...fields })).status).toBe(200);
  expect(upstream.reloads()).toBe(reloads);
});
