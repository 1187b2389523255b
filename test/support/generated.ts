// Generated conversations, and each one as a history in any dialect.
import fc from "fast-check";
import { DIALECTS } from "./dialects.js";
import { assistant, BIG, filler, seeded, system, toolCall, user } from "./histories.js";
import { messagesTurn } from "./messages-shapes.js";

export const IMAGE = { type: "image_url", image_url: { url: `data:image/png;base64,${"iVBO".repeat(5000)}` } };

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
  /** Picks among the shapes that only one format has. */
  seed: fc.nat(),
});
export const turns = fc.array(turn, { minLength: 3, maxLength: 12, size: "max" });

/** Call ids repeat, as real ones do. */
const chatTurn = ({ asked, image, note, rounds, answer }, marked) => [
  user(image ? [{ type: "text", text: marked(asked) }, IMAGE] : marked(asked)),
  ...(note ? [system(marked("A note."))] : []),
  ...rounds.flatMap((calls) => [
    {
      ...assistant(null),
      tool_calls: calls.map(({ given }, n) =>
        toolCall(`call_${n}`, n ? "run" : "read", { given: marked(given), serial: BIG }),
      ),
    },
    ...calls.map(({ output }, n) => ({ role: "tool", tool_call_id: `call_${n}`, content: marked(output) })),
  ]),
  assistant(marked(answer)),
];

function responsesTurn(turn, marked, chance) {
  const reasoning = () => ({ type: "reasoning", summary: [], encrypted_content: marked("Sealed.") });
  return chatTurn(turn, marked).flatMap((message) => [
    ...(message.role === "assistant" && chance(0.3) ? [reasoning()] : []),
    ...DIALECTS.responses.items([message]).map((item) => (chance(0.2) ? { ...item, novel: BIG } : item)),
  ]);
}

/** Clients differ in what ties a result to its call: a name, an id, both, or only its place. */
function ollamaTurn(turn, marked, chance) {
  const [named, numbered] = [chance(0.5), chance(0.3)];
  const history = chatTurn(turn, marked);
  return DIALECTS.ollama.items(history).map(({ tool_name, ...item }, at) => {
    const { tool_calls, tool_call_id } = history[at];
    if (named && tool_name) item.tool_name = tool_name;
    if (numbered && tool_call_id) item.tool_call_id = tool_call_id;
    if (numbered && tool_calls) item.tool_calls = item.tool_calls.map((call, n) => ({ id: tool_calls[n].id, ...call }));
    if (tool_calls && chance(0.3)) delete item.content;
    if (item.role === "tool" && chance(0.1)) item.images = ["iVBO".repeat(500)];
    if (item.role === "assistant" && chance(0.3)) item.thinking = marked(filler(40));
    return chance(0.2) ? { ...item, novel: BIG } : item;
  });
}

const TURN_IN = { chat: chatTurn, responses: responsesTurn, messages: messagesTurn, ollama: ollamaTurn };

/** The items of each turn. Each text opens with a word that says whose it is. */
export function turnsIn(name: string, generated, owner = "any") {
  let count = 0;
  const marked = (words) => `mark_${owner}_${count++}x ${words}`;
  return generated.map((turn) => {
    const random = seeded(turn.seed);
    return TURN_IN[name](turn, marked, (odds) => random() < odds);
  });
}

export const marksIn = (value) => JSON.stringify(value).match(/mark_[a-z]+_\d+x/g) ?? [];

const isOutput = ({ role, type }) => role === "assistant" || type === "reasoning" || type === "function_call";

/** Where each reply begins. In Messages, one that follows another goes on from a pause. */
export const repliesIn = (name: string, items) =>
  items.flatMap((item, at) => (isOutput(item) && (name === "messages" || !isOutput(items[at - 1])) ? [at] : []));
