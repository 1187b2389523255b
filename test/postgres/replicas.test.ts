import { existsSync } from "node:fs";
import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { eventually } from "../support/clock.js";
import { oversized } from "../support/folding.js";
import { assistant, exchanges, filler, gate, user } from "../support/histories.js";
import { contentsOf } from "../support/machine.js";
import { runCli, spawnPleat } from "../support/pleat.js";
import { startUpstream, stretchIn, summaryOf } from "../support/upstream.js";
import { useCluster } from "./cluster.js";

const cluster = useCluster();
const ONE = { "x-conversation-id": "one" };

async function replicas(count: number, window = 16_000, script = {}) {
  const [upstream, databaseUrl] = [await startUpstream({ window, ...script }), cluster.newDatabase()];
  const start = () => spawnPleat({ upstream, window, args: ["--database-url", databaseUrl] });
  return { upstream, databaseUrl, pleats: await Promise.all(Array.from({ length: count }, start)) };
}

test.skipIf(!existsSync(new URL("../../../shared/data/conversations", import.meta.url)))(
  "two replicas that take turns replay coding-pi-refactor with at most 10% more summary calls than one",
  async () => {
    const { conversation, turnsOf } = await import("../corpus/corpus.js");
    const { messages, tools } = conversation("coding-pi-refactor");
    const calls = [];
    for (const count of [1, 2]) {
      const { upstream, pleats } = await replicas(count, 32_768);
      let [turn, made] = [0, 0];
      for (const { history, reply } of turnsOf(messages)) {
        upstream.script.reply = () => reply;
        expect((await pleats[turn++ % count].chat({ messages: history, tools })).status).toBe(200);
        made += upstream.requests.splice(0).filter(({ purpose }) => purpose === "summary").length;
      }
      expect((await pleats[0].get("/pleat/conversations")).json.data).toMatchObject([
        { messages: messages.findLastIndex(({ role }) => role === "assistant") + 1 },
      ]);
      calls.push(made);
    }
    console.log(`summary calls: ${calls[0]} with one replica, ${calls[1]} with two`);
    expect(calls[0]).toBeGreaterThan(0);
    expect(calls[1]).toBeLessThanOrEqual(calls[0] * 1.1);
  },
);

test("the same request at both replicas at once makes one summary", async () => {
  const { upstream, pleats } = await replicas(2);
  const answers = await Promise.all(Array.from({ length: 10 }, (_, n) => pleats[n % 2].chat(oversized())));
  expect(answers.map(({ status }) => status)).toEqual(Array(10).fill(200));
  expect(upstream.summaries()).toHaveLength(1);
});

test("when the replica that holds a lease is killed, the other takes over", async () => {
  const asked = gate();
  const summary = ({ ordinal }) => {
    asked.open();
    return ordinal === 1 ? gate().opened : summaryOf("From the survivor.");
  };
  const { upstream, pleats } = await replicas(2, 16_000, { summary });
  pleats[0].chat(oversized()).catch(() => {});
  await asked.opened;
  const waiting = pleats[1].chat(oversized());
  await eventually(() => expect(pleats[1].logs.some(({ msg }) => msg.includes("waits"))).toBe(true));
  await pleats[0].stop();
  expect((await waiting).action).toBe("compacted");
  expect(upstream.seen()).toContain("From the survivor.");
});

test("while PostgreSQL is down no request fails and no summary is made twice, and afterwards nothing is missing", async () => {
  const { upstream, pleats, databaseUrl } = await replicas(1, 4000);
  const [pleat] = pleats;
  const key = (await runCli(["keys", "create", "--tenant", "team", "--database-url", databaseUrl])).stdout.trim();
  const headers = { authorization: `Bearer ${key}` };
  const chat = pleat.conversation({ headers });
  const talk = async (from, to) => {
    const answers = [];
    for (let turn = from; turn < to; turn++) answers.push(await chat.say(`Turn ${turn}. ${filler(300, turn)}`));
    expect(answers.filter(({ status }) => status !== 200)).toEqual([]);
    return answers.at(-1);
  };
  await talk(0, 15);
  cluster.stop();
  try {
    expect((await talk(15, 40)).headers["x-pleat-degraded"]).toBe("store");
    expect((await pleat.get("/readyz")).json).toEqual({ status: "degraded", store: "down" });
  } finally {
    cluster.start();
  }
  await eventually(async () => expect((await pleat.get("/readyz")).json.store).toBe("ok"));
  expect((await talk(40, 45)).action).not.toBe("degraded");

  const read = upstream.summaries().flatMap((call) => stretchIn(call).match(/Turn \d+\./g) ?? []);
  expect(read).toEqual([...new Set(read)]);
  expect((await pleat.get("/pleat/conversations", headers)).json.data).toMatchObject([{ messages: 90 }]);
  expect(cluster.dump(databaseUrl)).not.toContain(key);
});

test("stored history never interleaves across replicas", async () => {
  const { upstream, pleats } = await replicas(2, 16_000, {
    reply: ({ body }) => `Re: ${body.messages.at(-1).content}`,
  });
  const say = (text, n) => pleats[n % 2].chat([user(text)], { ...ONE, "x-pleat-history": "stored" });
  await Promise.all(["A", "B", "C", "D", "E", "F"].map(say));
  await say("End", 0);
  const sent = upstream.turns().at(-1).body.messages.slice(0, -1);
  expect(sent).toHaveLength(12);
  expect(sent).toEqual(
    sent.filter((_, at) => at % 2 === 0).flatMap((asked) => [asked, assistant(`Re: ${asked.content}`)]),
  );
});

test("a deletion on one replica reaches the other's memory files and caches", async () => {
  const script = {
    "memory-flush": () => "- A zebra note.",
    summary: ({ ordinal }) => summaryOf(`Zebra summary ${ordinal}.`),
  };
  const { upstream, pleats, databaseUrl } = await replicas(2, 16_000, script);
  const history = [user("A zebra."), assistant("Yes."), ...exchanges(70), user("And?")];
  await pleats[0].chat(history, ONE);
  expect(contentsOf(pleats[0].dataDir)).toContain("zebra");
  expect((await pleats[1].get("/pleat/ui")).text).toContain(">one · ");

  await pleats[1].request("DELETE", "/pleat/conversations/one");
  expect(cluster.dump(databaseUrl)).not.toMatch(/zebra/i);
  await eventually(() => expect(contentsOf(pleats[0].dataDir)).toBe(""));
  await pleats[0].chat(history, ONE);
  expect(upstream.seen()).toContain("Zebra summary 2.");
});

test("a turn is answered while PostgreSQL keeps its write waiting, and a client that left meanwhile holds nothing", async () => {
  const [upstream, databaseUrl] = [await startUpstream(), cluster.newDatabase()];
  const pleat = await spawnPleat({ upstream, args: ["--database-url", databaseUrl] });
  const key = (await runCli(["keys", "create", "--tenant", "team", "--database-url", databaseUrl])).stdout.trim();
  const blocker = new pg.Client(databaseUrl);
  await blocker.connect();
  onTestFinished(() => blocker.end());
  const waiting = async () => (await blocker.query("select from pg_locks where not granted")).rowCount;

  await blocker.query("begin; lock table keys");
  const leaving = new AbortController();
  const request = { method: "POST", body: "{}", headers: { authorization: `Bearer ${key}` }, signal: leaving.signal };
  const left = fetch(`${pleat.url}/chat/completions`, request).catch(() => {});
  await eventually(async () => expect(await waiting()).toBe(1));
  leaving.abort();
  await left;
  await pleat.get("/healthz");
  await blocker.query("commit; begin; lock table turns");
  await eventually(() => expect(pleat.logs).toContainEqual(expect.objectContaining({ status: 499 })));

  expect((await pleat.chat([user("Hi.")])).headers["x-pleat-degraded"]).toBe("store");
  expect(pleat.logs).toContainEqual(expect.objectContaining({ cause: "stalled" }));
});
