// What Chat Completions has, on Anthropic's and Ollama's routes.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { bodyIn, conversationIn, DIALECTS, sendIn } from "../support/dialects.js";
import { assistant, exchanges, filler, system, toolCall, user } from "../support/histories.js";
import { configWith, rig, runCli, startPleat, tempFolder } from "../support/pleat.js";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const NAMED = { "x-conversation-id": "one" };
const STORED = { ...NAMED, "x-pleat-history": "stored" };
const PARALLEL = [
  {
    role: "assistant",
    content: "Looking.",
    tool_calls: [toolCall("a", "read", { n: 1 }), toolCall("b", "read", { n: 2 })],
  },
  { role: "tool", tool_call_id: "a", content: "First." },
  { role: "tool", tool_call_id: "b", content: "Second." },
];

describe.each(["messages", "ollama"])("%s", (name) => {
  const send = (pleat, history, headers = {}, fields = {}) =>
    sendIn(name, pleat, bodyIn(name, history, fields), headers);

  test.each([false, true])(
    "a chat keeps its id past its window, with summaries on its own route (streamed: %s)",
    async (stream) => {
      const { upstream, pleat } = await rig({ window: 3000 });
      const chat = conversationIn(name, pleat, { stream });
      const answers = [];
      for (let n = 0; n < 24; n++) answers.push(await chat.say(filler(300, n)));
      expect(new Set(answers.map(({ said, id }) => `${said} ${id}`))).toEqual(new Set([`OK. ${answers[0].id}`]));
      expect(answers.some(({ action }) => action === "compacted")).toBe(true);
      expect(new Set(upstream.summaries().map(({ path }) => path))).toEqual(new Set([DIALECTS[name].path]));
    },
  );

  test.each([false, true])(
    "commands and notices are answered, and the model sees neither (streamed: %s)",
    async (stream) => {
      const { upstream, pleat } = await rig({ window: 3000, config: configWith({ notifyUser: true }) });
      const chat = conversationIn(name, pleat, { stream, history: exchanges(20) });
      expect((await chat.say("Well?")).said).toMatch(/Compaction complete[\s\S]*OK\.$/i);
      expect((await chat.say("/status")).said).toContain("Compactions: 1");
      expect((await chat.say("/compact")).said).toContain("Compacted");
      await chat.say("And now?");
      expect(upstream.seen()).not.toMatch(/Compact(?:ion|ed)|\/status/);
      expect(upstream.faults()).toEqual([]);
    },
  );

  test("an overflow is recovered from unseen, and a folded passage is recalled", async () => {
    const { upstream, pleat } = await rig({ window: 2000, known: false });
    const opening = [user("Hello."), assistant("The quokka sleeps under the veranda.")];
    const answer = await send(pleat, [...opening, ...exchanges(14), user("Where does the quokka sleep?")]);
    expect([answer.action, answer.said]).toEqual(["recovered", "OK."]);
    expect(upstream.seen()).toMatch(/<recalled>.*under the veranda/);
  });

  test("stored history keeps the system text and packs results as the client would have", async () => {
    const { upstream, pleat } = await rig({ window: 8000 });
    const history = [system("Be brief."), user("Read both."), ...PARALLEL, user("And hurry.")];
    await send(pleat, history, STORED);
    await send(pleat, [user("Thanks.")], STORED);
    await send(pleat, [...history, assistant("OK."), user("Thanks.")]);
    const [, stored, whole] = upstream
      .turns()
      .map(({ body }) =>
        [body.system, ...body.messages].map(
          (item) => item && DIALECTS[name].text(item.role ? item : { content: item }),
        ),
      );
    expect(stored).toEqual(whole);
    expect(stored).toContain("Be brief.");
    expect(upstream.faults()).toEqual([]);
  });

  test("a stored conversation is compacted on its own route with no request of the client's", async () => {
    const { upstream, pleat } = await rig({ window: 8000 });
    await send(pleat, [...exchanges(10), user("Well?")], NAMED, {
      options: name === "ollama" ? { num_ctx: 7000 } : undefined,
    });
    expect((await pleat.request("POST", "/pleat/conversations/one/compact")).json).toMatchObject({
      compacted: true,
      digest: false,
    });
    const [{ path, body }] = upstream.summaries();
    expect([path, body.options?.num_ctx]).toEqual([DIALECTS[name].path, name === "ollama" ? 7000 : undefined]);
  });

  test("an export is a valid chat, and its session imports as the same conversation", async () => {
    const { upstream, pleat } = await rig({ window: 8000 });
    const picture = user([
      { type: "text", text: "Read both." },
      { type: "image_url", image_url: { url: `data:image/png;base64,${PIXEL}` } },
    ]);
    const history = [system("Be brief."), picture, ...PARALLEL];
    await send(pleat, history, NAMED);
    const exported = async (dataDir, ...args) =>
      (await runCli(["conversations", "export", "one", "--data-dir", dataDir, ...args])).stdout;

    const { messages } = JSON.parse(await exported(pleat.dataDir, "--json"));
    expect(messages.map(({ role }) => role)).toEqual(["system", "user", "assistant", "tool", "tool", "assistant"]);
    expect(messages.slice(3, 5).map((own) => own.tool_call_id)).toEqual(messages[2].tool_calls.map(({ id }) => id));
    expect(new Set(messages[2].tool_calls.map(({ id }) => id)).size).toBe(2);

    const [session, other] = [await exported(pleat.dataDir), tempFolder()];
    expect(session).toContain(`"type":"image","data":"${PIXEL}","mimeType":"image/png"`);
    writeFileSync(join(other, "one.jsonl"), session);
    await runCli(["conversations", "import", join(other, "one.jsonl"), "--data-dir", other]);
    const there = await startPleat({ upstream, window: 8000, dataDir: other });
    await send(there, [user("Thanks.")], { ...STORED, key: "" });
    expect(upstream.turns().at(-1).body.messages.slice(0, -2)).toEqual(upstream.turns()[0].body.messages);
  });

  test("another key is another tenant", async () => {
    const { upstream, pleat } = await rig({ window: 3000 });
    const history = [...exchanges(20), user("Well?")];
    await send(pleat, history, { key: "one" });
    const made = upstream.summaries().length;
    await send(pleat, history, { key: "one" });
    await send(pleat, history, { key: "two" });
    expect(upstream.summaries()).toHaveLength(made * 2);
  });

  test("Pleat's own errors have its shape, also on the routes beside it", async () => {
    const { pleat } = await rig({ window: 3000, config: configWith({}, { requireKey: true }) });
    const message = expect.stringContaining("Pleat key");
    const shape =
      name === "ollama" ? { error: message } : { type: "error", error: { type: "authentication_error", message } };
    const beside = (headers = {}) =>
      pleat.get(name === "ollama" ? "/api/tags" : "/v1/models", { ...DIALECTS[name].headers("k"), ...headers });
    for (const answer of [await send(pleat, [user("Hi.")]), await beside()])
      expect([answer.status, answer.json]).toMatchObject([401, shape]);
    expect(typeof (await beside({ origin: "https://page.test" })).json.error).toBe(
      name === "ollama" ? "string" : "object",
    );
  });

  test.each([false, true])("a stored reply keeps its big integers (streamed: %s)", async (stream) => {
    const intercept = (_request, response) => {
      const [write, exact] = [
        response.write.bind(response),
        (chunk) => chunk?.toString().replace("7654321", "12345678901234567891"),
      ];
      const end = response.end.bind(response);
      Object.assign(response, { write: (chunk) => write(exact(chunk)), end: (chunk) => end(exact(chunk)) });
    };
    const reply = ({ ordinal }) => (ordinal > 1 ? "OK." : { tool_calls: [toolCall("a", "read", { n: 7654321 })] });
    const { upstream, pleat } = await rig({ window: 8000, script: { reply, intercept } });
    await send(pleat, [user("Read.")], STORED, { stream });
    await send(pleat, [PARALLEL[1]], STORED, { stream });
    expect(upstream.seen()).toContain('"n":12345678901234567891');
  });

  test("a clipped call keeps its big integers", async () => {
    const { upstream, pleat } = await rig({ window: 3000 });
    const call = { role: "assistant", tool_calls: [toolCall("a", "write", { id: 1, text: filler(6000) })] };
    const body = JSON.stringify(bodyIn(name, [user("Write."), call, PARALLEL[1]])).replace(
      '"id":1',
      '"id":12345678901234567891',
    );
    expect((await sendIn(name, pleat, body)).headers["x-pleat-degraded"]).toBe("clipped");
    expect(upstream.seen()).toContain('"id":12345678901234567891');
  });
});
