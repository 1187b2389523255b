// Items that no summary can stand in for.
import { expect, test } from "vitest";
import { assistant, exchanges, filler, user } from "../support/histories.js";
import { rig } from "../support/pleat.js";
import { respond } from "./client.js";

const tool = (name) => ({ type: "function", name, parameters: {} });
const update = (settings) => ({ type: "configuration_update", ...settings });
const added = (...names) => ({ type: "additional_tools", role: "developer", tools: names.map(tool) });
const search = (id, ...tools) => [
  { type: "tool_search_call", call_id: id, execution: "client", arguments: {} },
  { type: "tool_search_output", call_id: id, execution: "client", tools },
];
const listed = (server_label) => ({
  type: "mcp_list_tools",
  id: `l_${server_label}`,
  server_label,
  tools: [tool("a")],
});
const space = (...names) => ({ type: "namespace", name: "crm", tools: names.map(tool) });
const deadline = (id) => ({ type: "reasoning_deadline", id, deadline: "2027-01-01T00:00:00Z", reason: "updated" });
const effort = (level) => update({ reasoning: { effort: level } });
const both = update({ reasoning: { effort: "low" }, text: { format: { type: "text" } } });
const COMPACTION = { type: "compaction", encrypted_content: "sealed" };

test.each([
  ["the newest of each setting", [effort("low"), both, effort("medium"), effort("high")], [1, 3]],
  ["a setting that a later null leaves open", [effort("high"), effort(null)], [0, 1]],
  ["the newest definition of each added tool", [added("a"), added("b"), added("a", "c")], [1, 2]],
  ["a tool search with its call", [search("x", tool("a")), search("y", tool("a"), tool("b"))], [1]],
  ["each tool of a namespace", [search("x", space("a")), search("y", space("b"))], [0, 1]],
  ["each server's list of tools", [listed("one"), listed("two")], [0, 1]],
  ["the newest deadline", [deadline("d1"), deadline("d2")], [1]],
])("a fold keeps %s, and nothing around it", async (_, states, kept) => {
  const { upstream, pleat } = await rig({ window: 4000 });
  const early = states.flatMap((state, n) => [user(`Step ${n}.`), state, assistant(`Done ${n}.`)].flat());
  for (const length of [30, 60]) {
    expect((await respond(pleat, [...early, ...exchanges(length), user("And?")])).action).toBe("compacted");
    const { input } = upstream.turns().at(-1).body;
    const before = input.slice(
      0,
      input.findIndex(({ role }) => role === "user"),
    );
    expect(before).toEqual(kept.flatMap((at) => states[at]));
  }
});

test("a setting after the question does not get the question folded", async () => {
  const { upstream, pleat } = await rig({ window: 4000 });
  const ending = [user(filler(1800)), effort("high")];
  await respond(pleat, [...exchanges(30), ...ending]);
  const [question, setting] = upstream.turns().at(-1).body.input.slice(-2);
  expect([question.content.endsWith(ending[0].content), setting]).toEqual([true, ending[1]]);
});

test("what a request to compact retained is counted, and folded where it has to be", async () => {
  const { upstream, pleat } = await rig({ window: 4000 });
  const retained = (count) => Array.from({ length: count }, (_, n) => user(`Retained ${n}. ${filler(200, n)}`));
  const received = async (input) => Number((await respond(pleat, input)).headers["x-pleat-tokens-received"]);
  expect(await received([...retained(5), COMPACTION, user("And?")])).toBeGreaterThan(1000);
  expect(await received([...exchanges(5), COMPACTION, user("And?")])).toBeLessThan(100);

  const answer = await respond(pleat, [...retained(40), COMPACTION, user("And?")], { authorization: "Bearer sk-2" });
  expect(answer.action).toBe("compacted");
  expect(upstream.summaries()[0].raw.toString()).toContain("Retained 1.");
  expect(upstream.turns().at(-1).body.input).toContainEqual(COMPACTION);
});
