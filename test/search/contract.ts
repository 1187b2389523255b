// Search across conversations, on whichever database. Turns go to one replica, and searches to another.
import { expect, onTestFinished, test } from "vitest";
import { Archive } from "../../src/archive/archive.js";
import { Indexer } from "../../src/archive/search/indexer.js";
import { Store } from "../../src/store/store.js";
import { ADMIN_TOKEN, bearer } from "../deployment/team.js";
import { eventually, stopClock } from "../support/clock.js";
import { assistant, seeded, toolRound, user } from "../support/histories.js";
import { runCli, startPleat, tempFolder } from "../support/pleat.js";
import { RUNS, SEED } from "../support/runs.js";
import { startUpstream } from "../support/upstream.js";

export const searchIn = (pleat, q, rest = "", headers = {}) =>
  pleat.get(`/pleat/search?q=${encodeURIComponent(q)}${rest}`, headers);

/** `newFlags` gives the flags that name an empty database. */
export function searchContract(newFlags: () => { databaseUrl?: string }) {
  async function start() {
    const [upstream, dataDir, flags] = [await startUpstream({ window: 1e6 }), tempFolder(), newFlags()];
    const store = await Store.open({ dataDir, ...flags });
    onTestFinished(() => store.close());
    const [ann, anna] = [bearer((await store.keys.create("ann")).key), bearer((await store.keys.create("anna")).key)];
    const replica = (config = {}) =>
      startPleat({ upstream, window: 1e6, dataDir, flags, config, env: { PLEAT_ADMIN_TOKEN: ADMIN_TOKEN } });
    const [writer, reader] = [await replica(), await replica()];
    const advance = stopClock();
    const say = async (id, said, headers = ann) => {
      advance(1);
      const messages = Array.isArray(said) ? said : [user(said)];
      expect((await writer.chat(messages, { ...headers, "x-conversation-id": id })).status).toBe(200);
    };
    const search = (q, rest = "", headers = ann) => searchIn(reader, q, rest, headers);
    const ids = async (q, rest = "", headers = ann) => (await search(q, rest, headers)).json.data.map(({ id }) => id);
    const indexed = () =>
      eventually(async () => {
        await new Indexer().work(store, () => true);
        expect(await store.words.pending("oldest", 1)).toEqual([]);
      });
    /** Checks at once, and again when all is in the index. */
    const both = async (check) => {
      await check();
      await indexed();
      await check();
    };
    const rows = async () => (await store.db.selectFrom("words").selectAll().execute()).length;
    const erase = (id) => writer.request("DELETE", `/pleat/conversations/${id}`, undefined, ann);
    const run = (args, input) =>
      runCli([...args, "--data-dir", dataDir, ...(flags.databaseUrl ? ["--database-url", flags.databaseUrl] : [])], {
        input,
      });
    return { store, reader, replica, ann, anna, advance, say, search, ids, indexed, both, rows, erase, run };
  }

  test("each conversation comes once, with its newest match, the newest first and in pages", async () => {
    const { say, search, ids, both } = await start();
    await say("old", "The deployment failed.");
    await say("other", "Nothing of the kind.");
    await say("twice", [user("Deploy it."), assistant("I deployed it."), user("Thanks.")]);
    await say("new", "When do we DEPLOY?");
    await both(async () => {
      expect((await search("deploy", "&limit=1&offset=1")).json).toMatchObject({
        object: "list",
        data: [
          { id: "twice", tenant: "name:ann", match: { message: 2, role: "assistant", excerpt: "I deployed it." } },
        ],
        has_more: true,
        incomplete: false,
      });
      expect(await ids("deploy")).toEqual(["new", "twice", "old"]);
      expect((await search("deploy", "&limit=3")).json.has_more).toBe(false);
      expect([await ids("deploy", "&offset=3"), await ids("ployment")]).toEqual([[], []]);
    });
  });

  test("tenants and scopes never cross, and the admin sees all", async () => {
    const { store, reader, ann, anna, say, ids, both } = await start();
    const [work, admin] = [{ ...ann, "x-pleat-scope": "work" }, bearer(ADMIN_TOKEN)];
    for (const [id, headers] of Object.entries({ ann, work, anna })) await say(id, "The same quokka.", headers);
    await both(async () => {
      for (const [id, headers] of Object.entries({ ann, work, anna }))
        expect(await ids("quokka", "&tenant=anna", headers)).toEqual([id]);
      expect(await ids("quokka", "", admin)).toEqual(["anna", "work", "ann"]);
      expect(await ids("quokka", "&tenant=ann", admin)).toEqual(["ann"]);
      const request = { query: "quokka", account: "name:ann", limit: 9, offset: 0 };
      const { found } = await new Archive(store).search(request);
      expect(found.map(({ conversation }) => conversation.id)).toEqual(["work", "ann"]);
    });
    expect((await searchIn(reader, "quokka", "", bearer("pleat_wrong"))).status).toBe(401);
  });

  test("a tenant whose term collides with another's still finds only its own", async () => {
    const { store, say, indexed } = await start();
    await say("one", "A quokka.");
    await indexed();
    const holding = store.words.holding.bind(store.words);
    store.words.holding = ([word], ...rest) => holding([word], ...rest);
    const count = async (owners) =>
      (await new Archive(store).search({ query: "quokka", limit: 9, offset: 0, ...owners })).found.length;
    const owners = [{ tenant: "name:ann" }, { tenant: "name:an" }, { account: "name:an" }];
    expect(await Promise.all(owners.map(count))).toEqual([1, 0, 0]);
  });

  test("phrases, Chinese, other scripts, codes and tool calls are found", async () => {
    const { say, ids, both } = await start();
    await say("play", "To be, or not\nto be.");
    await say("mixed", "Not to worry, or be late.");
    await say("meeting", "今天的会议改到下午三点，用Zoom开。");
    await say("jumbled", "下午的议会今天改到三点。");
    await say("scripts", `ΟΔΟΣ Привет ${"Müller".normalize("NFD")} 서울에서 ภาษาไทย KX-20931 utf8`);
    await say("tool", [user("Go."), ...toolRound("a", "write", { text: "first\nsecond" }, "Saved."), user("Good.")]);
    const expected = {
      "or not to be": ["mixed", "play"],
      '"or not to be"': ["play"],
      议: ["jumbled", "meeting"],
      会议: ["meeting"],
      今天的会议改到下午三点: ["meeting"],
      "「改到三点」 下午": ["jumbled"],
      zoom: ["meeting"],
      "οδος ПРИВЕТ müller 서울 ไทย kx-20931 utf": ["scripts"],
      '"first second"': ["tool"],
    };
    await both(async () => {
      for (const [query, found] of Object.entries(expected)) expect(await ids(query), query).toEqual(found);
    });
  });

  test("a query stays text, and out of the log", async () => {
    const { reader, ann, say, search, ids, both } = await start();
    await say("one", "Quokka AND wombat: 100% a_b (sure) nul\0byte");
    await both(async () => {
      for (const query of ["quokka AND", "wombat:", "100%", "a_b", "(sure", "nul\0byte", '"quokka'])
        expect(await ids(query), query).toEqual(["one"]);
      for (const query of [
        "quokka OR x",
        "quok*",
        "NEAR(quokka)",
        "quokka & !x",
        "%",
        "_",
        "q_okka",
        "\0",
        '"',
        "';--",
      ])
        expect(await ids(query), query).toEqual([]);
      expect((await reader.get("/pleat/search?q=quokka%ED%A0%80%FF", ann)).json.data).toEqual([]);
    });
    const refused = [search(" "), search("x".repeat(201)), search("x", "&limit=101"), reader.get("/pleat/search", ann)];
    for (const { status, json } of await Promise.all(refused))
      expect([status, json.error.code]).toEqual([400, "invalid_query"]);
    expect(JSON.stringify(reader.logs)).not.toMatch(/quokka|"level":(?:"error"|50)/i);
  });

  test("with transcripts off it says so, but finds what was stored before", async () => {
    const { replica, ann, say } = await start();
    await say("before", "A quokka.");
    const off = await replica({ pleat: { transcripts: false } });
    await off.chat([user("A wombat.")], ann);
    const { status, json } = await searchIn(off, "wombat", "", ann);
    expect([status, json.error]).toMatchObject([
      409,
      { code: "transcripts_off", message: expect.stringContaining("pleat.transcripts") },
    ]);
    expect((await searchIn(off, "quokka", "", ann)).json.data).toMatchObject([{ id: "before" }]);
  });

  test("the janitor indexes each message once, and erasure and retention take its row away", async () => {
    const { replica, advance, say, ids, rows, erase } = await start();
    for (const id of ["one", "two"]) await say(id, "The same quokka.");
    await eventually(async () => expect(await rows()).toBe(4));
    await erase("two");
    expect([await ids("quokka"), await rows()]).toEqual([["one"], 2]);
    await say("two", "A wombat.");
    await eventually(async () => expect(await rows()).toBe(4));
    expect([await ids("quokka"), await ids("wombat")]).toEqual([["one"], ["two"]]);
    advance(2 * 86_400_000);
    await replica({ pleat: { retention: "1d" } });
    await eventually(async () => expect(await rows()).toBe(0));
  });

  test("a message that is erased or indexed while its terms are made gets no second row", async () => {
    const { store, say, rows, erase, indexed } = await start();
    for (const id of ["kept", "erased"]) await say(id, `This is ${id}.`);
    const late = (await store.db.selectFrom("entries").selectAll().execute()).map((row) => ({ ...row, terms: [1] }));
    await erase("erased");
    await indexed();
    expect([late.length, await store.words.add(late), await rows()]).toEqual([4, 0, 2]);
  });

  test("a large import is found at once, and to its first message once it is indexed", async () => {
    const { run, search, ids, indexed } = await start();
    const messages = Array.from({ length: 6000 }, (_, n) => (n % 2 ? assistant : user)(`Line number${n}.`));
    const imported = await run(
      ["conversations", "import", "-", "--id", "big", "--tenant", "ann"],
      JSON.stringify(messages),
    );
    expect(imported.stderr).toBe("");
    expect(await ids("number5999")).toEqual(["big"]);
    await indexed();
    // Every message is a candidate, and only the oldest matches.
    expect((await search('"line number0"')).json).toMatchObject({
      data: [{ match: { message: 1 } }],
      incomplete: false,
    });
    expect((await search("line")).json).toMatchObject({ data: [{ match: { message: 6000 } }], has_more: false });
  });

  test("of a very long message, the first 250,000 characters are searched", async () => {
    const { say, ids, both } = await start();
    await say("long", `${"some words ".repeat(22_000)}quokka ${"some words ".repeat(1000)}wombat`);
    await both(async () => expect([await ids("quokka"), await ids("wombat")]).toEqual([["long"], []]));
  });

  test("it finds what a plain scan finds", async () => {
    const { ann, anna, say, search, both, erase } = await start();
    const random = seeded(SEED);
    const pick = (list) => list[Math.floor(random() * list.length)];
    // None is part of another, but as its opening.
    const words = "the of Deploy deployment international internationally Größe x86 2024 会议 下午 改 東京タワー".split(
      " ",
    );
    const some = (most) => Array.from({ length: 1 + Math.floor(random() * most) }, () => pick(words));
    let stored = [];
    for (let n = 0; n < 40; n++) {
      const [owner, texts] = [pick([ann, anna]), [1, 2, 3].map(() => some(8).join(pick([" ", "\n", ", "])))];
      await say(`c${n}`, [user(texts[0]), assistant(texts[1]), user(texts[2])], owner);
      stored.unshift({ id: `c${n}`, owner, texts: texts.map((text) => text.toLowerCase().replaceAll("\n", " ")) });
    }
    await both(async () => {
      for (let run = 0; run < RUNS * 10; run++) {
        const [owner, parts] = [pick([ann, anna]), some(2).map((word) => pick([word, `${word} ${pick(words)}`]))];
        const holds = (text) => parts.every((part) => text.includes(part.toLowerCase()));
        const expected = stored
          .filter((one) => one.owner === owner && one.texts.some(holds))
          .map(({ id, texts }) => [id, texts.findLastIndex(holds) + 1]);
        const query = parts.map((part) => (part.includes(" ") ? `"${part}"` : part)).join(" ");
        const { data } = (await search(query, "&limit=100", owner)).json;
        expect(
          data.map(({ id, match }) => [id, match.message]),
          query,
        ).toEqual(expected);
      }
      const gone = pick(stored.filter(({ owner }) => owner === ann));
      await erase(gone.id);
      stored = stored.filter((one) => one !== gone);
    });
  });

  return start;
}
