// What Pleat remembers of a conversation's last turn saves time, and changes nothing.
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { dialectNamed } from "../../src/dialects/index.js";
import { bodyIn, DIALECT_NAMES, DIALECTS, sendIn } from "../support/dialects.js";
import { assistant, exchanges, filler, system, user } from "../support/histories.js";
import { rig } from "../support/pleat.js";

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
    expect(outcome).toEqual(await outcomeOf(cold, spaced, headers));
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
