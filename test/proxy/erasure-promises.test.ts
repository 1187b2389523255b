// An erasure at any moment of a conversation's turns and jobs.
import { setImmediate } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { thread } from "../responses/client.js";
import { assistant, filler, user } from "../support/histories.js";
import { contentsOf } from "../support/machine.js";
import { rig } from "../support/pleat.js";
import { RUNS, SEED } from "../support/runs.js";
import { summaryOf } from "../support/upstream.js";

const scene = fc.record({
  client: fc.constantFrom("chat", "responses", "stored", "no id"),
  stream: fc.boolean(),
  /** From no compaction, through one in the background, to one of several chunks that the turn waits for. */
  exchanges: fc.constantFrom(1, 11, 13, 20, 45),
  /** The erasure begins at this call to the upstream, and the call is answered this many ticks later. */
  call: fc.nat(7),
  ticks: fc.constantFrom(0, 1, 3, 10, "after the erasure"),
});
const TURNS = 4;

const secretsIn = (text) => [...new Set(text.toString().match(/secret_\d+x/g))];

test("erasure: whenever it comes, the turn is answered, no call of Pleat's follows, and nothing is left", async () => {
  const script = {
    summary: ({ raw }) => summaryOf(`About ${secretsIn(raw)}.`),
    "memory-flush": ({ raw }) => `- ${secretsIn(raw)}`,
  };
  const { upstream, pleat } = await rig({ window: 4000, script });
  const bystander = pleat.conversation({ headers: { "x-conversation-id": "bystander" } });
  await bystander.say("I stay.");
  const others = async () =>
    (await pleat.get("/pleat/conversations")).json.data.map(({ id }) => id).filter((id) => id !== "bystander");
  const ownCalls = () => upstream.requests.filter(({ purpose }) => purpose).length;
  let [run, midway] = [0, 0];

  const property = fc.asyncProperty(scene, async ({ client, stream, exchanges, call, ticks }) => {
    const secret = `secret_${++run}x`;
    const words = (n) => `${secret} ${filler(100, n)}`;
    const opening = Array.from({ length: exchanges }, (_, n) => [user(words(n)), assistant(words(n + 100))]).flat();
    const headers = {
      "x-conversation-id": client === "no id" ? undefined : "erased",
      "x-pleat-history": client === "stored" ? "stored" : undefined,
    };
    const chat =
      client === "responses"
        ? thread(pleat, { headers, stream, input: opening })
        : pleat.conversation({ headers, stream, messages: opening });

    /** Gives Pleat's calls so far, or nothing where there is nothing to erase yet. */
    async function erase() {
      const [id] = await others();
      if (id === undefined) return undefined;
      expect((await pleat.request("DELETE", `/pleat/conversations/${id}`)).json.deleted).toBe(true);
      // A call that was on the wire has arrived once a later request has.
      await fetch(`${upstream.url}/models`).then((response) => response.text());
      return ownCalls();
    }
    let [calls, erasing] = [0, undefined];
    upstream.script.intercept = async ({ method }) => {
      if (method !== "POST" || calls++ !== call) return;
      erasing = erase();
      if (typeof ticks === "string") await erasing;
      for (let tick = 0; tick < ticks; tick++) await setImmediate();
    };

    for (let turn = 0; turn < TURNS && !erasing; turn++) {
      expect((await chat.say(words(turn + 200))).status).toBe(200);
      if (client === "stored") chat.messages.length = 0;
      // A request that comes after the erasure would rightly be stored, so none may follow a job that could meet it.
      await pleat.idle();
    }
    const midTurn = await erasing;
    if (midTurn !== undefined) midway++;
    const callsThen = midTurn ?? (await erase());
    await pleat.idle();

    expect([ownCalls(), await others()]).toEqual([callsThen, []]);
    expect(contentsOf(pleat.dataDir).includes(secret)).toBe(false);
    upstream.script.intercept = () => false;
    upstream.requests.length = 0;
  });
  await fc.assert(property, { seed: SEED, numRuns: RUNS * 4, endOnFailure: true });
  expect(midway).toBeGreaterThan(0);
  expect((await pleat.get("/pleat/conversations/bystander/transcript")).text).toContain("I stay.");
});
