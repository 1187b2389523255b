// The released store says what the stored names are, so a renamed field that reaches the disk fails here.
import { cpSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { expect, test } from "vitest";
import { blankConversation } from "../../src/history/conversation.js";
import { decodeCheckpoint, decodeConversation, encodeCheckpoint, encodeConversation } from "../../src/store/codec.js";
import { oversized } from "../support/folding.js";
import { rig, tempFolder } from "../support/pleat.js";

function rowsOf(table: string, dataDir: string) {
  const file = new Sqlite(join(dataDir, "pleat.db"));
  const rows = file.prepare(`select * from ${table}`).all();
  file.close();
  expect(rows).not.toEqual([]);
  return rows;
}

function released(table: string) {
  const dataDir = tempFolder();
  cpSync(new URL("../fixtures/format-1/data", import.meta.url), dataDir, { recursive: true });
  return rowsOf(table, dataDir);
}

test("a released checkpoint is written back with the same keys and values", () => {
  for (const row of released("checkpoints"))
    expect(JSON.parse(encodeCheckpoint(decodeCheckpoint(row)))).toEqual(JSON.parse(row.body));
});

test("a new checkpoint is stored under the released keys, and those added since", async () => {
  const { pleat } = await rig({ window: 16_000 });
  await pleat.chat(oversized());
  const keysOf = ([{ body }]) => Object.keys(JSON.parse(body)).sort();
  expect(keysOf(rowsOf("checkpoints", pleat.dataDir))).toEqual(
    [...keysOf(released("checkpoints")), "parts", "core", "summarisedCore", "carryRoom", "tokensAfter", "ratio"].sort(),
  );
});

test("each column of a released conversation comes back under its own name", () => {
  const [row] = released("conversations");
  const distinct = Object.fromEntries(Object.keys(row).map((column) => [column, column === "textless" ? 1 : column]));
  const conversation = decodeConversation(distinct);
  expect(encodeConversation(conversation)).toEqual({ ...distinct, slide: null });
  expect(Object.keys(conversation).sort()).toEqual(Object.keys(blankConversation("t", "c")).sort());
  expect(conversation).toMatchObject({
    firstMessageHash: "root",
    firstRequestLength: "opening",
    head: { hash: "head", length: "length" },
    lastRequest: { hash: "asked", length: "askedLength" },
    spent: { input: "spentInput", output: "spentOutput" },
    systemHash: "lead",
  });
});

test("a change names only its own columns, and null is a value", () => {
  expect(encodeConversation({ head: { hash: "h", length: 0 }, restartedAs: null, lacksText: false })).toStrictEqual({
    head: "h",
    length: 0,
    restartedAs: null,
    textless: 0,
  });
});
