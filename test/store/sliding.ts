// What is stored for a client that drops its oldest messages, on whichever database.
import { expect, onTestFinished, test } from "vitest";
import { Archive } from "../../src/archive/archive.js";
import { Store } from "../../src/store/store.js";
import { reference, thread } from "../responses/client.js";
import { assistant, exchanges, filler, user } from "../support/histories.js";
import { configWith, rig } from "../support/pleat.js";

const ONE = { "x-conversation-id": "one" };
const script = { reply: ({ ordinal }) => `Reply ${ordinal}.` };

/** `newFlags` gives the flags that name an empty database. */
export function slidingContract(newFlags: () => object) {
  async function start(options = {}) {
    const { upstream, pleat } = await rig({ script, flags: newFlags(), ...options });
    const store = await Store.open(pleat.settings);
    onTestFinished(() => store.close());
    const rows = async (table) => (await store.db.selectFrom(table).selectAll().execute()).length;
    const archive = new Archive(store);
    const exported = async (selection) => archive.export((await archive.list({}))[0], selection);
    const request = async (at?) => JSON.parse(await exported({ json: true, at })).messages;
    return {
      upstream,
      pleat,
      store,
      rows,
      exported,
      request,
      branch: async () => (await archive.transcript((await archive.list({}))[0])).branch,
    };
  }

  test.each([
    ["under an id", ONE, 0, () => 2],
    ["with no id", {}, 0, () => 2],
    ["behind its first exchange", {}, 2, () => 2],
    ["now and then", ONE, 1, (turn) => [6, 0, 0][turn % 3]],
    ["now and then, with no id", {}, 0, (turn) => [7, 0, 0][turn % 3]],
  ])("a client that slides %s has each message stored once, in one branch", async (_, headers, kept, drops) => {
    const { pleat, rows, request, branch, exported } = await start();
    const all = exchanges(20, 10);
    const chat = pleat.conversation({ headers, messages: [...all] });
    const ids = new Set();
    for (let turn = 0; turn < 8; turn++) {
      if (turn > 0) chat.messages.splice(kept, drops(turn));
      ids.add((await chat.say(`Turn ${turn}.`)).id);
      all.push(...chat.messages.slice(-2));
      expect(await request()).toEqual(chat.messages);
    }
    expect([ids.size, await rows("entries")]).toEqual([1, all.length]);
    expect((await branch()).map(({ text }) => text)).toEqual(all.map(({ content }) => content));
    expect((await exported({})).trim().split("\n")).toHaveLength(all.length + 1);

    await pleat.request("DELETE", `/pleat/conversations/${[...ids][0]}`);
    expect([await rows("entries"), await rows("contents")]).toEqual([0, 0]);
  });

  test.each([ONE, {}])("its regenerations and edits fork that branch (%j)", async (headers) => {
    const { pleat, rows, request } = await start();
    const chat = pleat.conversation({ headers, messages: exchanges(20, 10) });
    const { id } = await chat.say("One.");
    chat.messages.splice(0, 2);
    for (const text of ["Two.", "Two.", "Two, edited."]) {
      chat.messages.length = 40;
      expect((await chat.say(text)).id).toBe(id);
    }
    expect([await request(), await rows("entries")]).toEqual([chat.messages, 42 + 2 + 1 + 2]);
  });

  test("stored history goes on from what the client last sent", async () => {
    const { upstream, pleat, rows } = await start();
    const chat = pleat.conversation({ headers: ONE, messages: exchanges(20, 10) });
    await chat.say("One.");
    chat.messages.splice(2, 4);
    await chat.say("Two.");
    for (const text of ["Three.", "Four."]) {
      const { message } = await pleat.chat([user(text)], { ...ONE, "x-pleat-history": "stored" });
      expect(upstream.turns().at(-1).body.messages).toEqual([...chat.messages, user(text)]);
      chat.messages.push(user(text), message);
    }
    expect(await rows("entries")).toBe(48);
  });

  test("a stored turn that is taken back leaves the slid history as it was", async () => {
    const { pleat, store, request } = await start();
    const chat = pleat.conversation({ headers: ONE, messages: exchanges(20, 10) });
    await chat.say("One.");
    chat.messages.splice(2, 4);
    await chat.say("Two.");
    const current = async () => (await new Archive(store).list({}))[0];
    const before = await current();
    await pleat.chat([user("Three.")], { ...ONE, "x-pleat-history": "stored" });
    await store.retractions.retract(before, (await current()).head, Date.now());
    expect(await request()).toEqual(chat.messages);
  });

  test("a checkpoint of a slid history is stored with its originals and its tail, and erased with them", async () => {
    const { pleat, rows, request } = await start();
    const chat = pleat.conversation({ headers: ONE, messages: exchanges(20, 100) });
    for (const text of ["One.", "Two."]) {
      chat.messages.splice(0, 2);
      await chat.say(text);
    }
    expect((await pleat.request("POST", "/pleat/conversations/one/compact")).json.compacted).toBe(true);
    expect((await request("latest"))[0].content).toContain("Summary number");
    expect((await chat.say("Three.")).action).toBe("reused");
    expect(await request()).toEqual(chat.messages);

    chat.messages.splice(0, 2);
    await chat.say("Four.", { "x-pleat-compaction": "force" });
    expect((await request("latest")).at(-1)).toEqual(chat.messages.at(-1));
    await pleat.request("DELETE", "/pleat/conversations/one");
    expect([await rows("checkpoints"), await rows("contents")]).toEqual([0, 0]);
  });

  test("past the window, where it gets digests, a turn adds only its own messages", async () => {
    const { pleat, rows } = await start({ window: 4000 });
    const chat = pleat.conversation({ headers: ONE, messages: exchanges(30) });
    const counts = [];
    for (let turn = 0; turn < 8; turn++) {
      chat.messages.splice(0, 2);
      await chat.say(filler(200, turn));
      await pleat.idle();
      counts.push(await rows("entries"));
    }
    expect(counts[7] - counts[3]).toBe(8);
  });

  test("so it does with transcripts off, and where its messages repeat", async () => {
    const { pleat, rows } = await start({ config: configWith({}, { transcripts: false }) });
    const messages = Array.from({ length: 20 }, (_, n) => [user("Go on."), assistant(`Step ${n}.`)]).flat();
    const chat = pleat.conversation({ headers: ONE, messages });
    for (let turn = 0; turn < 4; turn++) {
      await chat.say("Go on.");
      chat.messages.splice(0, 2);
    }
    expect(await rows("entries")).toBe(48);
  });

  test("a sliding client's references to replies are resolved", async () => {
    const { pleat, branch } = await start();
    const chat = thread(pleat, { headers: ONE, echo: reference, input: exchanges(10, 10) });
    for (let turn = 0; turn < 4; turn++) {
      await chat.say(`Turn ${turn}.`);
      chat.input.splice(0, 2);
    }
    const said = (await branch()).slice(20).map(({ text }) => text);
    expect(said).toEqual([0, 1, 2, 3].flatMap((turn) => [`Turn ${turn}.`, `Reply ${turn + 1}.`]));
  });
}
