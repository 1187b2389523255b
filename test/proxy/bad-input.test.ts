import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { filler, system, toolRound, user } from "../support/histories.js";
import { rig } from "../support/pleat.js";
import { THOROUGH } from "../support/runs.js";

const PATH = "/v1/chat/completions";
const errorShape = (code) => ({ error: { message: expect.any(String), type: "invalid_request_error", code } });

test.each([
  ["nothing", " "],
  ["plain text", "hello"],
  ["a cut-off body", '{"model":"m","messages":[{"role":"user","content":"hi"'],
  ["a trailing comma", '{"model":"m","messages":[{"role":"user","content":"hi"},]}'],
  ["text after the end", '{"model":"m","messages":[{"role":"user","content":"hi"}]} x'],
  ["a raw line break in a string", '{"model":"m","messages":[{"role":"user","content":"a\nb"}]}'],
  ["absurd nesting in a message", `{"messages":[{"role":"user","content":${"[".repeat(1e5)}${"]".repeat(1e5)}}]}`],
  ["absurd nesting in a field", `{"messages":[{"role":"user","content":""}],"x":${"[".repeat(1e5)}${"]".repeat(1e5)}}`],
])("%s gets a 400 in OpenAI's shape, and reaches no upstream", async (_, body) => {
  const { upstream, pleat } = await rig();
  expect(await pleat.request("POST", PATH, body)).toMatchObject({ status: 400, json: errorShape("invalid_json") });
  expect(upstream.requests).toEqual([]);
});

test.each([
  ["no messages", '{"model":"m"}'],
  ["an empty list", '{"model":"m","messages":[]}'],
  ["messages that are no list", '{"model":"m","messages":"hi"}'],
  ["no role", '{"model":"m","messages":[{"content":"hi"}]}'],
  ["a number for a message", '{"model":"m","messages":[7]}'],
  ["two lists of messages", '{"messages":[{"role":"user","content":"a"}],"messages":[]}'],
  ["a model name of 2,000 characters", JSON.stringify({ model: "m".repeat(2000), messages: [user("/status")] })],
  ["a list for a body", "[1,2]"],
])("a request with %s is relayed for the upstream to judge", async (_, body) => {
  const intercept = (_request, response) => response.writeHead(422).end("The upstream's verdict.");
  const { upstream, pleat } = await rig({ script: { intercept } });
  expect(await pleat.request("POST", PATH, body)).toMatchObject({ status: 422, text: "The upstream's verdict." });
  expect(upstream.seen()).toBe(body);
});

test("a body that a text editor saved with a BOM is served", async () => {
  const { pleat } = await rig();
  const body = `\uFEFF${JSON.stringify({ model: "m", messages: [user("Hi")] }, null, 2).replaceAll("\n", "\r\n")}`;
  expect((await pleat.request("POST", PATH, body)).message.content).toBe("OK.");
});

test("a body past the limit gets a 413, also when it is past it only once unzipped", async () => {
  const { upstream, pleat } = await rig({ config: { pleat: { limits: { bodyBytes: "100kb" } } } });
  const body = JSON.stringify({ model: "m", messages: [user("a".repeat(200_000))] });
  const answers = [
    await pleat.request("POST", PATH, body),
    await pleat.request("POST", PATH, gzipSync(body), { "content-encoding": "gzip" }),
    await pleat.request("POST", "/v1/embeddings", body),
  ];
  for (const answer of answers) expect(answer).toMatchObject({ status: 413, json: errorShape("request_too_large") });
  expect(upstream.requests).toEqual([]);
});

test.each([
  [{ "content-encoding": "gzip" }, "invalid_encoding"],
  [{ "x-pleat-compaction": "always" }, "invalid_header"],
  [{ "x-pleat-history": "yes" }, "invalid_header"],
  [{ "x-conversation-id": "a".repeat(300) }, "invalid_header"],
])("the wrong header %o is named in a 400", async (headers, code) => {
  const { pleat } = await rig();
  expect(await pleat.chat([user("Hi")], headers)).toMatchObject({ status: 400, json: errorShape(code) });
});

test("the tokenizer's special words, NUL and half a surrogate pair are only text", async () => {
  const intercept = ({ method }, response) => method === "POST" && response.end('{"choices":[{"message":{}}]}');
  const { pleat } = await rig({ script: { intercept } });
  expect(await pleat.chat([user("<|endoftext|> \0 \ud83d")])).toMatchObject({ status: 200, action: "none" });
});

test.each([true, false])(
  "a system prompt and tools that alone overflow get a 400 (window known: %s)",
  async (known) => {
    const { upstream, pleat } = await rig({ window: 4000, known });
    const tools = [{ type: "function", function: { name: "f", description: filler(2000) } }];
    const history = Array.from({ length: 9 }, (_, n) => ({
      role: n % 2 ? "assistant" : "user",
      content: filler(200, n),
    }));
    const { status, json } = await pleat.chat({ tools, messages: [system(filler(3000)), ...history] });
    expect([status, json]).toMatchObject([400, errorShape("context_length_exceeded")]);
    expect(json.error.message).toMatch(/4,000 tokens.*[23],\d{3} in the system prompt, [12],\d{3} in tool definitions/);
    expect(upstream.turns()).toHaveLength(1);
    expect(upstream.requests.filter(({ purpose }) => purpose)).toEqual([]);
  },
);

test("an estimate alone refuses nothing", async () => {
  const { upstream, pleat } = await rig({ window: 4000 });
  upstream.script.window = 50_000;
  expect((await pleat.chat([system(filler(6000)), user("Hi")])).status).toBe(200);
});

test("a base URL without /v1 is told what is wrong", async () => {
  const { pleat } = await rig();
  const { status, json } = await pleat.request("POST", "/chat/completions", { messages: [user("Hi")] });
  expect([status, json.error.message]).toEqual([404, expect.stringContaining("/v1")]);
});

test("tool arguments full of escapes are clipped like any others", async () => {
  const { upstream, pleat } = await rig({ window: 8000 });
  const { action } = await pleat.chat([
    user("Write."),
    ...toolRound("a", "write", { path: "a.txt", text: "a\n".repeat(THOROUGH ? 6e6 : 1e5) }, "Done."),
  ]);
  const [call] = upstream
    .turns()
    .at(-1)
    .body.messages.find(({ tool_calls }) => tool_calls).tool_calls;
  expect([action, JSON.parse(call.function.arguments).path]).toEqual(["degraded", "a.txt"]);
});
