import { cpSync, readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { Archive } from "../../src/archive/archive.js";
import { Indexer } from "../../src/archive/search/indexer.js";
import { termsOfQuery } from "../../src/archive/search/terms.js";
import { Store } from "../../src/store/store.js";
import { bearer } from "../deployment/team.js";
import { openFile } from "../faults/store-faults.js";
import { eventually } from "../support/clock.js";
import { assistant, user } from "../support/histories.js";
import { contentsOf } from "../support/machine.js";
import { rig, runCli, tempFolder } from "../support/pleat.js";
import { searchContract, searchIn } from "./contract.js";

searchContract(() => ({}));

/** A store with these conversations and no janitor. It does not wait for a lock, like a server's. */
async function storeWith(conversations: Record<string, object[]>) {
  const dataDir = tempFolder();
  for (const [id, messages] of Object.entries(conversations))
    await runCli(["conversations", "import", "-", "--id", id, "--data-dir", dataDir], {
      input: JSON.stringify(messages),
    });
  const store = await Store.open({ dataDir }, true);
  onTestFinished(() => store.close());
  const search = (query) => new Archive(store).search({ query, limit: 9, offset: 0 });
  return { dataDir, store, search, file: openFile(dataDir), index: () => new Indexer().work(store, () => true) };
}

test("a store of format 1 is searched at once, and then indexed", async () => {
  const [fixture, dataDir] = [new URL("../fixtures/format-1/", import.meta.url), tempFolder()];
  cpSync(new URL("data", fixture), dataDir, { recursive: true });
  const { key } = JSON.parse(readFileSync(new URL("holds.json", fixture), "utf8"));
  const { pleat } = await rig({ dataDir });
  const search = async () => (await searchIn(pleat, '"never ship on fridays" 日本', "", bearer(key))).json;
  const first = await search();
  expect(first.data.map(({ id }) => id)).toContain("folded");
  const file = openFile(dataDir);
  await eventually(() =>
    expect(file.column("select 1 from entries where content not null and indexed is null")).toEqual([]),
  );
  expect(await search()).toEqual(first);
});

test("a locked store is searched, and indexed once it is free. Then nothing more is written", async () => {
  const { file, search, index } = await storeWith({ one: [user("A quokka.")] });
  file.lock();
  await index();
  expect([(await search("quokka")).found.length, file.column("select indexed from entries")]).toEqual([1, [null]]);
  file.unlock();
  await index();
  expect(file.column("select indexed from entries")).toEqual([1]);
  const version = file.pragma("data_version");
  await index();
  expect(file.pragma("data_version")).toEqual(version);
});

test("the terms of an erased conversation leave the file, and the others stay", async () => {
  const many = Array.from({ length: 3000 }, (_, n) => (n % 2 ? assistant : user)(`Wombat w${n} x${n} y${n} z${n}.`));
  const secrets = Array.from({ length: 40 }, (_, n) => `secret${n}`).join(" ");
  const { dataDir, store, search, index } = await storeWith({ kept: many, erased: [user(secrets)] });
  // FTS5 leaves out what a term shares with the one before, so only a row on its own shows its terms whole.
  const [row] = (await store.words.pending("newest", 1)).map((entry) => ({ ...entry, terms: termsOfQuery(secrets) }));
  await store.words.add([row]);
  await index();
  await store.erasures.erase(await store.conversations.get("anonymous", "erased"));
  await store.erasures.purge();
  const traces = () => {
    const bytes = contentsOf(dataDir);
    return row.terms.filter((term) => bytes.includes(`${term.toString(36).slice(-3)}\x01`)).length;
  };
  expect([await store.words.holdsErased(), traces() > 10]).toEqual([true, true]);
  await index();
  expect([await store.words.holdsErased(), traces() > 10]).toEqual([false, false]);
  expect((await search("w17")).found).toHaveLength(1);
});

test("a search that reaches a bound says so", async () => {
  const lines = Array.from({ length: 21_000 }, (_, n) => (n % 2 ? assistant : user)("Door, red."));
  const { search, index } = await storeWith({ one: [user("The red door."), ...lines] });
  expect(await search("quokka")).toEqual({ found: [], more: false, incomplete: true });
  await index();
  expect(await search("quokka")).toEqual({ found: [], more: false, incomplete: false });
  expect(await search('"red door"')).toEqual({ found: [], more: false, incomplete: true });
  expect(await search("red door")).toMatchObject({ found: [{}], incomplete: false });
});

test("a message that is too large to read holds up none after it", async () => {
  const { file, search, index } = await storeWith({ one: [user(`Quokka ${" ".repeat(17e6)}`), assistant("Wombat.")] });
  await index();
  expect(file.column("select indexed from entries order by position")).toEqual([1, 2]);
  expect([(await search("quokka")).found.length, (await search("wombat")).found.length]).toEqual([0, 1]);
});
