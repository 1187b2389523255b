import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { expect, onTestFinished, test } from "vitest";
import { oversized } from "../support/folding.js";
import { exchanges, filler, system, user } from "../support/histories.js";
import { configWith, rig } from "../support/pleat.js";
import { sendJson } from "../support/upstream.js";

const observing = (options = {}, own = {}) =>
  rig({ config: configWith({}, { observeOnly: true, ...own }), ...options });

test("a compaction that was only observed shows as none in the usual headers, and is logged as observed", async () => {
  const { pleat } = await observing({ window: 16_000 });
  const { headers } = await pleat.chat(oversized());
  expect(headers).toMatchObject({
    "x-pleat-would": "compacted",
    "x-pleat-compactions": "0",
    "x-pleat-tokens-sent": headers["x-pleat-tokens-received"],
  });
  expect(pleat.logs.map(({ msg }) => msg).filter((msg) => msg.endsWith("compaction complete"))).toEqual([
    "observed compaction complete",
  ]);
});

test("no model is asked, however long an observed compaction lasts", async () => {
  const { upstream, pleat } = await observing({ window: 16_000 });
  const chat = pleat.conversation({ messages: exchanges(70) });
  for (let turn = 0; turn < 15; turn++) await chat.say(`Turn ${turn}.`);
  await pleat.idle();
  expect([upstream.turns().length, upstream.summaries(), upstream.flushes()]).toEqual([15, [], []]);
});

test("x-pleat-compaction: force is ignored", async () => {
  const { pleat } = await observing({ window: 4000 });
  const { headers } = await pleat.chat([...exchanges(10), user("And?")], { "x-pleat-compaction": "force" });
  expect(headers["x-pleat-would"]).toBe("none");
});

test("a refused request goes once and as sent, with its own output cap and no hint", async () => {
  const options = { window: 4000, known: false, script: { takesHints: true } };
  const { upstream, pleat } = await observing(options, { serverCompaction: { chat: true } });
  const bodies = [
    { model: "m", messages: [...exchanges(30), user("And?")] },
    ...Array(2).fill({ model: "m", messages: [user(filler(1000))], max_tokens: 3900 }),
  ];
  for (const body of bodies)
    expect((await pleat.chat(body)).json.error.message).toContain("maximum context length is 4000");
  expect(upstream.turns().map(({ body }) => body)).toEqual(bodies);
});

test("a request that a server would cut without notice is refused, unless Pleat only observes", async () => {
  const models = [{ name: "m:latest", context_length: 4096 }];
  const intercept = ({ path }, response) => path.startsWith("/api/") && sendJson(response, 200, { models });
  const statuses = [];
  for (const observeOnly of [false, true]) {
    const { pleat } = await observing({ script: { intercept } }, { observeOnly });
    statuses.push((await pleat.chat([system(filler(6000)), user("Hi.")])).status);
  }
  expect(statuses).toEqual([400, 200]);
});

test("the usage of the whole history is not taken for that of the view", async () => {
  const { pleat } = await observing({ window: 16_000 });
  const received = async () => (await pleat.chat(oversized())).headers["x-pleat-tokens-received"];
  expect(await received()).toBe(await received());
});

test("a store that fails is still reported", async () => {
  const { pleat } = await observing();
  const other = new Sqlite(join(pleat.dataDir, "pleat.db")).exec("begin exclusive");
  onTestFinished(() => other.close());
  expect((await pleat.chat([user("Hi.")])).action).toBe("degraded");
});
