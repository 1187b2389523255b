import { expect, test } from "vitest";
import { thread } from "../responses/client.js";
import { filler, system } from "../support/histories.js";
import { rig } from "../support/pleat.js";

const WINDOW = 8000;
const CLIENTS = {
  chat: (pleat, max_tokens) => pleat.conversation({ max_tokens }),
  responses: (pleat, max_output_tokens) => thread(pleat, { max_output_tokens }),
};

/** Three windows of chat, with a tokenizer whose ratio wanders by a tenth. */
async function run(dialect: string, cap: number, countsOutput: boolean) {
  const { upstream, pleat } = await rig({ window: WINDOW, script: { countsOutput } });
  const { say } = CLIENTS[dialect](pleat, cap);
  for (let turn = 0; turn < 40; turn++) {
    upstream.script.ratio = turn % 3 === 2 ? 1.1 : 1;
    expect((await say(filler(500, turn))).status).toBe(200);
  }
  const answered = upstream.turns().filter(({ answered }) => answered);
  return {
    refusals: upstream.turns().length - answered.length,
    peak: Math.max(...answered.map(({ tokens }) => tokens)) / WINDOW,
    smallestCap: Math.min(...answered.map(({ body }) => body.max_tokens ?? body.max_output_tokens)),
  };
}

test.each([
  ["chat", 7800],
  ["chat", 32_000],
  ["responses", 7800],
])("on %s, a cap of %i is lowered after one refusal, and leaves prompts most of the window", async (dialect, cap) => {
  const { refusals, peak, smallestCap } = await run(dialect, cap, true);
  expect(refusals).toBe(1);
  expect(peak).toBeGreaterThan(0.65);
  expect(smallestCap).toBeGreaterThan(WINDOW / 10);
});

test("where the upstream does not count such a cap, it goes as it came, and costs no more of the window", async () => {
  const { peak, smallestCap } = await run("chat", 32_000, false);
  expect(peak).toBeGreaterThan(0.65);
  expect(smallestCap).toBe(32_000);
});

test.each([true, false])(
  "a refusal with no figures lowers the cap of later turns too (window known: %s)",
  async (known) => {
    const overflow = () => [400, { error: { message: "Your input exceeds the context window of this model." } }];
    const { pleat, upstream } = await rig({ window: WINDOW, known, script: { overflow } });
    const { say } = CLIENTS.chat(pleat, 16_000);
    for (let turn = 0; turn < 5; turn++) expect((await say(filler(500, turn))).status).toBe(200);
    expect(upstream.turns()).toHaveLength(6);
  },
);

test.each([
  [
    "gives only a lower bound for the prompt",
    7900,
    (cap) =>
      `The maximum context length is ${WINDOW} tokens. However, you requested ${cap} output tokens and your prompt contains at least ${WINDOW - cap + 1} input tokens.`,
  ],
  ["has no figures", 5700, () => "Please reduce the length of the messages or completion."],
])("where the estimate is too low and the refusal %s, the cap gives way and not the window", async (_, cap, say) => {
  const overflow = (_request, _window, sent) => [400, { error: { message: say(sent) } }];
  const { pleat } = await rig({ window: WINDOW, script: { ratio: 1.4, overflow } });
  const chat = pleat.conversation({ max_tokens: cap, messages: [system(filler(2000))] });
  for (let turn = 0; turn < 3; turn++)
    expect(await chat.say("Go on.")).toMatchObject({ status: 200, headers: { "x-pleat-window": `${WINDOW}` } });
});

test("a cap that can be honoured always is", async () => {
  const { pleat, upstream } = await rig({ window: WINDOW });
  const { say } = CLIENTS.chat(pleat, 3000);
  for (let turn = 0; turn < 20; turn++) await say(filler(500, turn));
  expect(upstream.turns().map(({ body }) => body.max_tokens)).toEqual(Array(20).fill(3000));
});
