// An erasure beside turns, jobs, readers and other processes.

import { execFile } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test, vi } from "vitest";
import { Caches } from "../../src/caches.js";
import { StoredHistory } from "../../src/turn/stored-history.js";
import { eventually } from "../support/clock.js";
import { oversized } from "../support/folding.js";
import { assistant, exchanges, gate, user } from "../support/histories.js";
import { contentsOf } from "../support/machine.js";
import { configWith, rig, runCli, startPleat } from "../support/pleat.js";
import { summaryOf } from "../support/upstream.js";
import { pageOf } from "./visits.js";

const named = (id, more = {}) => ({ "x-conversation-id": id, ...more });
const STORED = { "x-pleat-history": "stored" };
const erase = (pleat, id, query = "") => pleat.request("DELETE", `/pleat/conversations/${id}${query}`);
const listed = async (pleat) => (await pleat.get("/pleat/conversations")).json.data.map(({ id }) => id).sort();
const secret = (count = 70) => [user("A zebra."), assistant("Yes."), ...exchanges(count), user("And?")];

/** Keeps the upstream from answering calls of this purpose, and counts those that Pleat hangs up on. */
function stall(upstream, purpose) {
  const [asked, release] = [gate(), gate()];
  const state = { asked: asked.opened, release: release.open, hungUp: 0 };
  upstream.script.intercept = async (request, response) => {
    if (request.method !== "POST" || request.purpose !== purpose) return;
    response.on("close", () => (state.hungUp += Number(!response.writableEnded)));
    asked.open();
    await release.opened;
  };
  return state;
}

/** A process that holds a snapshot, as a backup does. Within one process, reading the files would drop its locks. */
async function reader(dataDir) {
  const script = `const file = new (require("better-sqlite3"))(process.argv[1], { readonly: true });
    file.exec("begin").prepare("select * from meta").get();
    console.log("reading");
    process.stdin.on("end", () => file.close()).resume();`;
  const child = execFile(process.execPath, ["-e", script, join(dataDir, "pleat.db")]);
  onTestFinished(() => void child.kill());
  await once(child.stdout, "data");
  return () => Promise.all([once(child, "exit"), child.stdin.end()]);
}

test.each([false, true])(
  "a first turn that waits for its summary is answered, and leaves nothing (stream: %s)",
  async (stream) => {
    const { upstream, pleat } = await rig({ window: 4000, script: { "memory-flush": () => "- A zebra." } });
    const summaries = stall(upstream, "summary");
    const turn = pleat.chat({ messages: secret(), stream }, named("gone"));
    await summaries.asked;
    expect((await erase(pleat, "gone")).json).toEqual({ id: "gone", deleted: true });

    const answer = await turn;
    expect([answer.message.content, answer.headers["x-pleat-degraded"]]).toEqual(["OK.", "digest"]);
    await pleat.idle();
    await eventually(() => expect(summaries.hungUp).toBe(1));
    expect([upstream.summaries().length, await listed(pleat)]).toEqual([1, []]);
    expect(contentsOf(pleat.dataDir)).not.toContain("zebra");

    summaries.release();
    expect((await pleat.chat(secret(), named("gone"))).action).toBe("compacted");
    expect(await listed(pleat)).toEqual(["gone"]);
  },
);

test("a turn that joined an erased conversation's job gets a summary of its own", async () => {
  const { upstream, pleat } = await rig({ window: 16_000 });
  const summaries = stall(upstream, "summary");
  const erased = pleat.chat(oversized(), named("gone"));
  await summaries.asked;
  const kept = pleat.chat(oversized(), named("kept"));
  await eventually(() => expect(pleat.logs.filter(({ msg }) => msg.includes("waits"))).toHaveLength(2));
  await erase(pleat, "gone");
  summaries.release();
  expect([(await erased).status, (await kept).action, await listed(pleat)]).toEqual([200, "compacted", ["kept"]]);
});

test("a job stops once its process has followed another's erasure", async () => {
  const { upstream, pleat } = await rig({ window: 4000 });
  const other = await startPleat({ upstream, dataDir: pleat.dataDir });
  const summaries = stall(upstream, "summary");
  const turn = pleat.chat(secret(), named("gone"));
  await summaries.asked;
  await erase(other, "gone");
  expect((await turn).status).toBe(200);
  await pleat.idle();
  expect([upstream.summaries().length, await listed(pleat)]).toEqual([1, []]);
});

test("a stored history that is erased while it is being put together is not stored again", async () => {
  const { pleat } = await rig();
  await pleat.chat([user("A zebra.")], named("gone", STORED));
  const { itemsOf } = StoredHistory.prototype;
  const spy = vi.spyOn(StoredHistory.prototype, "itemsOf").mockImplementationOnce(async function (...given) {
    const items = await itemsOf.apply(this, given);
    await erase(pleat, "gone");
    return items;
  });
  onTestFinished(() => spy.mockRestore());
  expect((await pleat.chat([user("And?")], named("gone", STORED))).status).toBe(200);
  expect(await listed(pleat)).toEqual([]);
});

test("an erasure takes its own from every cache, and leaves the tenant's other conversations theirs", async () => {
  const created = vi.spyOn(Caches.prototype, "create");
  onTestFinished(() => created.mockRestore());
  const { pleat } = await rig({ window: 4000, script: { summary: () => summaryOf("All about it.") } });
  const held = () =>
    created.mock.results.map(({ value: cache }) => {
      const values = [];
      cache.deleteWhere((value) => void values.push(value));
      return new Set(values);
    });
  await pleat.chat(oversized(1), named("kept"));
  await pleat.idle();
  const before = held();
  await pleat.chat(secret(), named("gone"));
  await pleat.idle();
  expect(held().filter((values, at) => values.size > before[at].size).length).toBeGreaterThanOrEqual(5);
  await erase(pleat, "gone");
  expect(held().map(({ size }) => size)).toEqual(before.map(({ size }) => size));
  expect(held().flatMap((values, at) => [...values].filter((value) => !before[at].has(value)))).toEqual([]);
});

test("a digest that is held in memory outlasts another conversation's erasure, and not its own", async () => {
  const { pleat } = await rig({ window: 4000, config: configWith({}, { observeOnly: true }), script: { window: 1e6 } });
  const would = async (id, seed) => (await pleat.chat(oversized(seed), named(id))).headers["x-pleat-would"];
  await would("kept", 1);
  await would("gone", 2);
  await erase(pleat, "gone");
  expect([await would("kept", 1), await would("gone", 2)]).toEqual(["reused", "compacted"]);
});

test("an erased checkpoint is not served from the cache of a conversation that only read it", async () => {
  const { upstream, pleat } = await rig({ window: 16_000 });
  await pleat.chat(oversized(), named("gone"));
  await pleat.chat([...oversized(), assistant("OK."), user("/status")], named("other"));
  await erase(pleat, "gone");
  await pleat.chat([...oversized(), assistant("OK."), user("Go on.")], named("other"));
  expect(upstream.seen()).toContain("Summary number 2.");
});

test.each([false, true])("the text leaves the files once a reader has (after a restart: %s)", async (restart) => {
  const { upstream, pleat } = await rig();
  await pleat.chat([user("A zebra.")], named("gone"));
  const leave = await reader(pleat.dataDir);
  await erase(pleat, "gone");
  if (restart) await pleat.close();
  const running = restart ? await startPleat({ upstream, dataDir: pleat.dataDir }) : pleat;
  expect((await running.chat([user("A horse.")])).action).toBe("none");
  expect(contentsOf(pleat.dataDir)).toContain("zebra");
  await leave();
  await eventually(() => expect(contentsOf(pleat.dataDir).includes("zebra")).toBe(false));
});

test("with no server running, the command waits for the reader", async () => {
  const { pleat } = await rig();
  await pleat.chat([user("A zebra.")], named("gone"));
  const leave = await reader(pleat.dataDir);
  await pleat.close();
  const cli = fileURLToPath(new URL("../../dist/src/cli/main.js", import.meta.url));
  const command = execFile(process.execPath, [cli, "conversations", "delete", "gone", "--data-dir", pleat.dataDir], {
    cwd: pleat.dataDir,
  });
  const ended = once(command, "exit");
  expect(await Promise.race([once(command.stderr, "data"), ended])).toEqual([expect.stringContaining("is reading")]);
  await leave();
  expect(await ended).toEqual([0, null]);
  expect(contentsOf(pleat.dataDir)).not.toContain("zebra");
});

/** Says something under `chat`, and then after each of three restarts. Gives the four ids. */
async function restartThrice(pleat, stored) {
  const stateless = pleat.conversation({ headers: named("chat") });
  const say = (text) => (stored ? pleat.chat([user(text)], named("chat", STORED)) : stateless.say(text));
  const ids = [(await say("A zebra.")).id];
  for (const command of ["/new", "/reset", "/new"]) {
    await say(command);
    ids.push((await say(`Zebra ${ids.length}.`)).id);
  }
  await pleat.chat([user("A horse.")], named("chat~room"));
  return ids;
}

test.each([false, true])("what /new started is named, and erased on request (stored history: %s)", async (stored) => {
  const { pleat } = await rig();
  const [, first, second, third] = await restartThrice(pleat, stored);
  const answerFor = (id, deleted, ...ids) => ({ id, deleted: true, successors: ids.map((id) => ({ id, deleted })) });
  expect((await erase(pleat, "chat", "?successors=yes")).json.error.code).toBe("invalid_query");

  expect((await erase(pleat, "chat")).json).toEqual(answerFor("chat", false, first, second, third));
  expect((await erase(pleat, second, "?successors=true")).json).toEqual(answerFor(second, true, third));
  expect(await listed(pleat)).toEqual([first, "chat~room"].sort());

  expect((await erase(pleat, "chat")).json.error.message).toContain("?successors=true");
  expect((await erase(pleat, "chat", "?successors=true")).json).toEqual(answerFor("chat", true, first));
  expect(contentsOf(pleat.dataDir)).not.toMatch(/zebra/i);
});

test("the command erases successors too", async () => {
  const { pleat } = await rig();
  const [, ...successors] = await restartThrice(pleat, true);
  const { stdout } = await runCli(["conversations", "delete", "chat", "--successors", "--data-dir", pleat.dataDir]);
  for (const id of successors) expect(stdout).toContain(id);
  expect(await listed(pleat)).toEqual(["chat~room"]);
});

test.each([false, true])("the dashboard names successors, and erases them on request: %s", async (all) => {
  const { pleat } = await rig();
  const [, ...successors] = await restartThrice(pleat, true);
  const page = await pageOf(pleat, "chat");
  const { text } = await pleat.get(`${page}/delete`);
  expect(text).toContain(successors.join(", "));
  const [, action] = (all ? /formaction="([^"]+)"/ : / action="([^"]+\/delete)"/).exec(text);
  expect((await pleat.request("POST", action)).status).toBe(303);
  expect(await listed(pleat)).toEqual([...(all ? [] : successors), "chat~room"].sort());
});

test("a successor whose first turn is under way is erased too, and the next request starts it afresh", async () => {
  const { upstream, pleat } = await rig();
  const chat = pleat.conversation({ headers: named("chat") });
  for (const text of ["Hello.", "/new"]) await chat.say(text);
  const replies = stall(upstream, undefined);
  const turn = chat.say("A zebra.");
  await replies.asked;
  await erase(pleat, "chat", "?successors=true");
  replies.release();
  expect([(await turn).status, await listed(pleat)]).toEqual([200, []]);
  expect([(await chat.say("Again.")).id]).toEqual(await listed(pleat));
});
