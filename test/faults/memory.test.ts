// Requests are admitted by the memory that they will take. A Pleat that ran out of heap would be a dead process here.
import { statSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { MB, sharesOf } from "../../src/heap.js";
import { Claim, Memory } from "../../src/request/memory.js";
import { eventually } from "../support/clock.js";
import { oversized } from "../support/folding.js";
import { assistant, filler, gate, toolRound, user } from "../support/histories.js";
import { configWith, rig, runCli, spawnPleat, tempFolder } from "../support/pleat.js";
import { sendJson, startUpstream, summaryOf } from "../support/upstream.js";

const HI = [user("Hi")];
const REPLY = { choices: [{ index: 0, message: assistant("OK."), finish_reason: "stop" }] };
const many = (length: number, make) => Array.from({ length }, (_, at) => make(at));
const tiny = (count: number) => many(count, (at) => (at % 2 ? assistant : user)(`m${at}`));

async function underSmallHeap(beforeReply = async () => {}) {
  const intercept = async (_, response) => sendJson(response, 200, REPLY, await beforeReply());
  const upstream = await startUpstream({ intercept });
  const env = { NODE_OPTIONS: "--max-old-space-size=128" };
  return { upstream, pleat: await spawnPleat({ upstream, window: 10_000_000, env }) };
}

test("a request that could never fit in the heap gets a 413 that names the cure, whatever makes it large", async () => {
  const { upstream, pleat } = await underSmallHeap();
  const packed = gzipSync(JSON.stringify({ model: "m", messages: tiny(300_001) }));
  const requests = [
    () => pleat.chat(tiny(300_001)),
    () => pleat.request("POST", "/v1/chat/completions", packed, { "content-encoding": "gzip" }),
    () => pleat.request("POST", "/v1/responses", { model: "m", input: tiny(300_001) }),
    () => pleat.chat([user(many(1_500_000, () => ({})))]),
    () => pleat.chat({ messages: HI, metadata: many(1_500_000, () => []) }),
  ];
  for (const request of requests) {
    const { status, json } = await request();
    expect([status, json.error.message]).toEqual([413, expect.stringContaining("--max-old-space-size")]);
  }
  expect(upstream.turns()).toEqual([]);
  expect((await pleat.chat(tiny(2001))).status).toBe(200);
});

test("requests that fit only alone get a 503 until there is room, and small ones pass them", async () => {
  const release = gate();
  let holding = true;
  const { upstream, pleat } = await underSmallHeap(async () => void (holding && (await release.opened)));
  const large = (name) => pleat.chat([user(name), assistant("Yes."), ...tiny(35_001)]);
  const first = large("First");
  await eventually(() => expect(upstream.turns()).toHaveLength(1));
  holding = false;
  expect(await large("Second")).toMatchObject({ status: 503, headers: { "retry-after": "1" } });
  expect((await pleat.chat(HI)).status).toBe(200);
  release.open();
  expect((await first).status).toBe(200);
  expect((await large("Second")).status).toBe(200);
});

test("what is admitted is also folded and clipped, though it has millions of lines", async () => {
  const upstream = await startUpstream({
    intercept: ({ raw, purpose }, response) =>
      raw.length > 500_000
        ? sendJson(response, 400, { error: { code: "context_length_exceeded", message: "Too long." } })
        : !purpose && sendJson(response, 200, REPLY),
  });
  const pleat = await spawnPleat({ upstream, window: 32_000, env: { NODE_OPTIONS: "--max-old-space-size=128" } });
  const lines = (line) => line.repeat(2_000_000);
  const histories = [
    [user(lines("a\n"))],
    [user(lines(">\n"))],
    [...HI, ...toolRound("c", "f", { a: lines("a\n") }, "Done.")],
  ];
  for (const history of histories)
    for (const more of [[], [assistant("Done."), user("And now?")]])
      expect((await pleat.chat([...history, ...more])).status).toBe(200);
});

test("a conversation too large for the heap to show gets a 413, but gives each request, and the command exports it", async () => {
  const { pleat } = await underSmallHeap();
  const headers = { "x-conversation-id": "large" };
  const picture = (at) => ({
    type: "image_url",
    image_url: { url: `data:image/png;base64,${`A${at}`.repeat(1_000_000)}` },
  });
  const photo = (at) => [
    user("Photos."),
    assistant("Yes."),
    user([{ type: "text", text: "Here’s one." }, picture(at)]),
  ];
  for (let at = 10; at < 22; at++) expect((await pleat.chat(photo(at), headers)).status).toBe(200);
  const [page] = /\/pleat\/ui\/c\/[\w-]+/.exec((await pleat.get("/pleat/ui")).text);
  for (const path of ["/pleat/conversations/large/transcript", page, `${page}/transcript`, `${page}/export`])
    expect(await pleat.get(path)).toMatchObject({ status: 413, text: expect.stringContaining("conversations export") });
  expect((await pleat.get("/pleat/conversations/large/turns/12/request")).json.messages).toEqual(photo(21));
  const file = join(tempFolder(), "large.jsonl");
  await runCli(["conversations", "export", "large", "--data-dir", pleat.dataDir, "--output", file]);
  expect(statSync(file).size).toBeGreaterThan(36_000_000);
});

test("small turns at once after a restart do not each read their conversation's large last request back", async () => {
  const { upstream, pleat: first } = await underSmallHeap();
  const picture = (at) => ({
    type: "image_url",
    image_url: { url: `data:image/png;base64,${`A${at}`.repeat(500_000)}` },
  });
  const named = (id) => ({ "x-conversation-id": `photos-${id}` });
  for (let id = 10; id < 20; id++)
    await first.chat(
      many(7, (at) => user([{ type: "text", text: "Here’s one." }, picture(id * 10 + at)])),
      named(id),
    );
  await first.stop("SIGTERM");
  const pleat = await spawnPleat({
    upstream,
    dataDir: first.dataDir,
    env: { NODE_OPTIONS: "--max-old-space-size=96" },
  });
  const answers = await Promise.all(many(10, (id) => pleat.chat([...HI, assistant("Yes?"), ...HI], named(id + 10))));
  expect(answers.map(({ status }) => status)).toEqual(Array(10).fill(200));
});

test("a client that leaves while it waits for a summary gives its bytes back", async () => {
  const [asked, release, leaving] = [gate(), gate(), new AbortController()];
  const summary = () => {
    asked.open();
    return release.opened;
  };
  const body = JSON.stringify({ model: "m", messages: oversized() });
  const config = configWith({}, { limits: { inFlightBytes: body.length + 1000 } });
  const { pleat } = await rig({ window: 16_000, config, script: { summary } });
  const headers = { "content-type": "application/json" };
  const left = fetch(`${pleat.url}/chat/completions`, { method: "POST", headers, body, signal: leaving.signal });
  await asked.opened;
  const neighbour = async () => (await pleat.chat([user(filler(2000))])).status;
  expect(await neighbour()).toBe(503);
  leaving.abort();
  await expect(left).rejects.toThrow();
  await eventually(async () => expect(await neighbour()).toBe(200));
  release.open(summaryOf("Late."));
});

test("a history stays claimed until the last job that has it has ended", () => {
  const memory = new Memory({ heap: 100 * MB, all: 1000 * MB });
  const grown = (more) => {
    const claim = new Claim(false, memory);
    claim.grow(more);
    return claim;
  };
  const claim = grown({ held: 60 * MB, buffers: 900 * MB });
  const jobEnded = claim.keep();
  claim.release();
  grown({ buffers: 900 * MB }).release();
  expect(() => grown({ held: 60 * MB })).toThrow(expect.objectContaining({ status: 503 }));
  jobEnded();
  expect(grown({ held: 100 * MB })).toBeInstanceOf(Claim);
});

test("a container's limit counts where it is below the heap's", () => {
  const [roomy, boxed] = [sharesOf(4096 * MB, 16_384 * MB), sharesOf(4096 * MB, 512 * MB)];
  expect(roomy.requests.all).toBeGreaterThan(4096 * MB);
  expect(boxed.requests.all).toBeLessThan(256 * MB);
  expect(boxed.cacheScale).toBeLessThan(roomy.cacheScale / 4);
});
