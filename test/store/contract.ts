// What the Store does, on whichever database.
import { expect, onTestFinished, test } from "vitest";
import { blankConversation } from "../../src/history/conversation.js";
import { branchTo } from "../../src/history/transcript.js";
import { Store } from "../../src/store/store.js";
import { hashOfKey } from "../../src/tenants.js";
import { stopClock } from "../support/clock.js";

const linksOf = (texts: string[]) =>
  texts.map((_, at) => ({
    hash:
      texts
        .slice(0, at + 1)
        .join("/")
        .slice(-60) + at,
  }));
const checkpointAt = (texts, fields = {}) => ({
  id: `${texts}${fields.boundTo}`,
  kind: "summary",
  cut: texts.length,
  hash: linksOf(texts).at(-1).hash,
  ...fields,
});

async function record(store, tenant, id, texts, extra = {}) {
  const conversation = await store.conversations.getOrBlank(tenant, id);
  const chain = linksOf(texts);
  const textOf = (at) => ({ dialect: "chat", body: JSON.stringify(texts[at]) });
  await store.recorder.record({
    conversation,
    chain,
    textOf,
    dialect: "chat",
    changes: { head: { hash: chain.at(-1).hash, length: chain.length } },
    ...extra,
  });
  return store.conversations.get(tenant, id);
}

const textsOf = async (store, conversation) =>
  branchTo(await store.transcripts.messages(conversation), conversation.head.hash).map(({ body }) => JSON.parse(body));

/** `newPlace` gives the settings of an empty database. */
export function storeContract(newPlace: () => Promise<object>) {
  async function open(place?) {
    const store = await Store.open(place ?? (await newPlace()));
    onTestFinished(() => store.close());
    return store;
  }

  test("it opens again, with the same secret and data", async () => {
    const place = await newPlace();
    const [one, two] = [await open(place), await open(place)];
    const conversation = await record(one, "t", "c", ["a", "日本 😀 '; --"]);
    expect([two.secret, await textsOf(two, conversation)]).toEqual([one.secret, ["a", "日本 😀 '; --"]]);
  });

  test("each message is stored once, through regenerations, long histories and writers at once", async () => {
    const store = await open();
    const long = Array.from({ length: 2500 }, (_, n) => `m${n}`);
    await Promise.all([record(store, "t", "c", long), record(store, "t", "c", long)]);
    const conversation = await record(store, "t", "c", [...long.slice(0, -1), "other"]);
    expect(await store.transcripts.messages(conversation)).toHaveLength(2501);
    expect((await textsOf(store, conversation)).slice(-2)).toEqual(["m2498", "other"]);
  });

  test("a conversation is found by its messages, within its tenant", async () => {
    const store = await open();
    const { head } = await record(store, "t", "c", ["a", "b", "c"]);
    expect(await store.conversations.closest("t", linksOf(["a", "b", "x"]))).toMatchObject({
      conversation: { id: "c" },
      shared: 2,
    });
    expect((await store.conversations.endingAt("t", head.hash)).id).toBe("c");
    expect([
      await store.conversations.closest("u", linksOf(["a"])),
      await store.conversations.endingAt("u", head.hash),
    ]).toEqual([undefined, undefined]);
  });

  test("an account's list has its scopes, and no tenant whose name only starts alike", async () => {
    const store = await open();
    for (const tenant of ["name:a_", "name:a_/scope", "name:a_b", "name:ab"]) await record(store, tenant, "c", ["a"]);
    expect((await store.conversations.list({ account: "name:a_" })).map(({ tenant }) => tenant).sort()).toEqual([
      "name:a_",
      "name:a_/scope",
    ]);
    expect(await store.conversations.list({ limit: 2, offset: 3 })).toHaveLength(1);
  });

  test("a checkpoint is stored only after its originals, and found by prefix, tenant and binding", async () => {
    const store = await open();
    const [own, sibling, stranger] = [
      await record(store, "t", "c", ["a", "b"]),
      blankConversation("t", "d"),
      blankConversation("u", "c"),
    ];
    expect(await store.checkpoints.save(own, checkpointAt(["a", "b", "c"]))).toBe(false);
    for (const checkpoint of [checkpointAt(["a"]), checkpointAt(["a", "b"], { boundTo: "c" })])
      await store.checkpoints.save(own, checkpoint);
    const cuts = async (conversation) =>
      (await store.checkpoints.matching(conversation, linksOf(["a", "b", "c"]))).map(({ cut }) => cut);
    expect([await cuts(own), await cuts(sibling), await cuts(stranger)]).toEqual([[2, 1], [1], []]);
  });

  test("turns of one moment keep their order, and a call is stored whatever its upstream reported", async () => {
    const store = await open();
    const turn = {
      at: Date.now(),
      action: "none",
      length: 1,
      generation: 0,
      received: 2e9,
      sent: 5,
      window: 9,
      cacheable: 1,
      cacheableUnchanged: 2,
    };
    await record(store, "t", "c", ["a"], { turn: () => turn });
    const conversation = await record(store, "t", "c", ["a", "b"], { turn: () => turn });
    const call = {
      at: 1,
      purpose: "summary",
      model: "m\0",
      upstream: "u",
      usage: { input: 4e9, cached: 0, output: 1.4 },
    };
    await Promise.all([1, 2].map(() => store.turns.addCalls(conversation, [call])));
    expect(await store.turns.of(conversation)).toMatchObject([
      { ...turn, number: 1 },
      { ...turn, number: 2, at: turn.at + 1 },
    ]);
    const stored = { ...call, model: "m", usage: { input: 2 ** 31 - 1, cached: 0, output: 1 } };
    expect(await store.turns.calls(conversation)).toEqual([stored, stored]);
  });

  test("erasing takes all that is a conversation's alone, and leaves one that shares its prefix whole", async () => {
    const store = await open();
    const gone = await record(store, "t", "gone", ["a", "b", "secret"], {
      systemMessages: "[]",
      items: [{ id: "msg_1", hash: linksOf(["a", "b", "secret"])[2].hash }],
    });
    const kept = await record(store, "t", "kept", ["a", "b", "c"]);
    for (const texts of [
      ["a", "b"],
      ["a", "b", "secret"],
    ])
      await store.checkpoints.save(gone, checkpointAt(texts));
    await store.checkpoints.save(gone, checkpointAt(["a"], { readFor: gone.key }));
    await store.transcripts.saveImported(gone, [{ body: "{}", hash: null, mark: null }]);
    expect((await store.transcripts.items("t", ["msg_1"])).get("msg_1")).toBe('"secret"');

    await store.erasures.erase(gone);
    expect(await textsOf(store, kept)).toEqual(["a", "b", "c"]);
    expect((await store.checkpoints.matching(kept, linksOf(["a", "b", "secret"]))).map(({ cut }) => cut)).toEqual([2]);
    const left = [
      store.transcripts.messages(gone),
      store.transcripts.systemMessages(gone),
      store.transcripts.imported(gone),
      store.transcripts.items("t", ["msg_1"]),
    ];
    expect(await Promise.all(left)).toEqual([[], undefined, [], new Map()]);
    const [{ key, checkpoints }, ...others] = await store.erasures.since(0);
    expect([key, checkpoints.sort(), others]).toEqual([gone.key, ["a,b,secretundefined", "aundefined"], []]);
  });

  test("a turn that ends after its conversation was erased is not stored, even under the same id again", async () => {
    const store = await open();
    const read = await record(store, "t", "c", ["a", "b"]);
    await store.erasures.erase(read);
    expect(await record(store, "t", "c", ["a", "b", "c"], { conversation: read })).toBeUndefined();
    await record(store, "t", "c", ["x"]);
    expect(await textsOf(store, await record(store, "t", "c", ["a", "b", "c"], { conversation: read }))).toEqual(["x"]);
  });

  test("a first turn that began before an erasure stores nothing after it, whatever the clocks say", async () => {
    const advance = stopClock();
    const store = await open();
    for (const skew of [0, -3_600_000, 0]) {
      const blank = await store.conversations.getOrBlank("t", "c");
      const stored = await record(store, "t", "c", ["a"], { conversation: blank });
      advance(skew);
      await store.erasures.erase(stored);
      expect(await record(store, "t", "c", ["a", "b"], { conversation: blank })).toBeUndefined();

      const next = await record(store, "t", "c", ["a"]);
      for (const conversation of [blank, stored]) {
        expect(await textsOf(store, await record(store, "t", "c", ["a", "b"], { conversation }))).toEqual(["a"]);
        expect(await store.checkpoints.save(conversation, checkpointAt(["a"]))).toBe(false);
      }
      await store.erasures.erase(next);
    }
  });

  test("a family is an id and what /new made of it, and its unstored members can be erased", async () => {
    const store = await open();
    const [first, second] = ["é%~0123456789abcdef", "é%~fedcba9876543210"];
    for (const id of ["é%", first, "é%~mine", "é%s~0123456789abcdef"]) await record(store, "t", id, ["a"]);
    await record(store, "u", first, ["a"]);
    expect((await store.conversations.family("t", "é%")).map(({ id }) => id).sort()).toEqual(["é%", first]);

    const conversation = await store.conversations.getOrBlank("t", second);
    await store.erasures.eraseUnstoredSuccessors("t", "é%");
    expect(await record(store, "t", second, ["a"], { conversation })).toBeUndefined();
    expect(await record(store, "t", second, ["a"])).toMatchObject({ id: second });
  });

  test("erasures and writes at once leave every other conversation whole, and no text without one", async () => {
    const store = await open();
    for (let round = 0; round < 40; round++) {
      const texts = [`a${round}`, `b${round}`];
      const [one, two] = [await record(store, "t", "one", texts), await record(store, "t", "two", texts)];
      const [kept] = await Promise.all([
        record(store, "t", "kept", texts),
        store.erasures.erase(one),
        store.erasures.erase(two),
      ]);
      expect(await textsOf(store, kept)).toEqual(texts);
      const last = await record(store, "t", "last", texts);
      await Promise.all([store.erasures.erase(kept), store.erasures.erase(last)]);
    }
    expect(await store.db.selectFrom("contents").selectAll().execute()).toEqual([]);
  });

  test("vectors come back as they were, within their tenant, and a newer one replaces an older", async () => {
    const store = await open();
    const conversation = await record(store, "t", "c", ["a"]);
    const made = new Map(Array.from({ length: 900 }, (_, n) => [`k${n}`, Int8Array.of(-127, 0, n % 128, 92, 39)]));
    await Promise.all([made, new Map([...made].reverse())].map((own) => store.vectors.save(conversation, own)));
    await store.vectors.save(conversation, new Map([["k1", Int8Array.of(49, 50)]]));
    expect(await store.vectors.find("t", [...made.keys(), "none"])).toEqual(made.set("k1", Int8Array.of(49, 50)));
    expect(await store.vectors.find("u", ["k1"])).toEqual(new Map());
  });

  test("vectors go with their conversation, and none is stored without one, whichever write comes first", async () => {
    const store = await open();
    const save = (conversation, key) => store.vectors.save(conversation, new Map([[key, Int8Array.of(1, 2)]]));
    expect(await save(blankConversation("t", "unstored"), "early")).toBe(false);
    await save(await record(store, "t", "other", ["a"]), "kept");
    for (let round = 0; round < 10; round++) {
      const conversation = await record(store, "t", "c", ["a"]);
      expect(await save(conversation, "before")).toBe(true);
      await Promise.all([save(conversation, "one"), store.erasures.erase(conversation), save(conversation, "two")]);
      await record(store, "t", "c", ["a"]);
      expect(await save(conversation, "after")).toBe(false);
      expect(await store.db.selectFrom("vectors").select("key").execute()).toEqual([{ key: "kept" }]);
    }
  });

  test("one holder at a time has a lease, until it is released or expires", async () => {
    const { leases } = await open();
    const lease = (holder, life = 60_000) => ({ tenant: "t", name: "n", cut: 1, holder, expiresAt: Date.now() + life });
    const taken = await Promise.all(["a", "b", "c"].map((holder) => leases.take(lease(holder))));
    expect(taken.filter(Boolean)).toHaveLength(1);
    await leases.release((await leases.live("t"))[0]);
    expect([await leases.take(lease("d", -1)), await leases.take(lease("e")), await leases.take(lease("d"))]).toEqual([
      true,
      true,
      false,
    ]);
  });

  test("a key names its tenant until it is revoked", async () => {
    const { keys } = await open();
    const { key, id } = await keys.create("team");
    expect(await keys.tenantOf(hashOfKey(key))).toBe("team");
    expect([await keys.revoke(id), await keys.revoke("none"), await keys.tenantOf(hashOfKey(key))]).toEqual([
      true,
      false,
      undefined,
    ]);
  });
}
