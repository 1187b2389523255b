import { expect, test } from "vitest";
import { Indexer } from "../../src/archive/search/indexer.js";
import { searchContract } from "../search/contract.js";
import { sqlOn, useCluster } from "./cluster.js";

const cluster = useCluster();

const start = searchContract(() => ({ databaseUrl: cluster.newDatabase() }));

test("indexing passes over a conversation that is being erased, and waits for nothing", async () => {
  const { store, reader, say, indexed, rows } = await start();
  for (const id of ["erased", "kept"]) await say(id, `This is ${id}.`);
  await indexed();
  const run = await sqlOn(reader.settings.databaseUrl);
  const eraser = await sqlOn(reader.settings.databaseUrl);
  await run("begin; delete from words; update entries set indexed = null; commit");
  await eraser("begin; delete from conversations where id = 'erased'");
  await new Indexer().work(store, () => true);
  await eraser("delete from entries where conversation not in (select key from conversations); commit");
  await indexed();
  expect(await rows()).toBe(2);
});
