import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { partOf, viewAfterFolding } from "../support/folding.js";
import { assistant, filler, toolRound, user } from "../support/histories.js";

const listedAfter = async (...work) =>
  partOf(await viewAfterFolding([user("Get on with it."), ...work.flat(), assistant("Done.")]), "Identifiers");

const IDS = Array.from({ length: 6 }, (_, n) => `a${n}${createHash("md5").update(`${n}`).digest("hex").slice(0, 8)}`);
const rounds = (tool, output) =>
  IDS.flatMap((id, n) => toolRound(`c${n}`, [tool].flat().at(n % [tool].flat().length), { q: `${n}` }, output(id, n)));
const inText = (output) =>
  IDS.flatMap((id) => [assistant("Running it."), user(`<tool_result>\n${output(id)}\n</tool_result>`)]);
const json = JSON.stringify;
const BODY = `${filler(40)} See ORD-77341.`;

test.each([
  ["a header", rounds("shell", (id) => `Slice ID: ${id}\nWall time: 1m23s\nOutput:\n${BODY}`)],
  ["a footer", rounds("shell", (id) => `${BODY}\n[trace=${id}, took 12ms]`)],
  ["a JSON envelope", rounds("api", (id) => json({ meta: { rid: id }, data: { order: "ORD-77341" } }))],
  ["the results of many tools", rounds(["a", "b", "c"], (id) => json({ corr: id, order: "ORD-77341" }))],
  ["results in user messages", inText((id) => `Slice ID: ${id}\n${BODY}`)],
])("an id of each call in %s is left out", async (_, work) => {
  expect((await listedAfter(work)).trim()).toMatch(/^- [^,\n]*ORD-77341$/);
});

test.each([
  ["are a record's fields", rounds("lookup", (id, n) => json({ order: `ORD-7734${n}`, payment_id: id }))],
  ["are a record's fields in text", rounds("lookup", (id) => `Account: ${id}\nName: Ada\nBio: ${filler(40)}`)],
  ["are inside the payload", rounds("lookup", (id) => json({ ok: true, data: { account: id } }))],
  ["name what the tool deals in", rounds("search_documents", (id) => `Doc ID: ${id}\n${BODY}`)],
  [
    "name what the person asked for",
    [assistant("Yes?"), user("Find the tickets."), ...rounds("search", (id) => `Ticket: ${id}\n${BODY}`)],
  ],
  [
    "a call has used",
    [...rounds("shell", (id) => `Slice ID: ${id}\n${BODY}`), ...toolRound("z", "shell", { q: IDS[0] }, "ok")],
  ],
])("fresh ids that %s stay", async (_, work) => {
  const listed = await listedAfter(work);
  for (const id of IDS) expect(listed).toContain(id);
});

test("members, type names and line numbers are left out, and files, hosts and dotted ids stay", async () => {
  const code = `self.gen.close()\nx = df2.index or self.app\nawait response.json()\nprocess.env\nnp.int64 utf-8 base64\nsrc/a.py:12`;
  const work = [
    ...toolRound("a", "read", { target: "schema.prisma" }, code),
    ...toolRound("b", "lookup", {}, json({ login: "ada.lovelace92", address1: "see db7.acme.corp and notes.md" })),
  ];
  const values = (await listedAfter(work))
    .trim()
    .replace(/^- (?:.*: )?/gm, "")
    .split(/, |\n/);
  expect(values.sort()).toEqual(["ada.lovelace92", "db7.acme.corp", "notes.md", "schema.prisma", "src/a.py"]);
});

const importsOf = (...names) => names.map((name) => `import { x } from "../${name}.js";`).join("\n");

test("relative imports are left out, until the agent copies them from file to file", async () => {
  const read = toolRound("a", "bash", { command: "sh ../run.sh" }, importsOf("one", "two", "three", "four"));
  expect(await listedAfter(read)).toBe("- ../run.sh\n");
  const copy = toolRound("b", "write", { content: importsOf("one", "two", "three") }, "ok");
  expect(await listedAfter(read, copy)).toContain("../four.js");
});

test("a listing of paths gets little room, unless the agent works through it", async () => {
  const paths = Array.from({ length: 40 }, (_, n) => `data/part${n}.csv`);
  const list = toolRound("a", "bash", { command: "ls" }, paths.join("\n"));
  expect((await listedAfter(list)).match(/\.csv/g)).toHaveLength(12);
  const work = paths.slice(0, 8).flatMap((path) => toolRound("b", "upload", { source: path }, "ok"));
  expect(await listedAfter(list, work)).toContain(paths.at(-1));
});
