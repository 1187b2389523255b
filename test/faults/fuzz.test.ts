// What Pleat parses by itself, against seeded damage.

import { deepStrictEqual } from "node:assert";
import { readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { Archive } from "../../src/archive/archive.js";
import { parseImportFile } from "../../src/archive/import-file.js";
import { Caches } from "../../src/caches.js";
import { foldedView } from "../../src/context/view.js";
import { dialectNamed, replyMessages } from "../../src/dialects/index.js";
import { InputError } from "../../src/errors.js";
import { JsonError } from "../../src/json/bytes.js";
import { RequestReader } from "../../src/request/reader.js";
import { renderView } from "../../src/request/render.js";
import { Store } from "../../src/store/store.js";
import { classify } from "../../src/upstream/failure/classify.js";
import { bodyIn, DIALECT_NAMES, DIALECTS } from "../support/dialects.js";
import { BIG, toolCall, user, withBigIntegers } from "../support/histories.js";
import { tempFolder } from "../support/pleat.js";
import { RUNS, runsIn, SEED } from "../support/runs.js";
import { protocolOf } from "../support/upstream.js";
import { damage, damaged, text } from "./damage.js";

const runs = (times: number) => ({ seed: SEED, numRuns: RUNS * times });

const either = (...choices) =>
  fc.oneof(...choices.map((own) => (own instanceof fc.Arbitrary ? own : fc.constant(own))));
const anything = fc.jsonValue({ maxDepth: 1 });
const record = (required, optional = {}) =>
  fc.record({ ...required, ...optional, extra: anything }, { requiredKeys: Object.keys(required) });
const listOf = (entry) => fc.array(entry, { maxLength: 4 });
const [id, mark] = [either("a", "b", ""), either({ type: "ephemeral" }, null)];
const input = either({ serial: BIG }, anything);
const said = (type) =>
  either(
    text,
    text,
    null,
    "/status",
    "/new",
    text.map((part) => [{ type, text: part }]),
  );
const role = (...others) => either("user", "user", "assistant", "assistant", "system", ...others);

const block = (type, required = {}, optional = {}) =>
  record({ type: either(type), ...required }, { ...optional, cache_control: mark });
const plainBlock = either(block("text", { text }), block("image", {}, { source: anything }), block("novel"), anything);
const anyBlock = either(
  plainBlock,
  block("text", { text }),
  block("tool_use", { id }, { name: text, input }),
  block("tool_result", { tool_use_id: id }, { content: either(text, listOf(plainBlock)) }),
  block("tool_result", { tool_use_id: id, content: text }),
  block("thinking", { thinking: text }, { signature: text }),
  block("server_tool_use", { id, input }),
  block("web_search_tool_result", { tool_use_id: id }),
  block("compaction", { content: either(text, null) }),
);
const ollamaCall = either(record({ function: record({ arguments: input }, { name: id }) }, { id }), anything);

/** Items of each dialect, in any order and not always well formed. */
const ITEMS = {
  chat: record({ role: role("tool"), content: said("text") }),
  responses: either(
    record({ role: role(), content: said("input_text") }),
    record({ role: role(), content: said("output_text") }),
    record({ type: either("function_call"), call_id: id, arguments: text }, { name: text }),
    record({ type: either("function_call_output", "reasoning", "compaction", "novel") }, { call_id: id, output: text }),
  ),
  messages: record({ role: role(), content: either(said("text"), listOf(anyBlock), listOf(anyBlock)) }),
  ollama: record(
    { role: role("tool") },
    { content: said("text"), thinking: text, images: listOf(text), tool_calls: listOf(ollamaCall), tool_name: id },
  ),
};

const newReader = (commands = true) =>
  new RequestReader(
    new Caches(),
    async (texts) => texts.map(({ length }) => length),
    async () => new Map(),
    commands,
  );

/** Calls whose arguments differ only in their spacing are one message, and share the count of the first. */
const comparable = (request) =>
  typeof request === "string"
    ? request
    : { ...request, history: request.history.map((own) => (own.calls.length > 0 ? { ...own, tokens: 0 } : own)) };

describe.each(DIALECT_NAMES)("%s", (name) => {
  const [dialect, { list: key }] = [dialectNamed(name), DIALECTS[name]];
  const items = fc.array(ITEMS[name], { minLength: 1, maxLength: 12, size: "max" });
  const runs = (times: number) => ({ seed: SEED, numRuns: runsIn(name, times), endOnFailure: true });

  async function outcomeOf(reader, body: Buffer) {
    try {
      const request = await reader.read("t", dialect, body);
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
      items,
      anything,
      fc.constantFrom(0, 1, "\t"),
      damage,
      async (list, other, indent, edits) => {
        const body = Buffer.from(damaged(withBigIntegers({ before: other, [key]: list, after: other }, indent), edits));
        const request = await outcomeOf(newReader(false), body);
        let parsed: object;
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
    const step = fc.record({ keep: fc.nat(30), added: items, edits: fc.oneof(fc.constant([]), damage) });
    const property = fc.asyncProperty(fc.array(step, { minLength: 2, maxLength: 6 }), async (steps) => {
      const warm = newReader();
      let list = [];
      for (const { keep, added, edits } of steps) {
        list = [...list.slice(0, keep), ...added];
        const body = Buffer.from(damaged(withBigIntegers({ [key]: list, model: "m" }), edits));

        // `expect` takes many times as long over buffers.
        deepStrictEqual(comparable(await outcomeOf(warm, body)), comparable(await outcomeOf(newReader(), body)));
      }
    });
    await fc.assert(property, runs(25));
  });

  test("any history can be cut, clipped and stripped of its thinking, and is still JSON that can be read", async () => {
    const property = fc.asyncProperty(
      items,
      fc.nat(),
      fc.nat(80),
      fc.boolean(),
      async (list, cut, keep, keepsMedia) => {
        const request = await outcomeOf(newReader(false), Buffer.from(withBigIntegers({ model: "m", [key]: list })));
        fc.pre(typeof request !== "string");
        const { history } = request;
        const clips = history.flatMap(({ opaque }, at) => (opaque ? [] : [{ kind: "clipped", at, keep, keepsMedia }]));
        const checkpoint = { id: "one", cut: cut % history.length, text: "So far." };
        const view = { ...foldedView(history, checkpoint, clips), thinkingFrom: history.length };
        const body = renderView(request, view, checkpoint);
        expect(body.toString()).toContain(checkpoint.text);
        expect(await outcomeOf(newReader(false), body)).toHaveProperty("history");
      },
    );
    await fc.assert(property, runs(40));
  });

  test("a stream is read as its whole reply is, however it is cut, and a damaged one is read to its end", () => {
    const protocol = protocolOf(DIALECTS[name]);
    const call = fc.tuple(id, text).map(([own, words]) => toolCall(`call_${own}`, "run", { words }));
    const reply = fc.record(
      { content: text, reasoning_content: text, tool_calls: fc.array(call, { minLength: 1, maxLength: 3 }) },
      { requiredKeys: ["content"] },
    );
    const read = (stream: string, step: number) => {
      const reader = dialect.stream();
      const parser = dialect.framing.parser(({ data, event }) => reader.read(data, event));
      for (let at = 0; at < stream.length; at += step) parser.feed(stream.slice(at, at + step));
      return reader;
    };
    const meaningOf = (given) => ({
      usage: given.usage,
      said: replyMessages(dialect, given).map(({ content }) => [content.text, content.calls]),
    });
    const property = fc.property(reply, fc.integer({ min: 1, max: 300 }), damage, (given, step, edits) => {
      const body = bodyIn(name, [user("Hi.")], { stream_options: { include_usage: true } });
      const request = { body, headers: {}, storedItems: new Map(), cachedPrefixes: new Set() };
      const usage = { input: 30, output: 5 };
      const whole = dialect.reply(protocol.whole(given, request, usage));
      const stream = protocol.frames(given, request, usage).join("");
      const reader = read(stream, step);
      expect([reader.closed(), meaningOf(reader.reply())]).toEqual([true, meaningOf(whole)]);
      expect(() => meaningOf(read(damaged(stream, edits), step).reply())).not.toThrow();
    });
    fc.assert(property, runs(25));
  });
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
