// The conversation that every app has, and the model on the other side of it.
import { expect } from "vitest";
import { textOf } from "../support/chat-protocol.js";
import { filler, toolCall } from "../support/histories.js";
import { blocksOf } from "../support/messages-prompt.js";
import { inputOf, itemText } from "../support/responses-protocol.js";
import { stretchIn } from "../support/upstream.js";

export const WINDOW = 4000;
export const TURNS = 30;

export const questions = Array.from({ length: TURNS }, (_, n) => `Question ${n}. ${filler(100, n)}`);
export const pages = Array.from({ length: TURNS * 2 }, (_, n) => `Page ${n}. ${filler(220, 100 + n)}`);
const answerTo = (first: number, second: number) => `Read ${first} and ${second}. ${filler(160, 1000 + first)}`;
export const answers = questions.map((_, n) => answerTo(2 * n, 2 * n + 1));
export const tool = {
  name: "read_page",
  description: "Reads one page.",
  strict: true,
  parameters: {
    type: "object",
    properties: { page: { type: "integer" } },
    required: ["page"],
    additionalProperties: false,
  },
};

/** On Messages, one message holds both results. */
function textsOf(request): string[] {
  if (request.path !== "/v1/messages") return (request.body.messages ?? inputOf(request)).map(itemText);
  const blocks = request.body.messages.flatMap(({ content }) => blocksOf(content));
  return blocks.map((block) => block.text ?? textOf(block));
}

/** A model that reasons, reads two pages at once for each question, and answers from what it was sent. */
export function reply(request) {
  const texts = textsOf(request);
  const read = texts.slice(-2).flatMap((text) => /^Page (\d+)\./.exec(text)?.[1] ?? []);
  if (read.length === 2) return { reasoning_content: "Both are here.", content: answerTo(...read.map(Number)) };
  const n = questions.findIndex((question) => texts.at(-1).endsWith(question));
  const tool_calls = [2 * n, 2 * n + 1].map((page) => toolCall(`call_${page}`, tool.name, { page }));
  return { reasoning_content: "Two pages matter.", tool_calls };
}

/** A view that goes on from the cache has references where its client sent them, and the upstream has their items. */
function numbersIn(call): string[] {
  const body = call.body.input ? inputOf(call) : call.body;
  return stretchIn({ body }).match(/Read \d+(?= and \d)/g) ?? [];
}

/** The summariser has read each answer once, also where the client sent only a reference to it. */
export async function expectOneConversationReadOnce({ upstream, pleat }) {
  const read = upstream.summaries().flatMap(numbersIn);
  expect(read.length).toBeGreaterThan(TURNS - 6);
  expect(read).toEqual(read.map((_, n) => `Read ${2 * n}`));
  const conversations = (await pleat.get("/pleat/conversations")).json.data;
  expect(conversations).toHaveLength(1);
  expect(conversations[0].tokensReceived).toBeGreaterThan(5 * WINDOW);
}
