// The design's promises over generated histories, in every dialect.
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { bodyIn, DIALECT_NAMES, DIALECTS, sendIn } from "../support/dialects.js";
import { marksIn, repliesIn, turns, turnsIn } from "../support/generated.js";
import { assistant, BIG, filler, system, toolCall, user, withBigIntegers } from "../support/histories.js";
import { marksOf } from "../support/messages-cache.js";
import { blocksOf, isThinking } from "../support/messages-prompt.js";
import { INTERRUPTION, SERVER_TOOLS, withMarks } from "../support/messages-shapes.js";
import { rig } from "../support/pleat.js";
import { runsIn, SEED } from "../support/runs.js";
import { refuseStale, thinkingFor } from "../support/signing.js";
import { sendJson, summaryOf } from "../support/upstream.js";

const WINDOW = 4000;
const QUOTES = /^<recalled>\n.*\n<\/recalled>\s*/s;

let tenants = 0;
const newTenant = () => ({ key: `sk-${tenants++}`, "anthropic-beta": "compact-2026-01-12" });

/** What a view must keep: blocks in Messages and items elsewhere, less the marks, thinking and quotes that may change. */
function piecesOf(name: string, items) {
  const plain = (key, value) => {
    // A document is cited by its place in the prompt, so such a citation goes when thinking does.
    if (key === "cache_control" || (key === "citations" && value[0].type === "char_location")) return undefined;
    return typeof value === "string" ? value.replace(QUOTES, "") : value;
  };
  return JSON.parse(JSON.stringify(items, plain)).flatMap(({ content, ...item }) => {
    if (name !== "messages" && !Array.isArray(content)) return [{ ...item, content }];
    const blocks = blocksOf(content).filter((block) => block.text !== "" && !isThinking(block));
    return name === "messages" ? blocks.map((block) => ({ ...item, block })) : [{ ...item, content: blocks }];
  });
}

describe.each(DIALECT_NAMES)("%s", (name) => {
  const { list, items: itemsOf } = DIALECTS[name];
  const runs = (times) => ({ seed: SEED, numRuns: runsIn(name, times), endOnFailure: true });
  const bodyOf = (items, fields = {}) => {
    const body = bodyIn(name, [system("Be brief.")], fields);
    return { ...body, ...(name === "messages" && { tools: SERVER_TOOLS }), [list]: [...body[list], ...items] };
  };

  /** The newest message is there, and all after the checkpoint is the end of the history, as it came. */
  function expectKept(history, view) {
    const opener = view.findIndex((item) => JSON.stringify(item).includes("<conversation-record>"));
    const [shown, all] = [piecesOf(name, view.slice(opener + 1)), piecesOf(name, history)];
    // In Messages a system message may not open the list, so those of the folded part come after the checkpoint.
    const next = marksIn(shown.filter(({ role }) => role !== "system"))[0];
    const folded = marksIn(all).slice(0, next && marksIn(all).indexOf(next));
    const moved = (piece) => name === "messages" && piece.role === "system" && folded.includes(marksIn(piece)[0]);
    const tail = shown.filter((piece) => !moved(piece));
    const end = all.filter((piece) => !moved(piece));
    expect(tail).toEqual(end.slice(end.length - tail.length));
    const live = history.findLastIndex(({ role }) => role !== "system" && role !== "assistant");
    const newest = piecesOf(name, history.slice(live));
    // What the person says behind results opens a turn, and the results may then be folded with the turn before.
    const said = newest.findIndex(({ role, block }) => role === "user" && block?.text?.endsWith(INTERRUPTION));
    newest.splice(0, Math.max(0, said));
    expect(marksIn(view)).toEqual(expect.arrayContaining(marksIn(newest)));
    const media = (items) => JSON.stringify(items).match(/"(?:data:image\/png;base64,)?(?:iVBO|JVBE)/g)?.length ?? 0;
    expect(media(view)).toBeGreaterThanOrEqual(media(newest));
  }

  /** The provider's own summary stands for all before it, and a cache that was asked for is still asked for. */
  function expectMessagesKept(sent, view) {
    const compaction = ({ messages }) => piecesOf(name, messages).findLast(({ block }) => block.type === "compaction");
    expect(compaction(view)).toEqual(compaction(sent));
    expect(marksOf(view).length > 0).toBe(marksOf(sent).length > 0);
  }

  test.each([true, false])("promise 2: a valid history stays valid (window known: %s)", async (known) => {
    const ollama = name === "ollama";
    const script = { alternation: true, takesPrefill: true, ollama };
    const { upstream, pleat } = await rig({ window: WINDOW, known: known && !ollama, script });
    const fields = { extra: { kept: BIG }, ...(ollama && known && { options: { num_ctx: WINDOW + 500 } }) };
    const property = fc.asyncProperty(turns, async (generated) => {
      const [headers, items] = [newTenant(), turnsIn(name, generated).flat()];
      for (const [n, at] of repliesIn(name, items).entries()) {
        const { prefill, seed } = generated[n % generated.length];
        const asked = items.slice(0, at);
        // A reply that must open with the result of a server tool cannot be begun for the model.
        const prefilled = prefill && !items[at].content?.[0]?.tool_use_id;
        const plain = bodyOf(prefilled ? [...asked, ...itemsOf([assistant("Well,")])] : asked, fields);
        const raw = withBigIntegers(
          name === "messages" ? { ...withMarks(plain, seed + n), stream: n % 2 === 0 } : plain,
        );
        const sent = JSON.parse(raw);
        const recorded = name === "messages" && !prefilled && Array.isArray(items[at].content);
        upstream.script.reply = () => (recorded ? { blocks: items[at].content } : "OK.");

        const answer = await sendIn(name, pleat, raw, headers);
        expect([answer.error, upstream.faults(), upstream.truncations().length, upstream.reloads()]).toEqual([
          undefined,
          [],
          0,
          0,
        ]);
        const { body } = upstream.turns().at(-1);
        // An output cap that does not fit is lowered.
        expect({ ...body, [list]: [], max_tokens: 0 }).toEqual({ ...sent, [list]: [], max_tokens: 0 });
        if (name === "messages") expectMessagesKept(sent, body);
        else expect(body[list][0]).toEqual(sent[list][0]);
        expect(upstream.seen()).not.toMatch(new RegExp(`\ufffd|${BIG}`));
        if (!answer.headers["x-pleat-degraded"]) expectKept(sent[list], body[list]);

        // Only the upstream can sign thinking, and it did not where the reply was prefilled.
        if (recorded) [items[at]] = answer.echo;
        else if (name === "messages" && Array.isArray(items[at].content))
          items[at].content = items[at].content.filter((block) => !isThinking(block));
      }
      await pleat.idle();
      upstream.requests.length = 0;
    });
    await fc.assert(property, runs(1));
  });

  test("promise 4: a request gets only text from its tenant and from messages that it presents", async () => {
    const echo = ({ body, headers }) =>
      [...new Set(marksIn(body))]
        .slice(-40)
        .join(" ")
        .concat(` for ${headers["x-api-key"] ?? headers.authorization}.`);
    const script = {
      summary: (request) => summaryOf(echo(request)),
      "memory-flush": (request) => `- ${echo(request)}`,
      checksSignatures: false,
    };
    const { upstream, pleat } = await rig({ window: WINDOW, script });
    const property = fc.asyncProperty(turns, turns, fc.nat(), async (first, second, place) => {
      const [ours, theirs] = [newTenant(), newTenant()];
      const main = turnsIn(name, first, "main");
      const branch = [...main.slice(0, place % main.length), ...turnsIn(name, second, "branch")];
      const visits = [
        [main.flat(), ours],
        [branch.flat(), ours],
        [main.flat(), theirs],
      ];
      for (const [history, headers] of visits) {
        for (const at of repliesIn(name, history).filter((_, n) => n % 3 === 0)) {
          const body = bodyOf(history.slice(0, at));
          const { error } = await sendIn(name, pleat, body, { ...headers, "x-conversation-id": "shared" });
          expect([error, upstream.faults()]).toEqual([undefined, []]);
          const presented = new Set(marksIn(body));
          expect(marksIn(upstream.seen()).filter((mark) => !presented.has(mark))).toEqual([]);
          expect(upstream.seen()).not.toContain(`${(headers === ours ? theirs : ours).key}.`);
        }
      }
      upstream.requests.length = 0;
    });
    await fc.assert(property, runs(0.5));
  });

  test("promise 7: every retry is smaller, there are at most three, and the end is an answer or a clear 400", async () => {
    const { upstream, pleat } = await rig({ script: { checksSignatures: false } });
    const wordings = fc.constantFrom(
      () => "The input exceeds the context window of this model.",
      (tokens, window) => `prompt is too long: ${tokens} tokens > ${window} maximum`,
      (_tokens, window) => `This model's maximum context length is ${window * 3} tokens.`,
      (tokens) => `prompt is too long: ${tokens * 100} tokens > 7 maximum`,
    );
    const refusal = {
      messages: {
        type: "error",
        error: { type: "invalid_request_error", message: expect.stringMatching(/^prompt is too long/) },
      },
      ollama: { error: expect.stringMatching(/context|too long/) },
    }[name] ?? { error: { code: "context_length_exceeded" } };
    const property = fc.asyncProperty(
      turns,
      fc.integer({ min: 0, max: 6000 }),
      wordings,
      async (generated, window, wording) => {
        upstream.script.window = window;
        upstream.script.overflow = ({ tokens }) => {
          const message = wording(tokens, window);
          return [400, { error: name === "ollama" ? message : { message } }];
        };
        upstream.script.intercept = ({ method }, response) => method === "GET" && sendJson(response, 404, {});
        const history = turnsIn(name, generated).flat();
        const answer = await sendIn(
          name,
          pleat,
          bodyOf(history.slice(0, repliesIn(name, history).at(-1))),
          newTenant(),
        );
        const sizes = upstream.turns().map(({ tokens }) => tokens);
        expect(upstream.faults()).toEqual([]);
        expect([1, 2, 3, 4]).toContain(sizes.length);
        for (const [at, next] of sizes.slice(1).entries()) expect(next).toBeLessThan(sizes[at]);
        if (answer.status !== 200) expect([answer.status, answer.json]).toMatchObject([400, refusal]);
        await pleat.idle();
        upstream.requests.length = 0;
      },
    );
    await fc.assert(property, runs(2));
  });

  const move = fc.record({
    rewind: fc.oneof(fc.constant(0), fc.constant(0), fc.constant(0), fc.nat(30)),
    size: fc.integer({ min: 5, max: 900 }),
    calls: fc.boolean(),
  });

  test("promises 1, 2 and 9: on any branch, a small history goes as it came, and no rewritten one has stale thinking", async () => {
    const contextPruning = { mode: "cache-ttl", softTrim: { maxChars: 200, headChars: 50, tailChars: 50 } };
    const config = { agents: { defaults: { contextPruning } } };
    const { upstream, pleat } = await rig({
      window: WINDOW,
      config,
      script: name === "chat" ? { intercept: refuseStale } : {},
    });
    const thinking = name === "chat" ? thinkingFor : ({ ordinal }) => ({ reasoning_content: `Thought ${ordinal}.` });
    const property = fc.asyncProperty(fc.array(move, { minLength: 25, maxLength: 40 }), async (moves) => {
      const headers = { ...newTenant(), "x-conversation-id": "branching" };
      const requests = [itemsOf([user("Begin.")])];
      for (const [n, { rewind, size, calls }] of moves.entries()) {
        const items = requests.at(-1 - rewind) ?? requests[0];
        const said = calls ? { tool_calls: [toolCall(`call_${n}`, "run")] } : { content: `Reply ${n}.` };
        upstream.script.reply = (request) => ({ ...thinking(request), ...said });
        const body = JSON.stringify(bodyOf(items), null, 1);
        const before = upstream.requests.length;
        const answer = await sendIn(name, pleat, body, headers);
        // Promise 1 comes first: a history that needs no change goes as it came, even if its thinking was made for a view.
        const excused = ({ raw, stale, fault }) =>
          raw.toString() === body && (stale || fault.includes("bound to a different"));
        const arrived = upstream.requests.slice(before);
        const refused = arrived.filter((request) => (request.stale || request.fault) && !excused(request));
        expect([answer.error, refused.map(({ fault }) => fault ?? "stale")]).toEqual([undefined, []]);
        if (Number(answer.headers["x-pleat-tokens-received"]) < 1000) expect(upstream.seen()).toBe(body);
        const next = calls
          ? { role: "tool", tool_call_id: `call_${n}`, content: filler(size, n) }
          : user(filler(size, n));
        requests.push([...items, ...answer.echo, ...itemsOf([next])]);
      }

      await pleat.idle();
      upstream.requests.length = 0;
    });
    await fc.assert(property, runs(0.7));
  });
});
