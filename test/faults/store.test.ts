import { execFileSync } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import Sqlite from "better-sqlite3";
import { expect, onTestFinished, test } from "vitest";
import { eventually, stopClock } from "../support/clock.js";
import { filler, seeded, user } from "../support/histories.js";
import { programNamed } from "../support/machine.js";
import { rig, spawnPleat, startPleat, tempFolder } from "../support/pleat.js";
import { KILLS, SEED } from "../support/runs.js";
import { startUpstream, stretchIn } from "../support/upstream.js";

const textsIn = async (pleat, id) => {
  const { status, text } = await pleat.get(`/pleat/conversations/${id}/transcript`);
  return status === 200
    ? text
        .trim()
        .split("\n")
        .flatMap((line) => JSON.parse(line).message?.content[0].text ?? [])
    : [];
};

/** Talks before, during and after an outage of the store. */
async function rideOut(upstream, pleat, breakStore, mendStore) {
  const chat = pleat.conversation({ headers: { "x-conversation-id": "one" } });
  const talk = async (turns) => {
    const answers = [];
    for (let turn = 0; turn < turns; turn++)
      answers.push(await chat.say(`Turn ${chat.messages.length}. ${filler(300, chat.messages.length)}`));
    expect(answers.map(({ status }) => status)).toEqual(Array(turns).fill(200));
    return answers.at(-1);
  };
  await talk(15);
  await breakStore();
  expect((await talk(25)).headers["x-pleat-degraded"]).toBe("store");
  await mendStore();
  await eventually(async () => expect((await talk(1)).action).not.toBe("degraded"), 500);
  expect(await textsIn(pleat, "one")).toEqual(chat.messages.map(({ content }) => content));

  // What was summarised in the outage has reached the store too.
  await talk(1);
  await (pleat.close ? pleat.close(10_000) : pleat.stop("SIGTERM"));
  const again = await startPleat({ upstream, window: 4000, dataDir: pleat.dataDir });
  await again.chat(chat.messages.slice(0, -1), { "x-conversation-id": "one" });
  const read = upstream.summaries().flatMap((call) => stretchIn(call).match(/Turn \d+\./g) ?? []);
  expect(read).toEqual([...new Set(read)]);
}

test("a locked database fails no request and repeats no summary, and nothing is missing afterwards", async () => {
  const { upstream, pleat } = await rig({ window: 4000 });
  const other = new Sqlite(join(pleat.dataDir, "pleat.db"));
  await rideOut(
    upstream,
    pleat,
    () => pleat.idle().then(() => other.exec("begin exclusive")),
    () => other.exec("rollback").close(),
  );
});

test.skipIf(!programNamed("prlimit"))("so does a disk that takes no more bytes", async () => {
  const upstream = await startUpstream({ window: 4000, "memory-flush": () => "- A note." });
  const pleat = await spawnPleat({ upstream, window: 4000 });
  const limit = (bytes) => execFileSync("prlimit", ["--pid", `${pleat.pid}`, `--fsize=${bytes}:`]);
  await rideOut(
    upstream,
    pleat,
    () => limit(0),
    () => limit("unlimited"),
  );
});

test("the first turn that cannot be stored says so, and so does a command that can read nothing", async () => {
  const { pleat } = await rig();
  const other = new Sqlite(join(pleat.dataDir, "pleat.db")).exec("begin exclusive");
  onTestFinished(() => other.close());
  expect((await pleat.chat([user("Hi.")])).headers["x-pleat-degraded"]).toBe("store");
  // Back to within the time for which a slow store is left alone.
  stopClock()(-60_000);
  expect((await pleat.chat([user("/status")])).headers["x-pleat-degraded"]).toBe("store");
});

test(
  `after SIGKILL at ${KILLS} random moments the store opens, and every completed turn is in its transcript`,
  async () => {
    const [random, dataDir, events] = [seeded(SEED), tempFolder(), new EventEmitter()];
    const upstream = await startUpstream({
      window: 3000,
      reply: ({ body }) => `Re: ${body.messages.at(-1).content.slice(-12)}`,
      intercept({ purpose }, response) {
        events.emit("step");
        if (purpose) events.emit(purpose);
        response.on("finish", () => events.emit("step"));
      },
    });
    const histories = new Map(["plain", "streamed", "stored"].map((id) => [id, []]));
    let turns = 0;

    async function talk(pleat, id, messages) {
      const headers = { "x-conversation-id": id, ...(id === "stored" && { "x-pleat-history": "stored" }) };
      for (;;) {
        const asked = { role: "user", content: `${filler(150, ++turns)} Turn ${turns}.` };
        const answer = await pleat
          .chat({ stream: id === "streamed", messages: [...(id === "stored" ? [] : messages), asked] }, headers)
          .catch(() => {});
        if (!answer) return;
        expect([answer.status, answer.headers["x-pleat-degraded"]]).toEqual([200, undefined]);
        messages.push(asked, answer.message);
        events.emit("step");
        if (answer.action !== "none") events.emit(`${id} is folded`);
      }
    }

    async function upToSteps(most) {
      for (let left = Math.floor(random() * (most + 1)); left > 0; left--) await once(events, "step");
    }
    // Amid turns on checkpoints, amid a compaction, and amid the first turns after a start.
    const moments = [
      () => Promise.all([...histories.keys()].map((id) => once(events, `${id} is folded`))).then(() => upToSteps(30)),
      () => once(events, "summary").then(() => upToSteps(4)),
      () => upToSteps(12),
    ];

    async function expectEveryTurnIn(pleat) {
      for (const [id, messages] of histories) {
        const stored = new Set(await textsIn(pleat, id));
        expect(messages.filter(({ content }) => !stored.has(content))).toEqual([]);
      }
    }

    for (let kills = 0; kills < KILLS; kills++) {
      const pleat = await spawnPleat({ upstream, window: 3000, dataDir });
      await expectEveryTurnIn(pleat);
      const talking = Promise.all([...histories].map(([id, messages]) => talk(pleat, id, messages)));
      await Promise.race([moments[kills % moments.length](), talking]);
      // So that kills also land between two steps, where Pleat writes.
      await sleep(random() * 8);
      expect(await pleat.stop()).toEqual([null, "SIGKILL"]);
      await talking;
      upstream.requests.length = 0;
    }
    await expectEveryTurnIn(await startPleat({ upstream, window: 3000, dataDir }));

    for (const messages of histories.values()) expect(messages.length).toBeGreaterThan(KILLS / 2);
    const file = new Sqlite(join(dataDir, "pleat.db"));
    const countOf = (rows) => file.prepare(`select count(*) from ${rows}`).pluck().get();
    expect(file.pragma("integrity_check", { simple: true })).toBe("ok");
    expect(countOf("checkpoints")).toBeGreaterThan(0);
    expect(countOf("checkpoints where hash not in (select hash from entries)")).toBe(0);
    file.close();
  },
  KILLS * 60_000,
);
