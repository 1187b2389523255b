import { describe, expect, test } from "vitest";
import { expectRecords, labelsIn, PRUNING, playGenerated, scriptFor, WINDOW } from "../records/property.js";
import { DIALECT_NAMES } from "../support/dialects.js";
import { oversized } from "../support/folding.js";
import { filler, system } from "../support/histories.js";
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
  const counts = () =>
    Promise.all(
      ["turns", "calls", "preambles", "preamble_uses"].map(
        async (table) => (await sql(`select 1 from ${table}`)).length,
      ),
    );
  await Promise.all(pleats.map((pleat) => pleat.idle()));
  expect(await counts()).not.toContain(0);
  await pleats[1].request("DELETE", "/pleat/conversations/one");
  expect(await counts()).toEqual([0, 0, 0, 0]);
});
