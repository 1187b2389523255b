const WORDS =
  `river stone garden window market letter bridge winter candle forest meadow harbour pencil ladder basket mirror
  valley engine orange circle silver cotton castle button island pepper rabbit thunder kitchen morning`.split(/\s+/);

/** Numbers in [0, 1) that follow from the seed. */
export function seeded(seed: number) {
  let state = seed;
  return () => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return Math.imul(state ^ (state >>> 15), 0x2c1b3c6d) / 2 ** 32 + 0.5;
  };
}

/** Prose of about this many tokens, with no identifier, rule or fact in it. */
export function filler(tokens: number, seed = 0): string {
  const random = seeded(seed + 1);
  const word = (_, at) => WORDS[Math.floor(random() * WORDS.length)] + (at % 12 === 11 ? "." : "");
  return Array.from({ length: Math.ceil(tokens * 0.92) }, word).join(" ");
}

export const system = (content) => ({ role: "system", content });
export const user = (content) => ({ role: "user", content });
export const assistant = (content) => ({ role: "assistant", content });

export const toolCall = (id: string, name: string, given = {}) => ({
  id,
  type: "function",
  function: { name, arguments: JSON.stringify(given) },
});

/** An assistant's call and its result. */
export const toolRound = (id: string, name: string, given, output) => [
  { role: "assistant", content: null, tool_calls: [toolCall(id, name, given)] },
  { role: "tool", tool_call_id: id, content: output },
];

/** Finished exchanges of about `tokens` each. Their messages open with `Question n.` and `Answer n.` */
export function exchanges(count: number, tokens = 200, seed = 0) {
  return Array.from({ length: count }, (_, n) => [
    user(`Question ${n}. ${filler(tokens / 2, seed * 10_000 + n * 2)}`),
    assistant(`Answer ${n}. ${filler(tokens / 2, seed * 10_000 + n * 2 + 1)}`),
  ]).flat();
}

/** A promise that the test resolves when it chooses. */
export function gate() {
  let open: (value?: unknown) => void;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { opened, open };
}

/** An integer that no JavaScript number holds. `withBigIntegers` writes it out, and parsing rounds it to `BIG` again. */
const BIG_DIGITS = "12345678901234567891";
export const BIG = Number(BIG_DIGITS);
export const withBigIntegers = (body, indent?) => JSON.stringify(body, null, indent).replaceAll(`${BIG}`, BIG_DIGITS);
