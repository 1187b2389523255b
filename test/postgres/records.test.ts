import { describe, expect, test } from "vitest";
import { conversationKey } from "../../src/history/conversation.js";
import { chain, fingerprintOf } from "../../src/history/identity.js";
import { textContent } from "../../src/history/message.js";
import { MIGRATIONS, MIGRATIONS_TABLE } from "../../src/store/migrations.js";
import { expectRecords, labelsIn, PRUNING, playGenerated, scriptFor, WINDOW } from "../records/property.js";
import { DIALECT_NAMES } from "../support/dialects.js";
import { oversized } from "../support/folding.js";
import { assistant, filler, system, user } from "../support/histories.js";
import { startPleat } from "../support/pleat.js";
import { startUpstream } from "../support/upstream.js";
import { sqlOn, useCluster } from "./cluster.js";

const cluster = useCluster();

describe.each(DIALECT_NAMES)("%s", (name) => {
  test("every turn that either replica recorded gives the upstream's bytes, also on a third", async () => {
    const [upstream, flags] = [await startUpstream(scriptFor(name)), { databaseUrl: cluster.newDatabase() }];
    const start = () =>
      startPleat({ upstream, flags, window: name === "ollama" ? undefined : WINDOW, config: PRUNING });
    const pleats = [await start(), await start()];
    const played = await playGenerated(name, upstream, pleats, 3);
    await expectRecords(await start(), played);
    expect(await labelsIn(pleats[0].settings)).toContain("checkpoint");
  });
});

test("turns at once on two replicas are each recorded, and an erasure leaves nothing of them", async () => {
  const [upstream, databaseUrl] = [await startUpstream({ window: 16_000 }), cluster.newDatabase()];
  const start = () => startPleat({ upstream, window: 16_000, flags: { databaseUrl } });
  const pleats = [await start(), await start()];
  const ask = (n) =>
    pleats[n % 2].chat({ messages: [system(filler(600)), ...oversized()], seed: n }, { "x-conversation-id": "one" });
  await ask(0);
  await Promise.all([1, 2, 3, 4, 5].map(ask));
  const requestOf = async (n) => (await pleats[n % 2].get(`/pleat/conversations/one/turns/${n}/request`)).text;
  expect((await Promise.all([1, 2, 3, 4, 5, 6].map(requestOf))).sort()).toEqual(
    upstream
      .turns()
      .map(({ raw }) => `${raw}`)
      .sort(),
  );

  const sql = await sqlOn(databaseUrl);
  const queries = ["turns", "calls", "preambles", "preamble_uses"].map((table) => `select count(*)::int from ${table}`);
  const counts = async () => (await sql(queries.join(" union all "))).map(({ count }) => count);
  await Promise.all(pleats.map((pleat) => pleat.idle()));
  expect(await counts()).not.toContain(0);
  await pleats[1].request("DELETE", "/pleat/conversations/one");
  expect(await counts()).toEqual([0, 0, 0, 0]);
});

test("a database of format 4 opens with its turn unrecorded and its messages searchable, and the next turn is recorded", async () => {
  const [upstream, databaseUrl] = [await startUpstream(), cluster.newDatabase()];
  const sql = await sqlOn(databaseUrl);
  await sql(MIGRATIONS_TABLE);
  for (const [name, statements] of Object.entries(MIGRATIONS).slice(0, 4))
    await sql([...statements, `insert into kysely_migration values ('${name}', '')`].join(";"));
  const [key, hash] = [conversationKey("anonymous", "old"), chain("", fingerprintOf(textContent("user", "Quokkas?")))];
  await sql(`insert into conversations values ('${key}', 'anonymous', 'old', 'chat', 'm', '', '${hash}', 1, '${hash}', 1,
      '${hash}', 1, 0, 0, 9, 9, 4000, 0, 0, 0, 0, '', null, null, 0, 1, 1);
    insert into entries values ('${key}', 'anonymous', '${hash}', null, 0, 'c', 1);
    insert into contents values ('anonymous', 'c', 'chat', '${JSON.stringify(user("Quokkas?"))}');
    insert into turns values ('${key}', 1, 'none', 1, 0, 9, 9, 4000, 0, 0)`);

  const [pleat, headers] = [await startPleat({ upstream, flags: { databaseUrl } }), { authorization: undefined }];
  expect((await pleat.get("/pleat/search?q=quokkas", headers)).json.data).toMatchObject([
    { id: "old", title: "Quokkas?" },
  ]);
  await pleat.chat([user("Quokkas?"), assistant("Yes."), user("More.")], { ...headers, "x-conversation-id": "old" });
  const get = (path) => pleat.get(`/pleat/conversations/old/turns${path}`, headers);
  expect((await get("")).json.data).toMatchObject([{ recorded: false, tokensSent: 9 }, { recorded: true }]);
  expect([(await get("/1/request")).status, (await get("/2/request")).text]).toEqual([409, upstream.seen()]);
});
