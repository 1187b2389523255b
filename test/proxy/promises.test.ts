// The design's promises over generated histories.
import fc from "fast-check";
import { expect, test } from "vitest";
import { alternationFault, textOf } from "../support/chat-protocol.js";
import { assistant, filler, system, toolCall, user } from "../support/histories.js";
import { rig } from "../support/pleat.js";
import { RUNS, SEED } from "../support/runs.js";
import { refuseStale, thinkingFor } from "../support/signing.js";
import { sendJson, summaryOf } from "../support/upstream.js";

const runs = (times) => ({ seed: SEED, numRuns: Math.ceil(RUNS * times), endOnFailure: true });
const IMAGE = { type: "image_url", image_url: { url: `data:image/png;base64,${"iVBO".repeat(5000)}` } };

const size = fc.oneof(
  { weight: 12, arbitrary: fc.integer({ min: 1, max: 400 }) },
  { weight: 1, arbitrary: fc.integer({ min: 2000, max: 12_000 }) },
);
// Characters of two code units, beside all that the ledger and recall quote.
const astralPiece = fc.constantFrom(
  "😬",
  "𝗌𝗂𝗀𝗇 𝗎𝗉 ",
  "𠮷",
  "a",
  " ",
  "\n",
  " https://example.com/j2",
  "Never use ",
  ". I like ",
);
const astralText = ([tokens, pieces]) => pieces.join("").repeat(Math.ceil(tokens / pieces.length / 4));
const text = fc.oneof(
  { weight: 4, arbitrary: fc.tuple(size, fc.nat(999)).map(([tokens, seed]) => filler(tokens, seed)) },
  { weight: 1, arbitrary: size.map((tokens) => "今天的会议改到下午三点😀。".repeat(Math.ceil(tokens / 10))) },
  { weight: 1, arbitrary: fc.tuple(size, fc.array(astralPiece, { minLength: 3, maxLength: 9 })).map(astralText) },
);
const round = fc.array(fc.record({ given: text, output: text }), { minLength: 1, maxLength: 3 });
const turn = fc.record({
  asked: text,
  image: fc.nat(9).map((n) => n === 0),
  note: fc.nat(9).map((n) => n === 0),
  prefill: fc.nat(3).map((n) => n === 0),
  rounds: fc.array(round, { maxLength: 3 }),
  answer: text,
});
const turns = fc.array(turn, { minLength: 3, maxLength: 12, size: "max" });

/** Each message carries a word that says whose it is. Call ids repeat, as real ones do. */
function historyOf(generated, owner = "any") {
  let count = 0;
  const marked = (words) => `mark_${owner}_${count++}x ${words}`;
  return generated.flatMap(({ asked, image, note, rounds, answer }) => [
    user(image ? [{ type: "text", text: marked(asked) }, IMAGE] : marked(asked)),
    ...(note ? [system(marked("A note."))] : []),
    ...rounds.flatMap((calls) => [
      {
        ...assistant(null),
        tool_calls: calls.map(({ given }, n) => toolCall(`call_${n}`, "run", { given: marked(given) })),
      },
      ...calls.map(({ output }, n) => ({ role: "tool", tool_call_id: `call_${n}`, content: marked(output) })),
    ]),
    assistant(marked(answer)),
  ]);
}

const requestsOf = (history) => history.flatMap(({ role }, at) => (role === "assistant" ? [history.slice(0, at)] : []));
const marksIn = (value) => JSON.stringify(value).match(/mark_[a-z]+_\d+x/g) ?? [];
let tenants = 0;
const newTenant = () => ({ authorization: `Bearer sk-${tenants++}` });

test.each([true, false])("promise 2: a valid history stays valid (window known: %s)", async (known) => {
  const { upstream, pleat } = await rig({ window: 4000, known, script: { alternation: true } });
  await fc.assert(
    fc.asyncProperty(turns, async (generated) => {
      const headers = newTenant();
      for (const [n, asked] of requestsOf(historyOf(generated)).entries()) {
        const history = generated[n % generated.length].prefill ? [...asked, assistant("Well,")] : asked;
        expect(alternationFault(history)).toBeUndefined();
        const messages = [system("Be brief."), ...history];
        const answer = await pleat.chat({ messages, extra: { kept: true } }, headers);
        expect(answer.json.error).toBeUndefined();
        const { body } = upstream.turns().at(-1);
        expect([body.extra, body.messages[0]]).toEqual([{ kept: true }, messages[0]]);
        expect(upstream.seen()).not.toContain("\ufffd");
        expect(body.messages.length).toBeGreaterThan(history === asked ? 1 : 2);
        if (answer.headers["x-pleat-degraded"]) continue;
        const live = asked.findLast(({ role }) => role !== "system");
        expect(upstream.seen()).toContain(JSON.stringify(Array.isArray(live.content) ? IMAGE : live.content).slice(1));
        // All but the message that the checkpoint joins, and the one that takes recalled quotes.
        const opener = body.messages.findIndex(({ role }) => role === "user");
        for (const [back, sent] of body.messages
          .slice(opener + 1)
          .reverse()
          .entries()) {
          const original = messages.at(-1 - back);
          if (sent.role === "user") expect(textOf(sent).endsWith(textOf(original))).toBe(true);
          else expect(sent).toEqual(original);
        }
      }
      expect(upstream.faults()).toEqual([]);
      upstream.requests.length = 0;
    }),
    runs(1),
  );
});

test("promise 4: a request gets only text from its tenant and from messages that it presents", async () => {
  const echo = ({ body, headers }) =>
    [...new Set(marksIn(body))].slice(-40).join(" ").concat(` for ${headers.authorization}.`);
  const script = { summary: (request) => summaryOf(echo(request)), "memory-flush": (request) => `- ${echo(request)}` };
  const { upstream, pleat } = await rig({ window: 4000, script });
  await fc.assert(
    fc.asyncProperty(turns, turns, fc.nat(), async (first, second, place) => {
      const [ours, theirs] = [newTenant(), newTenant()];
      const main = historyOf(first, "main");
      const userPlaces = main.flatMap(({ role }, at) => (role === "user" ? [at] : []));
      const branch = [...main.slice(0, userPlaces[place % userPlaces.length]), ...historyOf(second, "branch")];
      const visits = [
        [main, ours],
        [branch, ours],
        [main, theirs],
      ];
      for (const [history, headers] of visits) {
        for (const messages of requestsOf(history).filter((_, at) => at % 3 === 0)) {
          await pleat.chat(messages, { ...headers, "x-conversation-id": "shared" });
          const presented = new Set(marksIn(messages));
          expect(marksIn(upstream.seen()).filter((mark) => !presented.has(mark))).toEqual([]);
          expect(upstream.seen()).not.toContain(`${(headers === ours ? theirs : ours).authorization}.`);
        }
      }
      upstream.requests.length = 0;
    }),
    runs(0.5),
  );
});

test("promise 7: every retry is smaller, there are at most three, and the end is an answer or a clear 400", async () => {
  const { upstream, pleat } = await rig();
  const wordings = fc.constantFrom(
    () => "The input exceeds the context window of this model.",
    (tokens, window) => `prompt is too long: ${tokens} tokens > ${window} maximum`,
    (_tokens, window) => `This model's maximum context length is ${window * 3} tokens.`,
    (tokens) => `prompt is too long: ${tokens * 100} tokens > 7 maximum`,
  );
  await fc.assert(
    fc.asyncProperty(turns, fc.integer({ min: 0, max: 6000 }), wordings, async (generated, window, wording) => {
      upstream.script.window = window;
      upstream.script.overflow = ({ tokens }) => [400, { error: { message: wording(tokens, window) } }];
      upstream.script.intercept = ({ method }, response) => method === "GET" && sendJson(response, 404, {});
      const answer = await pleat.chat(historyOf(generated).slice(0, -1), newTenant());
      const sizes = upstream.turns().map(({ tokens }) => tokens);
      expect([1, 2, 3, 4]).toContain(sizes.length);
      for (const [at, next] of sizes.slice(1).entries()) expect(next).toBeLessThan(sizes[at]);
      expect(upstream.faults()).toEqual([]);
      if (answer.status !== 200)
        expect([answer.status, answer.json.error.code]).toEqual([400, "context_length_exceeded"]);
      await pleat.idle();
      upstream.requests.length = 0;
    }),
    runs(2),
  );
});

const move = fc.record({
  rewind: fc.oneof(fc.constant(0), fc.constant(0), fc.constant(0), fc.nat(30)),
  size: fc.integer({ min: 5, max: 900 }),
  calls: fc.boolean(),
});

test("promises 1, 2 and 9: on any branch, a small history goes as it came, and no stale thinking is sent", async () => {
  const contextPruning = { mode: "cache-ttl", softTrim: { maxChars: 200, headChars: 50, tailChars: 50 } };
  const config = { agents: { defaults: { contextPruning } } };
  const { upstream, pleat } = await rig({ window: 4000, config, script: { intercept: refuseStale } });
  await fc.assert(
    fc.asyncProperty(fc.array(move, { minLength: 25, maxLength: 40 }), async (moves) => {
      const headers = { ...newTenant(), "x-conversation-id": "branching" };
      const requests = [[user("Begin.")]];
      for (const [n, { rewind, size, calls }] of moves.entries()) {
        const messages = requests.at(-1 - rewind) ?? requests[0];
        const said = calls ? { tool_calls: [toolCall(`call_${n}`, "run")] } : { content: `Reply ${n}.` };
        upstream.script.reply = (request) => ({ ...thinkingFor(request), ...said });
        const answer = await pleat.chat(messages, headers);
        expect(answer.status).toBe(200);
        if (Number(answer.headers["x-pleat-tokens-received"]) < 1000)
          expect(upstream.turns().at(-1).body.messages).toEqual(messages);
        const next = calls
          ? { role: "tool", tool_call_id: `call_${n}`, content: filler(size, n) }
          : user(filler(size, n));
        requests.push([...messages, answer.message, next]);
      }
      expect(upstream.turns().filter(({ stale }) => stale)).toHaveLength(0);
      await pleat.idle();
      upstream.requests.length = 0;
    }),
    runs(0.7),
  );
});
