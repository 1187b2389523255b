import { expect, onTestFinished, test, vi } from "vitest";
import { MemoryFiles } from "../../src/store/memory-files.js";
import { eventually, stopClock } from "../support/clock.js";
import { viewIn } from "../support/folding.js";
import { assistant, filler, system, toolCall, user } from "../support/histories.js";
import { contentsOf } from "../support/machine.js";
import { rig } from "../support/pleat.js";
import { sendJson } from "../support/upstream.js";

const STORED = { "x-pleat-history": "stored", "x-conversation-id": "one" };
const echo = ({ body }) => `Re: ${body.messages.at(-1).content.slice(-20)}`;

async function storing(options = {}) {
  const { upstream, pleat } = await rig({ window: 4000, script: { alternation: true, reply: echo }, ...options });
  const say = (text, fields = {}) => pleat.chat({ messages: [user(text)], ...fields }, STORED);
  return { upstream, pleat, say, sent: () => upstream.turns().at(-1).body.messages };
}

test("Pleat puts the stored messages and replies before the new ones, and remembers the system prompt", async () => {
  const { pleat, say, sent } = await storing();
  await pleat.chat([system("Be brief."), user("One.")], STORED);
  await say("Two.", { stream: true });
  await say("Three.");
  expect(sent()).toEqual([
    system("Be brief."),
    user("One."),
    assistant("Re: One."),
    user("Two."),
    assistant("Re: Two."),
    user("Three."),
  ]);
});

test("a streamed tool call is stored so that its result can follow", async () => {
  const { upstream, pleat, say } = await storing();
  upstream.script.reply = ({ ordinal }) => (ordinal === 1 ? { tool_calls: [toolCall("a", "f", { x: 1 })] } : "Done.");
  await say("Go.", { stream: true });
  expect((await pleat.chat([{ role: "tool", tool_call_id: "a", content: "Result." }], STORED)).message.content).toBe(
    "Done.",
  );
});

test("it compacts as any conversation does, and commands work", async () => {
  const { upstream, say, sent } = await storing();
  for (let turn = 0; turn < 30; turn++) expect((await say(filler(300, turn))).status).toBe(200);
  expect((await say("/compact")).message.content).toContain("Compacted");
  expect((await say("/status")).message.content).toMatch(/Compactions: [3-9]/);
  await say("Go on.");
  expect(viewIn(upstream)).toMatch(/^<conversation-record>[\s\S]*<\/conversation-record>\n\nGo on\.$/);
  const { id } = await say("/new");
  expect([(await say("Fresh.")).id, sent()]).toEqual([id, [user("Fresh.")]]);
  expect(id).not.toBe("one");
});

test("requests at once never interleave or lose a turn", async () => {
  const { say, sent } = await storing();
  const texts = ["A.", "B.", "C.", "D.", "E.", "F."];
  await Promise.all(texts.map((text) => say(text)));
  await say("End.");
  const asked = sent()
    .filter(({ role }) => role === "user")
    .slice(0, -1);
  expect(asked.map(({ content }) => content).sort()).toEqual(texts);
  expect(sent().slice(0, -1)).toEqual(asked.flatMap((message) => [message, assistant(`Re: ${message.content}`)]));
});

test.each([
  ["is refused", (response) => sendJson(response, 500, {})],
  [
    "breaks off",
    (response) =>
      response
        .writeHead(200, { "content-type": "text/event-stream" })
        .end('data: {"choices":[{"delta":{"content":"Ha"}}]}\n\n'),
  ],
])("a turn that %s is not appended", async (_, fail) => {
  const { upstream, say, sent } = await storing();
  await say("One.");
  upstream.script.intercept = ({ raw }, response) => raw.includes("Doomed.") && fail(response);
  await say("Doomed.", { stream: true }).catch(() => {});
  await say("Two.");
  expect(sent()).toEqual([user("One."), assistant("Re: One."), user("Two.")]);
});

test("it needs an id, and gives nothing to another tenant or to a request that does not ask", async () => {
  const { pleat, say, sent } = await storing();
  await say("Private.");
  expect((await pleat.chat([user("Hi.")], { "x-pleat-history": "stored" })).json.error.code).toBe(
    "missing_conversation_id",
  );
  for (const headers of [{ ...STORED, authorization: "Bearer sk-other" }, { "x-conversation-id": "one" }]) {
    await pleat.chat([user("Hi.")], headers);
    expect(sent()).toEqual([user("Hi.")]);
  }
});

test("an id leads past /new even once retention has erased its first conversation", async () => {
  const advance = stopClock();
  const { pleat, say, sent } = await storing({ config: { pleat: { retention: "60s" } } });
  for (const text of ["A zebra.", "/new", "/new", "Kept."]) await say(text);
  advance(40_000);
  await say("Still here.");
  expect(contentsOf(pleat.dataDir)).toContain("zebra");
  // A turn comes during each of the two erasures.
  const firstMessages = [];
  vi.spyOn(MemoryFiles.prototype, "remove").mockImplementation(async () => {
    await say("Meanwhile.");
    firstMessages.push(sent()[0]);
  });
  onTestFinished(() => vi.restoreAllMocks());
  advance(40_000);
  await eventually(() => expect(firstMessages).toEqual([user("Kept."), user("Kept.")]));
  expect(contentsOf(pleat.dataDir)).not.toContain("zebra");
  await say("And now?");
  expect(sent()[0]).toEqual(user("Kept."));
});

test("messages that share a request with a command are kept, and a /new among them restarts", async () => {
  const { pleat, say, sent } = await storing();
  await pleat.chat([user("One."), assistant("Yes."), user("/status")], STORED);
  await say("Two.");
  expect(sent()).toEqual([user("One."), assistant("Yes."), user("Two.")]);
  await pleat.chat([user("/new"), user("Fresh.")], STORED);
  await say("More.");
  expect(sent()).toEqual([user("Fresh."), assistant("Re: Fresh."), user("More.")]);
});
