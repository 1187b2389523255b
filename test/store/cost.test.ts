import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { expect, onTestFinished, test, vi } from "vitest";
import { rig } from "../support/pleat.js";
import { copiesOf, OPENINGS } from "./alike.js";

/** How many rows the queries of `work` visit. They are run again over views that count. */
async function rowsVisited(file, work): Promise<number> {
  const statement = Object.getPrototypeOf(file.prepare("select 1"));
  const spy = vi.spyOn(statement, "all");
  await work();
  const queries = spy.mock.calls.map((parameters, at) => [spy.mock.contexts[at].source, parameters]);
  spy.mockRestore();

  let visited = 0;
  file.function("visit", (_row) => ++visited);
  for (const table of ["entries", "conversations"])
    file.exec(`create temp view ${table} as select * from main.${table} where visit(rowid)`);
  for (const [text, parameters] of queries) if (text.startsWith("select")) file.prepare(text).all(...parameters);
  return visited;
}

test.each([
  ["examples", false],
  ["examples", true],
  ["greeting", false],
  ["greeting", true],
])("a new chat visits few rows beside 2,000 with the same %s (other tenants': %s)", async (opening, strangers) => {
  const { pleat } = await rig();
  const [theirs, requests] = OPENINGS[opening];
  await pleat.chat(theirs);
  const file = new Sqlite(join(pleat.dataDir, "pleat.db"));
  onTestFinished(() => file.close());
  const columns = file.pragma("table_info(conversations)").map(({ name }) => name);
  file.exec(copiesOf(columns, 2000, strangers).join(";"));

  const visited = await rowsVisited(file, async () => {
    for (const messages of requests) expect((await pleat.chat(messages)).action).toBe("none");
  });
  expect(visited).toBeGreaterThan(0);
  expect(visited).toBeLessThan(100);
});
