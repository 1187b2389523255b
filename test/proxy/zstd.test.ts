// Node 20 has no encoder, so the fixtures were made by the zstd command. Each is a Responses request:
//   streamed  801 messages at level 3 from a pipe, with no size and no checksum
//   sized     the same at level 19 from a file, with both
//   padded    "Hi" after 5 MB of white space, from a pipe
//   bomb      90 MB, from a pipe
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { seeded } from "../support/histories.js";
import { configWith, rig, spawnPleat } from "../support/pleat.js";
import { sendJson, startUpstream } from "../support/upstream.js";

const fixture = (name: string) => readFileSync(new URL(`../fixtures/zstd/${name}.zst`, import.meta.url));
const hex = (text: string) => Buffer.from(text.replaceAll(" ", ""), "hex");
const HELLO = Buffer.from('{ "model": "m", "input": "Hello." }');

function block(bytes: Buffer, { kind = 0, size = bytes.length, last = 0 } = {}) {
  const header = Buffer.alloc(3);
  header.writeUIntLE((size << 3) | (kind << 1) | last, 0, 3);
  return Buffer.concat([header, bytes]);
}
/** `header` is what follows the magic number: by default no size, and a window of 2 MB. */
const frame = (blocks: Buffer[], header = "00 58") =>
  Buffer.concat([hex(`28b52ffd ${header}`), Buffer.concat(blocks), block(hex(""), { last: 1 })]);
const spaces = (blocks: number) => Array(blocks).fill(block(hex("20"), { kind: 1, size: 131_072 }));

const post = (pleat, body: Buffer, route = "responses") =>
  pleat.request("POST", `/v1/${route}`, body, { "content-encoding": "zstd" });
/** The upstream answers a body that is still compressed without reading it. */
const script = {
  intercept: ({ headers }, response) =>
    headers["content-encoding"] === "zstd" &&
    sendJson(response, 200, { output: [{ type: "message", role: "assistant", content: [{ text: "OK." }] }] }),
};

test.each(["streamed", "sized"])("a %s body past the window is folded, and goes on uncompressed", async (name) => {
  const { upstream, pleat } = await rig({ window: 32_000 });
  expect(await post(pleat, fixture(name))).toMatchObject({ status: 200, action: "compacted" });
  const { headers, body } = upstream.turns()[0];
  expect([headers["content-encoding"], body.input.at(-1).content]).toEqual([undefined, "And now?"]);
});

test.each([
  ["one frame", frame([block(HELLO)])],
  ["a body that says its size", frame([block(HELLO)], `20 ${HELLO.length.toString(16)}`)],
  ["the largest window", frame([block(HELLO)], "00 88")],
  ["a body that grows thousands of times", fixture("padded")],
  [
    "several frames, one of them to skip",
    Buffer.concat([
      frame([block(HELLO.subarray(0, 9))]),
      hex("532a4d18 02000000 abcd"),
      frame([block(HELLO.subarray(9))]),
    ]),
  ],
])("%s is read, and goes upstream byte for byte where it needs nothing", async (_name, body) => {
  const { upstream, pleat } = await rig({ script });
  const answer = await post(pleat, body);
  expect([answer.status, answer.action, answer.headers["x-pleat-unread"]]).toEqual([200, "none", undefined]);
  expect(upstream.turns()[0].raw.equals(body)).toBe(true);
});

const flipped = (bytes: Buffer, at: number, mask = 0xff) => bytes.map((byte, n) => (n === at ? byte ^ mask : byte));

test.each([
  ["no zstd frame", HELLO],
  ["no zstd frame", Buffer.concat([frame([block(HELLO)]), HELLO])],
  ["middle of a frame", fixture("streamed").subarray(0, -20)],
  ["middle of a frame", fixture("sized").subarray(0, -1)],
  ["corrupt", flipped(fixture("sized"), 400)],
  ["corrupt", flipped(fixture("sized"), fixture("sized").length - 1)],
  ["window of over 128 MB", frame([block(HELLO)], "00 f8")],
  ["size that it does not have", frame([block(HELLO)], "e0 0000000000010000")],
  ["dictionary", frame([block(HELLO)], "01 58 07")],
  ["100,000 blocks", frame([...Array(100_000).fill(block(hex(""))), block(HELLO)])],
])("a malformed body gets a 400 that says why (%s), and the next one is served", async (why, body) => {
  const { upstream, pleat } = await rig({ script });
  const { status, json } = await post(pleat, body);
  expect([status, json.error.code, json.error.message]).toEqual([
    400,
    "invalid_encoding",
    expect.stringContaining(why),
  ]);
  expect(upstream.turns()).toEqual([]);
  expect((await post(pleat, frame([block(HELLO)]))).status).toBe(200);
});

test("no damaged byte makes Pleat fail or hang, among other requests or alone", async () => {
  const { pleat } = await rig({ script });
  const [whole, random] = [fixture("sized"), seeded(1)];
  const damaged = Array.from({ length: 60 }, (_, n) =>
    flipped(whole, n < 20 ? n : Math.floor(random() * whole.length)),
  );
  const answers = await Promise.all([...damaged, frame([block(HELLO)])].map((body) => post(pleat, body)));
  expect(answers.map(({ status }) => status)).toEqual([...damaged.map(() => 400), 200]);
});

test.each([
  ["compressed blocks", fixture("bomb")],
  ["runs of one byte", frame(spaces(50_000))],
  ["many frames", Buffer.concat(Array(20).fill(fixture("padded")))],
])("a bomb of %s gets a 413 that names the limit", async (_name, body) => {
  const { upstream, pleat } = await rig({ script });
  const { status, json } = await post(pleat, body);
  expect([status, json.error.message]).toEqual([413, expect.stringContaining("pleat.limits.bodyBytes")]);
  expect(upstream.turns()).toEqual([]);
  expect((await post(pleat, fixture("padded"))).status).toBe(200);
});

test.each([
  [5_000_026, 200],
  [5_000_025, 413],
])("the limit is exact: at %i bytes, the padded body gets %i", async (bodyBytes, status) => {
  const { pleat } = await rig({ script, config: configWith({}, { limits: { bodyBytes } }) });
  expect((await post(pleat, fixture("padded"))).status).toBe(status);
});

test("a bomb within the size limit is refused for the memory that it would take", async () => {
  const config = configWith({}, { limits: { bodyBytes: "4096gb", inFlightBytes: "4096gb" } });
  const pleat = await spawnPleat({ upstream: await startUpstream(script), config });
  const { status, json } = await post(
    pleat,
    frame(Array(99_000).fill(block(hex("20"), { kind: 1, size: 2 ** 21 - 1 }))),
  );
  expect([status, json.error.message]).toEqual([413, expect.stringContaining("MB of memory")]);
  expect((await post(pleat, fixture("padded"))).status).toBe(200);
});
