// What Pleat remembers of a conversation's last turn saves time, and changes nothing.
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { dialectNamed } from "../../src/dialects/index.js";
import { NOTICES, noticeBlock } from "../../src/history/notices.js";
import { Claim } from "../../src/request/memory.js";
import { bodyIn, DIALECT_NAMES, DIALECTS, sendIn } from "../support/dialects.js";
import { IMAGE } from "../support/generated.js";
import { assistant, exchanges, filler, system, user } from "../support/histories.js";
import { configWith, rig } from "../support/pleat.js";

/** While `slow`, no history is taken to lack anything, so every message is looked at. */
const tallies = vi.hoisted(() => ({ slow: false }));
vi.mock("../../src/history/tally.js", async (original) => {
  const own = await original();
  return { ...own, mayHold: (...given) => tallies.slow || own.mayHold(...given) };
});

const tool = (name: string, tokens: number) => ({
  type: "function",
  function: { name, description: filler(tokens), parameters: { type: "object" } },
});
const FIGURES = ["action", "tokens-received", "tokens-sent", "compactions"];

/** Two Pleats. `send` gives each a request, the second with new white space in every message, and compares what they did. */
async function twins(name: string, options = {}) {
  const [warm, cold] = [await rig(options), await rig(options)];
  let sent = 0;
  const outcomeOf = async ({ pleat, upstream }, body: string, headers) => {
    const answer = await sendIn(name, pleat, body, { "x-conversation-id": "one", ...headers });
    await pleat.idle();
    const figures = FIGURES.map((figure) => answer.headers[`x-pleat-${figure}`]);
    return { status: answer.status, figures, seen: upstream.turns().at(-1).body };
  };
  return async (members, headers = {}) => {
    const body = JSON.stringify(members);
    const outcome = await outcomeOf(warm, body, headers);
    const spaced = body.replaceAll('{"role"', `{${" ".repeat(++sent)}"role"`);
    tallies.slow = true;
    const expected = await outcomeOf(cold, spaced, headers).finally(() => {
      tallies.slow = false;
    });
    expect(outcome).toEqual(expected);
    expect(outcome.status).toBe(200);
    return { ...outcome, ...warm };
  };
}

describe.each(DIALECT_NAMES)("%s", (name) => {
  const script = { ollama: name === "ollama" };
  const history = (turns: number, text = "Be brief.") => [system(text), ...exchanges(turns, 60), user("And?")];

  test.each(["after", "before"])("changes to the system text and to tools %s the messages count", async (place) => {
    const send = await twins(name, { script });
    const body = (turns: number, text: string, tools, fields = {}) => {
      const { [DIALECTS[name].list]: list, ...rest } = bodyIn(name, history(turns, text), { tools, ...fields });
      return place === "after" ? { [DIALECTS[name].list]: list, ...rest } : { ...rest, [DIALECTS[name].list]: list };
    };
    const [few, many] = [[tool("read", 50)], [tool("read", 50), tool("edit", 500)]];
    await send(body(3, "Be brief.", few));
    await send(body(4, "Be brief.", few));
    await send(body(5, "Be brief.", many));
    await send(body(6, filler(300), many));
    // As long as before, so that nothing but the bytes tells.
    const { pleat } = await send(body(7, filler(300).replace(/^.{9}/, "Be exact."), many));
    expect((await pleat.get("/pleat/conversations/one/transcript")).text).toContain("Be exact.");
    await send(body(8, "Be brief.", few, { model: "other" }));
    expect((await pleat.get("/pleat/conversations/one")).json.model).toBe("other");
  });

  test("the same tools are read once for a conversation, also after an edit, and again for another tenant", async () => {
    const { pleat } = await rig({ script });
    const reads = vi.spyOn(dialectNamed(name), "fields");
    onTestFinished(() => reads.mockRestore());
    const send = (messages, headers = {}) =>
      sendIn(name, pleat, bodyIn(name, messages, { tools: [tool("read", 50)] }), headers);
    await send(history(5));
    await send([...history(5), assistant("OK."), user("More.")]);
    await send([...history(5), assistant("OK."), user("Less.")]);
    expect(reads).toHaveBeenCalledTimes(1);
    await send(history(5), { key: "sk-other" });
    expect(reads).toHaveBeenCalledTimes(2);
  });
});

test("known tools and messages are still claimed", async () => {
  const { pleat } = await rig();
  const grow = vi.spyOn(Claim.prototype, "grow");
  onTestFinished(() => grow.mockRestore());
  const body = { messages: [user(filler(10_000)), assistant("OK."), user("And?")], tools: [tool("read", 20_000)] };
  await pleat.chat(body);
  grow.mockClear();
  await pleat.chat(body);
  const held = grow.mock.calls.reduce((sum, [more]) => sum + (more.held ?? 0), 0);
  expect(held).toBeGreaterThan(JSON.stringify(body).length * 2);
});

const MARKED = { type: "text", text: "Keep this.", cache_control: { type: "ephemeral" } };
const COMPACTION = { type: "compaction", id: "cmp_1", encrypted_content: "QUJD".repeat(100) };

test.each([
  ["an image", "chat", [user([{ ...IMAGE, image_url: { ...IMAGE.image_url, detail: "low" } }]), assistant("Seen.")]],
  ["a system message", "chat", [user("Hi."), system("Answer in French."), assistant("Oui.")]],
  ["a notice of Pleat's", "chat", [user("Hi."), assistant(`${noticeBlock([NOTICES.started])}Hello.`)]],
  ["a cache mark", "messages", [user([MARKED]), assistant("Kept.")]],
  ["an item that Pleat cannot read", "responses", [{ type: "web_search_call", id: "ws_1", status: "completed" }]],
  ["a setting", "responses", [{ type: "configuration_update", reasoning: { effort: "high" } }]],
  ["the provider's compaction", "responses", [COMPACTION]],
])("%s far back in a known history still counts, until an edit takes it out", async (_, name, rare) => {
  // A memory flush would race the summary to correct the ratio.
  const config = configWith({ memoryFlush: { enabled: false } });
  const send = await twins(name, { window: 8000, script: { ratio: 1.2 }, config });
  const body = (items, turns: number) => {
    const list = [...exchanges(3), ...items, ...exchanges(turns, 200, 1), user("And?")];
    return { ...bodyIn(name, [], { model: "claude-sonnet-4-5" }), [DIALECTS[name].list]: list };
  };
  await send(body(rare, 2));
  await send(body(rare, 3));
  await send(body(rare, 50));
  expect((await send(body(rare, 51))).figures[0]).toBe("reused");
  await send(body([], 3));
});
