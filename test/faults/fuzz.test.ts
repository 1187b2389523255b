// What Pleat parses by itself, against seeded damage.
import { readFileSync } from "node:fs";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { Archive } from "../../src/archive/archive.js";
import { parseImportFile } from "../../src/archive/import-file.js";
import { Caches } from "../../src/caches.js";
import { foldedView } from "../../src/context/view.js";
import { chat } from "../../src/dialects/chat/index.js";
import { InputError } from "../../src/errors.js";
import { JsonError } from "../../src/json/bytes.js";
import { RequestReader } from "../../src/request/reader.js";
import { renderView } from "../../src/request/render.js";
import { Store } from "../../src/store/store.js";
import { classify } from "../../src/upstream/failure/classify.js";
import { tempFolder } from "../support/pleat.js";
import { RUNS, SEED } from "../support/runs.js";

const runs = (times: number) => ({ seed: SEED, numRuns: RUNS * times });

const NASTY = [...'"\\[]{},: \n0', "\\u", "é", "😀", "null", '"messages":[', '{"role":"system"}'];
const damage = fc.array(fc.record({ at: fc.nat(), drop: fc.nat(3), put: fc.constantFrom("", ...NASTY) }), {
  maxLength: 2,
});
const damaged = (text: string, edits) =>
  edits.reduce(
    (now, { at, drop, put }) => now.slice(0, at % (now.length + 1)) + put + now.slice((at % (now.length + 1)) + drop),
    text,
  );

const text = fc.array(fc.oneof(fc.constantFrom(...NASTY), fc.lorem()), { maxLength: 8 }).map((parts) => parts.join(""));
const message = fc.record(
  {
    role: fc.constantFrom("user", "user", "assistant", "assistant", "system", "tool"),
    content: fc.oneof(
      text,
      text,
      fc.constantFrom(null, "/status", "/new"),
      text.map((part) => [{ type: "text", text: part }]),
    ),
    extra: fc.jsonValue({ maxDepth: 2 }),
  },
  { requiredKeys: ["role", "content"] },
);
const messages = fc.array(message, { minLength: 1, maxLength: 12, size: "max" });

const newReader = (commands = true) =>
  new RequestReader(
    new Caches(),
    async (texts) => texts.map(({ length }) => length),
    async () => new Map(),
    commands,
  );
async function outcomeOf(reader, body: Buffer) {
  try {
    const request = await reader.read("t", chat, body);
    if (typeof request === "string") return request;
    const history = await request.counted();
    // A warm reader rightly knows more counts before it has counted.
    return { ...request, history, overcounted: undefined, counted: undefined };
  } catch (error) {
    if (error instanceof JsonError) return "malformed";
    throw error;
  }
}

test("the byte scan accepts what JSON.parse accepts, and finds the same messages", async () => {
  const property = fc.asyncProperty(
    messages,
    fc.jsonValue({ maxDepth: 2 }),
    fc.constantFrom(0, 1, "\t"),
    damage,
    async (list, other, indent, edits) => {
      const body = Buffer.from(
        damaged(JSON.stringify({ before: other, messages: list, after: other }, null, indent), edits),
      );
      const request = await outcomeOf(newReader(false), body);
      let parsed: { messages: object[] };
      try {
        parsed = JSON.parse(body.toString());
      } catch {
        expect(request).toBe("malformed");
        return;
      }
      expect(request).not.toBe("malformed");
      if (typeof request === "string") return;
      const rebuilt = renderView({ ...request, whole: false }, foldedView(request.history, undefined, []));
      expect(JSON.parse(rebuilt.toString())).toEqual(parsed);
    },
  );
  await fc.assert(property, runs(150));
});

test("a body reads the same after any bodies before it as it does cold", async () => {
  const step = fc.record({ keep: fc.nat(30), added: messages, edits: fc.oneof(fc.constant([]), damage) });
  const property = fc.asyncProperty(fc.array(step, { minLength: 2, maxLength: 6 }), async (steps) => {
    const warm = newReader();
    let list = [];
    for (const { keep, added, edits } of steps) {
      list = [...list.slice(0, keep), ...added];
      const body = Buffer.from(damaged(JSON.stringify({ messages: list, model: "m" }), edits));
      expect(await outcomeOf(warm, body)).toEqual(await outcomeOf(newReader(), body));
    }
  });
  await fc.assert(property, runs(25));
});

const DEEP = `${'{"error":'.repeat(20_000)}1${"}".repeat(20_000)}`;

test("an error body that says nothing gets its kind from its status", () => {
  const kinds = { 200: "other", 400: "other", 413: "overflow", 429: "rate-limit", 500: "other" };
  const wrapped = text.map((message) => JSON.stringify({ error: { message } }));
  const property = fc.property(fc.oneof(text, wrapped, fc.constant(DEEP)), (given) => {
    for (const [status, kind] of Object.entries(kinds)) expect(classify(Number(status), given).kind).toBe(kind);
  });
  fc.assert(property, runs(5));
});

test("any error body is classified, and any limit in it is a positive whole number", () => {
  const known = JSON.stringify({
    error: {
      message:
        "maximum context length is 8192 tokens. However, you requested 9000 tokens (8000 in the messages, 1000 in the completion)",
      metadata: { raw: '{"error":{"code":"x"}}' },
    },
  });
  const body = fc.oneof(
    fc.json(),
    text,
    damage.map((edits) => damaged(known, edits)),
    fc.constant(DEEP),
  );
  const limits = [];
  const property = fc.property(fc.constantFrom(200, 400, 413, 429, 500), body, (status, given) => {
    const { limit = 1 } = classify(status, given);
    expect(Number.isInteger(limit) && limit > 0).toBe(true);
    limits.push(limit);
  });
  fc.assert(property, runs(25));
  expect(limits).toContain(8192);
});

test("a damaged session is refused with a message, or imports and then exports to a fixed point", async () => {
  const store = await Store.open({ dataDir: tempFolder() });
  onTestFinished(() => store.close());
  const archive = new Archive(store);
  let tenants = 0;
  const roundTrip = async (session) =>
    archive.export(await archive.import(parseImportFile(session), `t${tenants++}`, "one"), {});
  const lines = readFileSync(new URL("../fixtures/openclaw-session.jsonl", import.meta.url), "utf8")
    .trim()
    .split("\n");
  const field = fc.constantFrom(
    "type",
    "id",
    "parentId",
    "timestamp",
    "message",
    "firstKeptEntryId",
    "summary",
    "tokensBefore",
    "pleat",
  );
  const value = fc.oneof(
    fc.jsonValue({ maxDepth: 2 }),
    fc.constantFrom("a0000002", "a0000009", "leaf", "compaction", "message"),
  );
  const property = fc.asyncProperty(
    fc.array(fc.tuple(fc.nat(10), field, value), { maxLength: 3 }),
    fc.oneof(fc.constant([]), damage),
    async (changes, edits) => {
      const entries = lines.map((line) => JSON.parse(line));
      for (const [at, name, given] of changes) entries[at][name] = given;
      const exported = await roundTrip(damaged(entries.map((entry) => JSON.stringify(entry)).join("\n"), edits)).catch(
        (error) => {
          expect(error).toBeInstanceOf(InputError);
        },
      );
      if (exported) expect(await roundTrip(exported)).toBe(exported);
    },
  );
  await fc.assert(property, runs(40));
});
