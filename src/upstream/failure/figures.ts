import type { ErrorBody } from "./body.js";
import { OUTPUT_CAP, WINDOW } from "./wordings.js";

/** The token counts that an error states. */
export interface Figures {
  limit: number | undefined;
  /** The limit again, but only where the error calls it the window. */
  window: number | undefined;
  /** Messages and tools, where it is a real count. */
  input: number | undefined;
  /** The request's output cap. */
  output: number | undefined;
}

const raw = String.raw;
/** A whole number that is not part of a name, a decimal or a size in other units. */
const figure = (name: string) =>
  raw`(?<![\w.-])(?<${name}>\d{1,9}k?)(?!\w|\.\d| ?(?:bytes|char|[kmg]i?b\b|items|字符|字节))`;
/** A figure that goes on to exceed something is not the limit, whatever it is called. */
const LIMIT = raw`${figure("limit")}(?!(?: tokens)?\)? ?(?:>|must |cannot |exceeds |is (?:greater|larger|longer)))`;
const INPUT = figure("input");
const OUTPUT = figure("output");
const TOTAL = figure("total");
/** The small words between a name and its value. "by" is not one: it brings in the excess. */
const IS = raw`(?:[ :=(]|\b(?:is|of|was|only|just|about|at|set to|limited to|allowed|tokens?|limit|length|size|count|(?:for|of) (?:(?:this|the) model|[a-z][\w./:-]{1,60}(?= is )))\b|为|是|限制|长度|数){0,14}`;
const compile = (...patterns: (string | RegExp)[]) => patterns.map((pattern) => new RegExp(pattern));

const NAMED_WINDOW = new RegExp(`${WINDOW}${IS}${LIMIT}`);

/** For each figure the first pattern that matches wins, so the most specific stand first. */
const PATTERNS = compile(
  raw`${INPUT} ?\+ ?${OUTPUT} ?> ?${LIMIT}`,
  raw`${INPUT} \+ ${OUTPUT}`,
  raw`n_keep: ?${INPUT} ?>=`,
  NAMED_WINDOW,
  `${LIMIT}[ -](?:tokens? )?(?:maximum|max\\b|limit|${WINDOW})`,
  raw`(?:<=?|less than(?: or equal to)?|fewer than|at most|up to|cannot exceed|not exceed|no more than|only (?:handle|accept|support)s?)${IS}${LIMIT}`,
  raw`(?<!exceeds )(?:limit|maximum|\bmax|allowed|上限|限制|最大)${IS}${LIMIT}`,
  raw`exceeds (?:limit|maximum|max)(?: of| is|:)? ${LIMIT}`,
  raw`\d(?: tokens)?\)? ?>=? ?${LIMIT}`,
  raw`(?:exceeds?|exceeded|(?:longer|more|greater|larger) than|超过|超出) ?${LIMIT}`,

  `${OUTPUT}(?: tokens)? (?:in|for) the (?:completion|output)`,
  `${OUTPUT} (?:output tokens|completion tokens|${OUTPUT_CAP})`,
  `${OUTPUT_CAP}(?: is too large)?${IS}${OUTPUT}`,

  `${INPUT}(?: tokens)? (?:in|from|of) (?:the |your )?(?:messages|prompt|text input|input)`,
  `(?<!(?:maximum|max|limit|most|than) (?:of |is )?)${INPUT} (?:inputs?|prompt) tokens`,
  `(?:resulted in|(?:prompt|request|input|messages?|conversation) (?:contains?|has|have|uses?)|keep the first|current length is)${IS}${INPUT}`,
  raw`(?<!(?:max|maximum|allowed|supported)[ _])(?:\b(?:prompt|input|request|messages?|conversation|tokens? count)|输入)(?:_tokens|_length)?(?:(?: is)? too long)?${IS}${INPUT}`,
  raw`${INPUT}(?: tokens)?\)? ?>=? ?\d+(?!\d| -)`,
  raw`(?:requested|total|\bgot|received|actual|当前|实际)(?: a total)?${IS}${TOTAL}`,
);
const EXTRA_INPUT = /(\d{1,9}) (?:in the (?:functions|tools)|of (?:tool|image|audio|file) input)/g;
/** The count stopped at the first token too many, so it says nothing of the prompt's size. */
const LOWER_BOUND = /(?:at least|upper bound for) \d+ (?:input )?tokens/;
/** Smaller numbers are status codes, indices and counts of other things. */
const SMALLEST_WINDOW = 128;

/** `ownWordings` are providers' patterns, which name their groups as the ones here do. */
export function readFigures({ messages, figures }: ErrorBody, ownWordings: readonly RegExp[]): Figures {
  const text = messages.join(". ");
  const found = new Map<string, number>();
  for (const pattern of [...ownWordings, ...PATTERNS]) {
    for (const [name, digits] of Object.entries(pattern.exec(text)?.groups ?? {})) {
      const value = Number.parseInt(digits, 10) * (digits.endsWith("k") ? 1000 : 1);
      if (!found.has(name) && value >= (name === "limit" ? SMALLEST_WINDOW : 1)) found.set(name, value);
    }
  }

  const limit = figures.get("n_ctx") ?? found.get("limit");
  const output = found.get("output");
  const total = found.get("total");
  const stated = found.get("input");
  // Keyed by their text, as some bodies repeat the message.
  const extra = new Map([...text.matchAll(EXTRA_INPUT)].map(([part, digits]) => [part, Number(digits)]));
  const remainder = total && output && total > output ? total - output : undefined;
  const input = stated ? [...extra.values()].reduce((sum, part) => sum + part, stated) : remainder;
  return {
    limit,
    window: NAMED_WINDOW.test(text) ? limit : undefined,
    input: figures.get("n_prompt_tokens") ?? (LOWER_BOUND.test(text) ? undefined : input),
    output,
  };
}
