import { expect, test } from "vitest";
import { lookupNote, NOTE_TOKENS, POINTER_TOKENS, pointerTo, SERVER_INSTRUCTIONS } from "../../src/context/lookup.js";
import { shortHash } from "../../src/history/identity.js";
import { bodyIn, DIALECT_NAMES, DIALECTS } from "../support/dialects.js";
import { viewIn } from "../support/folding.js";
import { assistant, exchanges, filler, system, toolCall, toolRound, user } from "../support/histories.js";
import { rig } from "../support/pleat.js";
import { refuseStale, thinkingFor } from "../support/signing.js";
import { tokensIn } from "../support/tokens.js";
import { LOG, nameIn, offered, overHttp, tool, withResult } from "./client.js";

const reminder = (text: string) => `<system-reminder>\n${text}\n</system-reminder>\n`;
const pointersIn = (view: string) => [...view.matchAll(/has it whole: (\{.*?\})/g)].map(([, json]) => JSON.parse(json));

async function send({ upstream, pleat }, name: string, body) {
  const { path, headers, list, text } = DIALECTS[name];
  expect((await pleat.request("POST", path, body, headers("sk-test"))).status).toBe(200);
  return upstream.turns().at(-1).body[list].map(text).join("\n");
}

test.each(DIALECT_NAMES)("in %s, one checkpoint has the note only where the tools are offered", async (name) => {
  const made = await rig({ window: 16_000 });
  const viewWith = (tools) => send(made, name, bodyIn(name, withResult(), { tools }));
  expect(await viewWith([tool("read")])).not.toContain("_folded");
  expect(JSON.stringify(made.upstream.turns()[0].body)).not.toContain("_folded");
  const summaries = made.upstream.summaries().length;
  const view = await viewWith(offered());
  expect(await viewWith(offered("pleat_"))).toBe(view);
  expect(made.upstream.summaries()).toHaveLength(summaries);
  const [conversation, last] = [nameIn(view), Number(/#1 to #(\d+)/.exec(view)[1])];
  const mcp = await overHttp(made.pleat);
  expect(await mcp.whole({ conversation, from: 3 })).toBe(LOG);
  expect(await mcp.whole({ conversation, from: last })).toBe(withResult()[last - 1].content);
  expect(view).not.toContain(withResult()[last - 1].content);
  expect(view).toContain(withResult()[last].content);
});

const inChat = (first, tools) => bodyIn("chat", [first, ...withResult()], { tools });
const LISTED = "These tools are deferred: mcp__pleat__read_folded, mcp__pleat__search_folded";
const inner = offered("").map((one) => ({ type: "function", ...one.function }));
const deferred = inner.map(({ name }) => ({ name, input_schema: { type: "object" }, defer_loading: true }));
const withTools = (name, tools) => ({ ...bodyIn(name, withResult()), tools });
function addedBy(tools, ...leading) {
  const { input, ...rest } = bodyIn("responses", [...leading, ...withResult()]);
  return { ...rest, input: [{ type: "additional_tools", role: "developer", tools }, ...input] };
}
const namespaces = system(`<tools>\nDeferred tool namespaces:\n- mcp__pleat: ${SERVER_INSTRUCTIONS}\n</tools>`);

test.each([
  ["in a namespace", true, "responses", withTools("responses", [{ type: "namespace", name: "pleat", tools: inner }])],
  ["added by an item", true, "responses", addedBy(inner)],
  ["listed by their server's words", true, "responses", addedBy([{ type: "custom", name: "exec" }], namespaces)],
  ["deferred", true, "messages", withTools("messages", [{ name: "a", input_schema: { type: "object" } }, ...deferred])],
  ["listed by an app that searches", true, "chat", inChat(user(reminder(LISTED)), [tool("ToolSearch")])],
  ["listed in its system text", true, "chat", inChat(system(LISTED), [tool("tool_search")])],
  ["named where nothing can load them", false, "chat", inChat(system(LISTED), undefined)],
  ["mentioned in instructions", false, "chat", inChat(system("We maintain read_folded."), [tool("ToolSearch")])],
  ["named by the person", false, "chat", inChat(user(LISTED), [tool("ToolSearch")])],
])("tools that are %s count as offered: %s", async (_, counts, name, body) => {
  expect(nameIn(await send(await rig({ window: 16_000 }), name, body)) !== undefined).toBe(counts);
});

test("the note stays the same while the chat grows and its folded scaffolding changes", async () => {
  const { upstream, pleat } = await rig({ window: 16_000 });
  const messages = withResult();
  const names = new Set();
  for (const day of ["Monday", "Tuesday", "Wednesday"]) {
    messages[0] = user(`${reminder(`It is ${day}.`)}Read the log.`);
    await pleat.chat({ messages, tools: offered() });
    names.add(/^Messages #1 .*/m.exec(viewIn(upstream))[0]);
    messages.push(assistant("OK."), user("Go on."));
  }
  expect(names.size).toBe(1);
  expect(await (await overHttp(pleat)).whole({ conversation: nameIn([...names][0]), from: 3 })).toBe(LOG);
});

test("the note counts in the view's size, at about what it takes", async () => {
  const { pleat } = await rig({ window: 16_000 });
  const sizeWith = async (tools) => {
    const { id } = await pleat.chat({ messages: withResult(), tools });
    return (await pleat.get(`/pleat/conversations/${id}`)).json.tokensSent;
  };
  const [without, noted] = [await sizeWith([tool("read_faded")]), await sizeWith([tool("read_folded")])];
  expect(noted - without).toBeGreaterThan(NOTE_TOKENS * 0.8);
  const hash = shortHash("any");
  expect(Math.abs(tokensIn(lookupNote({ hash, folded: 1234 })) - NOTE_TOKENS)).toBeLessThan(8);
  expect(Math.abs(tokensIn(`\n[${pointerTo({ hash }, 1234)}]`) - POINTER_TOKENS)).toBeLessThan(4);
});

test("thinking from before the note came is not sent back", async () => {
  const reply = (request) => ({ ...thinkingFor(request), content: "OK." });
  const { upstream, pleat } = await rig({ window: 16_000, script: { reply, intercept: refuseStale } });
  const chat = pleat.conversation({ messages: exchanges(90), tools: [tool("ToolSearch")] });
  await chat.say("Fine.");
  await chat.say(`${reminder(LISTED)}Fine.`);
  expect(nameIn(viewIn(upstream))).toBeDefined();
  expect(upstream.turns().filter(({ stale }) => stale)).toEqual([]);
});

test.each(DIALECT_NAMES)("in %s, a clipped result or call says where it can be read whole", async (name) => {
  const made = await rig({ window: 4000 });
  const [result, given] = [filler(6000), { text: filler(6000, 1) }];
  const calling = { role: "assistant", content: null, tool_calls: [toolCall("c1", "write", given)] };
  const history = [user("Write."), calling, { role: "tool", tool_call_id: "c1", content: result }];
  const view = await send(made, name, bodyIn(name, history, { tools: offered() }));
  const mcp = await overHttp(made.pleat);
  expect(await mcp.whole(pointersIn(view.replaceAll('\\"', '"')).at(-1))).toBe(result);
  const [ofCall] = pointersIn(JSON.stringify(made.upstream.turns().at(-1).body).replace(/\\+"/g, '"'));
  expect(JSON.parse(await mcp.whole(ofCall))).toEqual(given);
  expect(await send(made, name, bodyIn(name, history))).not.toContain("_folded");
});

test("so does each result that is trimmed or cleared", async () => {
  const config = { agents: { defaults: { contextPruning: { mode: "cache-ttl" } } } };
  const { upstream, pleat } = await rig({ window: 32_000, config });
  const rounds = Array.from({ length: 34 }, (_, n) => toolRound(`c${n}`, "read", { n }, filler(1500, n)));
  const messages = [user("Work."), ...rounds.flat()];
  await pleat.chat({ messages, tools: offered() });
  expect(viewIn(upstream)).toMatch(/cleared[\s\S]*trimmed/);
  const [pointers, mcp] = [pointersIn(viewIn(upstream)), await overHttp(pleat)];
  expect(pointers).toHaveLength(31);
  for (const pointer of [pointers[0], pointers.at(-1)])
    expect(await mcp.whole(pointer)).toBe(messages[pointer.from - 1].content);
});
