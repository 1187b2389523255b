import { crc32, deflateSync } from "node:zlib";
import { expect, test } from "vitest";
import { respond } from "../responses/client.js";
import { assistant, exchanges, filler, user } from "../support/histories.js";
import { rig } from "../support/pleat.js";

function png(width, height) {
  const header = Buffer.from("IHDR........\x08\x02\0\0\0", "latin1");
  header.writeUInt32BE(width, 4);
  header.writeUInt32BE(height, 8);
  const sum = Buffer.alloc(4);
  sum.writeUInt32BE(crc32(header));
  return Buffer.concat([Buffer.from("89504e470d0a1a0a0000000d", "hex"), header, sum]);
}

const pageObjects = (count) => "<< /Type /Page /Parent 2 0 R >>\n".repeat(count);
const pdf = (...body) =>
  Buffer.concat(["%PDF-1.7\n<< /Type /Pages >>\n", ...body, "%%EOF"].map((own) => Buffer.from(own)));
const packed = (objects) => [
  "<< /Type /ObjStm /Filter /FlateDecode >>\nstream\n",
  deflateSync(objects),
  "\nendstream\n",
];

const dataUrl = (type, bytes) => `data:${type};base64,${bytes.toString("base64")}`;
const image = (bytes, detail?) => ({ type: "image_url", image_url: { url: dataUrl("image/png", bytes), detail } });
const file = (bytes, type = "application/pdf") => ({ type: "file", file: { file_data: dataUrl(type, bytes) } });
const document = (bytes) => ({ type: "document", source: { type: "base64", data: bytes.toString("base64") } });
const receivedIn = ({ headers }) => Number(headers["x-pleat-tokens-received"]) - 4;

test("an attachment counts by its size and the model", async () => {
  const { pleat } = await rig();
  const padding = "%".repeat(500);
  const cases = [
    ["claude-opus-5-5", image(png(3840, 2160)), 4784],
    ["anthropic/claude-opus-4.7", image(png(3840, 2160)), 4784],
    ["claude-sonnet-4-5-20250929", image(png(3840, 2160)), 1568],
    ["claude-sonnet-4-20250514", image(png(3840, 2160)), 1568],
    ["claude-opus-5-5", image(png(280, 280), "low"), 100],
    ["gpt-4o", image(png(1024, 1024)), 765],
    ["gpt-4o", image(png(1024, 1024), "low"), 85],
    ["gpt-5.5", image(png(3200, 1600)), 6000],
    ["gpt-5.5", image(png(3200, 1600), "high"), 3000],
    ["gemini-3-pro", image(png(3840, 2160)), 1120],
    ["unheard-of", image(png(1400, 1400)), 2500],
    ["unheard-of", image(png(1400, 1400).subarray(0, 14)), 1105],
    ["claude-opus-5-5", file(pdf(pageObjects(12))), 36_000],
    ["claude-opus-5-5", document(pdf(pageObjects(3))), 9000],
    ["gemini-3-pro", file(pdf(pageObjects(12))), 6720],
    ["unheard-of", file(pdf(padding, ...packed(pageObjects(7)), pageObjects(1), ...packed(pageObjects(2)))), 25_000],
    ["unheard-of", file(pdf(pageObjects(1), ...packed(pageObjects(100_000)))), 2500],
    ["unheard-of", file(Buffer.from("a,b\n".repeat(3000)), "text/csv"), 3200],
  ];
  const counted = [];
  for (const [model, part] of cases) counted.push(receivedIn(await pleat.chat({ model, messages: [user([part])] })));
  expect(counted).toEqual(cases.map(([, , tokens]) => tokens));

  const input = [user([{ type: "input_file", file_data: dataUrl("application/pdf", pdf(pageObjects(4))) }])];
  expect(receivedIn(await respond(pleat, input))).toBe(10_000);
});

test("small files of many pages get a chat folded before the upstream has to refuse it", async () => {
  const { pleat } = await rig({ window: 32_000 });
  const shared = [1, 2, 3].flatMap((n) => [user([file(pdf(pageObjects(5), `${n}`))]), assistant("Read.")]);
  expect((await pleat.chat([...shared, user("And?")])).action).toBe("compacted");
});

test("a question keeps its document and image before a prefill, also where a checkpoint ends at that place", async () => {
  const { upstream, pleat } = await rig({ window: 16_000 });
  const parts = [{ type: "text", text: filler(7000) }, image(png(100, 100))];
  const asked = [...exchanges(40), user(parts)];
  const expectWhole = async () => {
    await pleat.chat([...asked, assistant('{"answer":')]);
    const [question, prefill] = upstream.turns().at(-1).body.messages.slice(-2);
    expect([question.content.slice(-2), prefill]).toEqual([parts, assistant('{"answer":')]);
  };
  await expectWhole();
  await pleat.chat([...asked, user("/compact")]);
  await expectWhole();
});

test("a prefill may be several messages, but a long run of the assistant's is folded", async () => {
  const { upstream, pleat } = await rig({ window: 16_000 });
  const parts = [{ type: "text", text: filler(7000) }, image(png(100, 100))];
  await pleat.chat([...exchanges(40), user(parts), assistant("I see."), assistant('{"answer":')]);
  expect(upstream.turns().at(-1).body.messages.at(-3).content.slice(-2)).toEqual(parts);
  const story = Array.from({ length: 40 }, (_, at) => assistant(filler(500, at)));
  expect((await pleat.chat([user("Tell a story."), ...story])).action).toBe("compacted");
});

const MARK = { cache_control: { type: "ephemeral", ttl: "1h" } };
const marked = (text, mark = MARK) => [{ type: "text", text, ...mark }];
const marksIn = (upstream) => upstream.seen().match(/cache_control|prompt_cache_breakpoint/g)?.length ?? 0;

test.each([
  ["a part", user(marked("Hello.")), MARK],
  ["a message", { ...user("Hello."), ...MARK }, MARK],
  [
    "a part, in OpenAI's words",
    user(marked("Hello.", { prompt_cache_breakpoint: {} })),
    { prompt_cache_breakpoint: {} },
  ],
])("a cache mark on %s that is folded moves to the end of the checkpoint", async (_, first, mark) => {
  const { upstream, pleat } = await rig({ window: 4000 });
  await pleat.chat([first, assistant("Hi."), ...exchanges(30), user("And?")]);
  const [record, own] = upstream.turns().at(-1).body.messages[0].content;
  expect(record).toEqual({ type: "text", text: expect.stringMatching(/<\/conversation-record>\s*$/), ...mark });
  expect([own.text.startsWith("Question"), marksIn(upstream)]).toEqual([true, 1]);
});

test("a mark in the tail stays the only one, also on a part that clipping merges away", async () => {
  const { upstream, pleat } = await rig({ window: 4000 });
  await pleat.chat([...exchanges(30), user([{ type: "text", text: filler(9000) }, ...marked("And?")])]);
  expect([upstream.seen().includes("clipped"), marksIn(upstream)]).toEqual([true, 1]);
});
