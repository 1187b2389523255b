import pg from "pg";
import { expect, onTestFinished, test, vi } from "vitest";
import { copiesOf, OPENINGS } from "../store/alike.js";
import { rig } from "../support/pleat.js";
import { useCluster } from "./cluster.js";

const cluster = useCluster();

const rowsIn = (step) =>
  (step["Actual Rows"] + (step["Rows Removed by Filter"] ?? 0)) * step["Actual Loops"] +
  (step.Plans ?? []).reduce((sum, inner) => sum + rowsIn(inner), 0);

test.each([
  ["examples", false],
  ["examples", true],
  ["greeting", false],
  ["greeting", true],
])("a new chat visits few rows beside 5,000 with the same %s (other tenants': %s)", async (opening, strangers) => {
  const databaseUrl = cluster.newDatabase();
  const { pleat } = await rig({ flags: { databaseUrl } });
  const [theirs, requests] = OPENINGS[opening];
  await pleat.chat(theirs);
  const client = new pg.Client(databaseUrl);
  await client.connect();
  onTestFinished(() => client.end());
  const columns = (await client.query("select * from conversations")).fields.map(({ name }) => name);
  await client.query([...copiesOf(columns, 5000, strangers), "analyze"].join(";"));

  const spy = vi.spyOn(pg.Client.prototype, "query");
  for (const messages of requests) expect((await pleat.chat(messages)).action).toBe("none");
  const queries = spy.mock.calls.filter(([text]) => /^select .* from "(entries|conversations)"/.test(text));
  spy.mockRestore();

  let visited = 0;
  for (const [text, values] of queries) {
    const { rows } = await client.query(`explain (analyze, format json) ${text}`, values);
    visited += rowsIn(rows[0]["QUERY PLAN"][0].Plan);
  }
  expect(visited).toBeGreaterThan(0);
  expect(visited).toBeLessThan(300);
});
