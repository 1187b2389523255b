import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually, stopClock } from "../support/clock.js";
import { oversized } from "../support/folding.js";
import { assistant, exchanges, filler, gate, system, user } from "../support/histories.js";
import { contentsOf } from "../support/machine.js";
import { configWith, rig, runCli, startPleat, tempFolder } from "../support/pleat.js";
import { summaryOf } from "../support/upstream.js";

const named = (id) => ({ "x-conversation-id": id });
const telling = ({ raw }) => (raw.includes("zebra") ? "About a zebra." : "About nothing.");
const script = {
  summary: (request) => summaryOf(telling(request)),
  "memory-flush": (request) => `- ${telling(request)}`,
};

test("a deletion leaves no trace on disk, and a conversation with the same prefix stays whole", async () => {
  const { upstream, pleat } = await rig({ window: 16_000, script });
  const shared = [...oversized(), assistant("OK.")];
  await pleat.chat(oversized(), named("gone"));
  await pleat.chat(
    [system("Mind the zebra."), ...shared, user("A zebra."), assistant("Yes."), ...exchanges(70, 200, 1), user("And?")],
    named("gone"),
  );
  await pleat.chat([...shared, user("Other.")], named("kept"));
  const transcript = (await pleat.get("/pleat/conversations/kept/transcript")).text;
  expect(contentsOf(join(pleat.dataDir, "memory"))).toContain("zebra");

  expect((await pleat.request("DELETE", "/pleat/conversations/gone")).json).toEqual({ id: "gone", deleted: true });
  expect(contentsOf(pleat.dataDir)).not.toContain("zebra");
  expect((await pleat.get("/pleat/conversations/kept/transcript")).text).toBe(transcript);
  const calls = upstream.summaries().length;
  expect((await pleat.chat([...shared, user("Again.")], named("kept"))).action).toBe("reused");
  expect(upstream.summaries()).toHaveLength(calls);
});

test("a summary that ends after its conversation was deleted is not kept", async () => {
  const [asked, release] = [gate(), gate()];
  const summary = () => {
    asked.open();
    return release.opened;
  };
  const { pleat } = await rig({ window: 16_000, script: { ...script, summary } });
  await pleat.chat([user("A zebra."), assistant("Yes."), ...exchanges(53), user("And?")], named("gone"));
  await asked.opened;
  await pleat.request("DELETE", "/pleat/conversations/gone");
  release.open(summaryOf("About a zebra."));
  await pleat.idle();
  expect(contentsOf(pleat.dataDir)).not.toContain("zebra");
});

test("retention erases what has been idle for too long, and only that", async () => {
  const advance = stopClock();
  const { pleat } = await rig({ config: configWith({}, { retention: "60s" }) });
  await pleat.chat([user("A zebra.")], named("old"));
  advance(40_000);
  await pleat.chat([user("A horse.")], named("recent"));
  advance(40_000);
  await eventually(() => expect(contentsOf(pleat.dataDir).includes("zebra")).toBe(false));
  expect((await pleat.get("/pleat/conversations")).json.data).toMatchObject([{ id: "recent" }]);
});

test("with transcripts off, checkpoints last over a restart and no message is stored", async () => {
  const config = configWith({}, { transcripts: false });
  const { upstream, pleat } = await rig({ window: 16_000, config, script: { reply: () => "A zebra replies." } });
  const history = [system("Mind the zebra."), ...exchanges(70), user("A zebra?")];
  await pleat.chat(history, named("one"));
  expect((await pleat.get("/pleat/conversations/one/transcript")).json.error.code).toBe("nothing_stored");
  await pleat.close();
  expect(contentsOf(pleat.dataDir)).not.toContain("zebra");
  const again = await startPleat({ upstream, window: 16_000, config, dataDir: pleat.dataDir });
  expect((await again.chat(history, named("one"))).action).toBe("reused");
});

test("observe-only changes nothing, asks no model, and reports what it would have done", async () => {
  const { upstream, pleat } = await rig({
    window: 4000,
    config: configWith({ notifyUser: true }, { observeOnly: true }),
  });
  upstream.script.window = 9000;
  const chat = pleat.conversation();
  const answers = [await chat.say("/status")];
  for (let turn = 0; turn < 25; turn++)
    answers.push(await chat.say(filler(300, turn), { "x-pleat-compaction": turn === 2 ? "force" : undefined }));
  expect(upstream.turns().at(-1).body.messages).toEqual(chat.messages.slice(0, -1));
  expect(new Set(answers.map(({ action, message }) => `${action} ${message.content}`))).toEqual(new Set(["none OK."]));
  expect(new Set(answers.map(({ headers }) => headers["x-pleat-would"]))).toEqual(
    new Set(["none", "compacted", "reused"]),
  );
  expect(Number(answers.at(-1).headers["x-pleat-would-send"])).toBeLessThan(3000);
  expect((await chat.say(filler(3000))).json.error.message).toContain("maximum context length is 9000");
  expect(upstream.requests.filter(({ purpose }) => purpose)).toEqual([]);
});

test("a backup taken beside a running server serves in its place", async () => {
  const { upstream, pleat } = await rig({ window: 16_000 });
  await pleat.chat(oversized(), named("one"));
  const dataDir = tempFolder();
  const backup = () => runCli(["backup", join(dataDir, "pleat.db"), "--data-dir", pleat.dataDir]);
  expect((await backup()).code).toBe(0);
  expect((await backup()).stderr).toContain("exists");
  const restored = await startPleat({ upstream, window: 16_000, dataDir });
  expect((await restored.chat(oversized(), named("one"))).action).toBe("reused");
});

test("a reply that ends after its conversation was deleted does not bring it back", async () => {
  const [asked, release] = [gate(), gate()];
  const { upstream, pleat } = await rig();
  const chat = pleat.conversation({ headers: named("gone") });
  await chat.say("A zebra.");
  upstream.script.reply = () => {
    asked.open();
    return release.opened;
  };
  const answer = chat.say("And?");
  await asked.opened;
  await pleat.request("DELETE", "/pleat/conversations/gone");
  release.open("Stripes.");
  expect((await answer).message.content).toBe("Stripes.");
  expect(contentsOf(pleat.dataDir)).not.toContain("zebra");
});

test("messages that differ only in a field which Pleat does not read are each stored as sent", async () => {
  const { pleat } = await rig();
  for (const id of ["one", "two"])
    await pleat.chat([user("Hi."), { ...assistant("Hello."), audio: { id } }, user("And?")], named(id));
  for (const id of ["one", "two"]) {
    const { stdout } = await runCli(["conversations", "export", id, "--json", "--data-dir", pleat.dataDir]);
    expect(JSON.parse(stdout).messages[1].audio).toEqual({ id });
  }
});

test("once transcripts are back on, stored history refuses a conversation until its next whole request", async () => {
  const { upstream, pleat } = await rig({ config: configWith({}, { transcripts: false }) });
  await pleat.chat([user("One.")], named("one"));
  await pleat.close();
  const again = await startPleat({ upstream, dataDir: pleat.dataDir });
  const stored = () => again.chat([user("Three.")], { ...named("one"), "x-pleat-history": "stored" });
  expect((await stored()).json.error.code).toBe("nothing_stored");
  const whole = [user("One."), assistant("OK."), user("Two.")];
  await again.chat(whole, named("one"));
  await stored();
  expect(upstream.turns().at(-1).body.messages).toEqual([...whole, assistant("OK."), user("Three.")]);
});
