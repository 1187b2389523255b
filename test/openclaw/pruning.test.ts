import { expect, test } from "vitest";
import { stopClock } from "../support/clock.js";
import { assistant, filler, toolRound, user } from "../support/histories.js";
import { rig } from "../support/pleat.js";

const output = (n) => `HEAD${n} ${filler(1500, n)} END${n}`;
const work = (count, nameOf = () => "read") => [
  user("Work."),
  ...Array.from({ length: count }, (_, n) => toolRound(`c${n}`, nameOf(n), { n }, output(n))).flat(),
];
const pruning = (rules = {}) =>
  rig({ window: 32_000, config: { agents: { defaults: { contextPruning: { mode: "cache-ttl", ...rules } } } } });
const results = (upstream) =>
  upstream
    .turns()
    .at(-1)
    .body.messages.filter(({ role }) => role === "tool")
    .map(({ content }) => content);

test("old tool results are trimmed in the view only, and the newest stay whole", async () => {
  const { upstream, pleat } = await pruning();
  const { id } = await pleat.chat(work(10));
  for (const [n, text] of results(upstream).slice(0, 7).entries())
    expect(text).toMatch(new RegExp(`^HEAD${n} .{1400,}\\n...\\n.{1400,} END${n}\\n\\n\\[Tool result trimmed`));
  expect(results(upstream).slice(7)).toEqual([7, 8, 9].map(output));
  expect((await pleat.get(`/pleat/conversations/${id}/transcript`)).text).toContain(output(0));
  expect(upstream.summaries()).toEqual([]);
});

test("the oldest are cleared when trimming is not enough, but for tools that are denied", async () => {
  const { upstream, pleat } = await pruning({ tools: { deny: ["KEEP_*"] }, hardClear: { placeholder: "[gone]" } });
  await pleat.chat(work(34, (n) => (n === 1 ? "keep_this" : "read")));
  expect(results(upstream).slice(0, 3)).toEqual(["[gone]", output(1), "[gone]"]);
  expect(results(upstream).at(-4)).toContain("trimmed");
});

test("nothing is pruned by default, or in a view that is mostly empty", async () => {
  for (const [{ upstream, pleat }, count] of [
    [await rig({ window: 32_000 }), 10],
    [await pruning(), 5],
  ]) {
    await pleat.chat(work(count));
    expect(upstream.turns()[0].body.messages).toEqual(work(count));
  }
});

test("pruning moves in rare steps, so that most turns repeat the last one's prefix", async () => {
  const { upstream, pleat } = await pruning();
  for (let count = 1; count <= 40; count++) await pleat.chat(work(count));
  const views = upstream.turns().map(({ body }) => JSON.stringify(body.messages).slice(0, -1));
  expect(views.filter((view, at) => at > 0 && !view.startsWith(views[at - 1])).length).toBeLessThanOrEqual(6);
  expect(views.some((view) => view.includes("trimmed"))).toBe(true);
});

test("a step is taken once the provider's cache has expired anyway, and not before", async () => {
  const advance = stopClock();
  const { upstream, pleat } = await pruning({ ttl: "5m" });
  const headers = { "x-conversation-id": "one" };
  await pleat.chat(work(2), headers);
  advance(299_000);
  await pleat.chat(work(9), headers);
  expect(results(upstream)[0]).toBe(output(0));
  advance(301_000);
  await pleat.chat([...work(9), assistant("OK."), user("Thanks.")], headers);
  expect(results(upstream)[0]).toContain("trimmed");
});

test("pruning stays with its branch: another starts afresh, and one that shares the pruned part keeps it", async () => {
  const { upstream, pleat } = await pruning();
  const named = { "x-conversation-id": "one" };
  await pleat.chat([...work(34), assistant("Done."), user("Next?")], named);
  const pruned = results(upstream);
  await pleat.chat([...work(34), assistant("Done."), user("Or rather, why?")], named);
  expect(results(upstream)).toEqual(pruned);

  const rounds = Array.from({ length: 40 }, (_, n) => toolRound(`other${n}`, "read", {}, filler(30, n)));
  const other = [user("Work."), ...rounds.flat()];
  await pleat.chat(other, named);
  expect(upstream.turns().at(-1).body.messages).toEqual(other);
});
