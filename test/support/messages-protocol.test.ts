// Each rule of the Messages mock refuses something, so that a test which passes it has shown something.
import { expect, test } from "vitest";
import { clientOf } from "./client.js";
import { conversationIn, sendIn } from "./dialects.js";
import { assistant, exchanges, filler, system, user } from "./histories.js";
import { compactionBlock } from "./messages-rules.js";
import { startUpstream } from "./upstream.js";

const MARK = { type: "ephemeral" };
const BETA = { "anthropic-beta": "compact-2026-01-12" };
const text = (words = "Hi.", cache_control?) => ({ type: "text", text: words, cache_control });
const call = (id = "a", more = {}) => ({ type: "tool_use", id, name: "run", input: {}, ...more });
const result = (id = "a", more = {}) => ({ type: "tool_result", tool_use_id: id, content: "Done.", ...more });
const SEARCH = { type: "server_tool_use", id: "srvtoolu_1", name: "web_search", input: { query: "Tides" } };
const FOUND = { type: "web_search_tool_result", tool_use_id: SEARCH.id, content: [] };
const THOUGHT = { type: "thinking", thinking: "Hm.", signature: "made up" };
const tools = [{ type: "web_search_20250305", name: "web_search" }];
const [hi, ok] = [user("Hi."), assistant("OK.")];
const round = (calls, results) => [hi, assistant(calls), user(results)];

async function start(script = {}) {
  const upstream = await startUpstream(script);
  const client = clientOf(upstream.origin);
  const post = (given, headers = {}) => {
    const fields = Array.isArray(given) ? { messages: given } : given;
    return sendIn("messages", client, { model: "m", max_tokens: 2000, messages: [hi], ...fields }, headers);
  };
  return { upstream, client, post };
}

const REFUSED = [
  ["anthropic-version", {}, { "anthropic-version": undefined }],
  ["model: Field", { model: undefined }],
  ["max_tokens: Field", { max_tokens: undefined }],
  ["valid integer", { max_tokens: 1.5 }],
  ["stream_options: Extra", { stream_options: {} }],
  ["context_management: Extra", { context_management: { edits: [] } }],
  ["should be an object", { context_management: [] }, BETA],
  ["at least one message", []],
  ["list of text blocks", { system: [call()] }],
  ["input_schema", { tools: [{ name: "run" }] }],
  ["tool_choice", { tool_choice: { type: "none" } }],
  ["`temperature`", { thinking: { type: "adaptive" }, temperature: 0 }],
  ["equal to 1024", { thinking: { type: "enabled", budget_tokens: 500 } }],
  ["greater than `thinking", { thinking: { type: "enabled", budget_tokens: 2000 } }],
  ["Unexpected role", [{ role: "tool", content: "Done." }]],
  ["valid string or list", [user(null)]],
  ["messages.0.name: Extra", [{ ...hi, name: "Ada" }]],
  ["non-empty content", [hi, assistant([]), hi]],
  ["non-empty content", [hi, system([])]],
  ["non-whitespace", [user(" \n")]],
  ["non-whitespace", round([call()], [result("a", { content: [text("")] })])],
  ["Unicode", [user("\ud83d")]],
  ["'image_url'", [user([{ type: "image_url" }])]],
  ["source", [user([{ type: "image" }])]],
  ["only be in `assistant`", [user([call()])]],
  ["thinking: Field", round([{ type: "thinking" }, text()], "Hi.")],
  ["match pattern", round([call("a.b")], [result("a.b")])],
  ["tool_use.name", round([call("a", { name: "" })], [result()])],
  ["dictionary", round([call("a", { input: "{}" })], [result()])],
  ["must be unique", [...round([call()], [result()]), ...round([call()], [result()])]],
  ["content is not valid", round([call()], [result("a", { content: 1 })])],
  ["`is_error`", round([call()], [result("a", { content: "", is_error: true })])],
  ["first message", [ok, hi]],
  ["first message", [system("Note."), hi]],
  ["immediately after: b", round([call(), call("b")], [result()])],
  ["immediately after: a", round([call()], [text(), result()])],
  ["immediately after: a", [hi, assistant([call()])]],
  ["unexpected `tool_use_id`", round("OK.", [result()])],
  ["unexpected `tool_use_id`", round([call()], [result(), result()])],
  ["without a corresponding", { tools, messages: round([SEARCH, call()], [result(), text()]) }],
  ["without a corresponding", { tools, messages: [...round([SEARCH, call()], [result()]), ok, hi] }],
  ["no `web_search` tool", round([SEARCH, call()], [result()])],
  ["in `web_search_tool_result`", round([FOUND, text()], "Hi.")],
  ["must follow", [hi, ok, system("Note."), ok, hi]],
  ["must precede", [hi, system("Note."), hi]],
  ["prefill", [hi, ok]],
  ["final block", round([THOUGHT], "Hi.")],
  ["Invalid `signature`", round([THOUGHT, text()], "Hi.")],
  ["'compaction'", round([compactionBlock("So far.")], "Hi.")],
  ["not be verified", round([{ ...compactionBlock("So far."), content: "So" }], "Hi."), BETA],
  [
    "Found 5",
    {
      cache_control: MARK,
      tools: [{ ...tools[0], cache_control: MARK }],
      system: [text("Be brief.", MARK)],
      messages: round([call("a", { cache_control: MARK })], [result("a", { content: [text("Done.", MARK)] })]),
    },
  ],
  ["'ephemeral'", { cache_control: { type: "lasting" } }],
  ["cannot be set", round([{ ...THOUGHT, cache_control: MARK }, text()], "Hi.")],
  ["must not come after", [user([text("A.", MARK), text("B.", { ...MARK, ttl: "1h" })])]],
];

test.each(REFUSED.map(([words, given, headers]) => ({ words, given, headers })))(
  "a request is refused with $words",
  async ({ words, given, headers }) => {
    const { status, json, error } = await (await start()).post(given, headers);
    expect([status, json.type, error]).toEqual([400, "error", expect.stringContaining(words)]);
  },
);

test.each([
  ["results in two neighbours", [...round([call(), call("b")], [result()]), user([result("b"), text()])]],
  ["a server tool that spans messages", [...round([SEARCH, call()], [result()]), assistant([FOUND, text()]), hi]],
  ["a paused turn", [hi, assistant([text(), SEARCH])]],
  ["a system message in its place", [hi, system("Note."), ok, hi, system("Note.")]],
  ["a system message that only sets the effort", [hi, { ...system([]), output_config: { effort: "low" } }]],
  ["a compaction block first", [assistant([compactionBlock("So far.")]), hi]],
])("%s is accepted", async (_, messages) => {
  expect((await (await start()).post({ tools, messages }, BETA)).error).toBeUndefined();
});

test("a prefill, where it is taken, may not end in a space", async () => {
  const { post } = await start({ takesPrefill: true });
  expect((await post([hi, assistant("Well,")])).status).toBe(200);
  expect((await post([hi, assistant("Well, ")])).error).toContain("trailing whitespace");
});

const without = (items, ...places) =>
  items.map((item, at) => (places.includes(at) ? assistant(item.content.slice(1)) : item));

test.each([
  ["a moved mark", true, (items) => items.with(0, user([text("Hi.", MARK)]))],
  ["the oldest removed", true, (items) => without(items, 1)],
  ["the newest removed", true, (items) => without(items, 5)],
  ["a gap", false, (items) => without(items, 3)],
  ["an edited message", false, (items) => items.with(0, user("Hello."))],
  ["dropped messages", false, (items) => items.slice(2)],
  ["another system prompt", false, (messages) => ({ messages, system: "Be brief." })],
  ["other tools", false, (messages) => ({ messages, tools })],
])("signed thinking after %s is valid: %s", async (_, valid, change) => {
  const { client, post } = await start({ reply: () => ({ reasoning_content: "Hm.", content: "OK." }) });
  const { items, say } = conversationIn("messages", client, { stream: true });
  for (let n = 0; n < 3; n++) await say("Hi.");
  const { error } = await post(change([...items, hi]));
  expect(error).toEqual(valid ? undefined : expect.stringContaining("bound to a different conversation"));
});

test("a thinking block that was removed cannot be put back, unless stale blocks may be dropped", async () => {
  const { post } = await start({ reply: () => ({ reasoning_content: "Hm.", content: "OK." }) });
  const first = [hi, ...(await post([hi])).echo, hi];
  const messages = [...first, ...(await post(without(first, 1))).echo, hi];
  expect((await post(without(messages, 1))).status).toBe(200);
  expect((await post(messages)).error).toContain("bound to a different conversation");
  const thinking = { type: "adaptive", block_binding: { prefix_mismatch_behavior: "drop_block" } };
  const beta = { "anthropic-beta": "thinking-binding-controls-2026-08-01" };
  expect((await post({ messages, thinking }, beta)).status).toBe(200);
});

test("a mark reads what an earlier mark wrote up to twenty blocks back, and the three figures sum to the prompt", async () => {
  const { upstream, post } = await start();
  const read = async (count, mark = MARK) => {
    const { usage } = (
      await post([...exchanges(count, 20), user([text(exchanges(count + 1, 20).at(-2).content, mark)])])
    ).json;
    const { input_tokens, cache_creation_input_tokens, cache_read_input_tokens } = usage;
    expect(input_tokens + cache_creation_input_tokens + cache_read_input_tokens).toBe(upstream.turns().at(-1).tokens);
    return cache_read_input_tokens;
  };
  expect(await read(5)).toBe(0);
  expect(await read(4)).toBe(0);
  expect(await read(6, null)).toBe(0);
  expect(await read(15)).toBe(0);
  expect(await read(14)).toBe(upstream.turns()[0].cache.written);
  expect(upstream.turns()[0].cache.written).toBeGreaterThan(100);
});

test("what comes before a compaction block takes no room, and counting answers no prompt", async () => {
  const { upstream, client, post } = await start({ window: 3000 });
  const context_management = { edits: [{ type: "compact_20260112", trigger: { type: "input_tokens", value: 500 } }] };
  const long = user(filler(800));
  const { echo } = await post({ messages: [long], context_management, stream: true }, BETA);
  expect((await post([long, ...echo, long], BETA)).status).toBe(200);
  expect((await post([long, ok, long])).error).toContain("input length and `max_tokens` exceed context limit");
  const headers = { "anthropic-version": "2023-06-01" };
  const counted = await client.request("POST", "/v1/messages/count_tokens", { model: "m", messages: [long] }, headers);
  expect([counted.json, upstream.turns().length]).toEqual([{ input_tokens: upstream.turns()[0].tokens }, 3]);
});
