// Anthropic's prompt cache: the rules for its marks, and what a request reads and writes. Nothing expires.
import { entriesOf, hashOf, isThinking, promptOf, withInner } from "./messages-prompt.js";

const MOST_MARKS = 4;
const LOOKBACK = 20;

const takesMark = (block) => !isThinking(block) && block.text !== "";

/** Every mark of a request, in the order of the prompt. */
export const marksOf = (body) =>
  [...entriesOf(body).flatMap(({ block }) => withInner(block)), body].flatMap((own) => own.cache_control ?? []);

export function markFault(body): string | undefined {
  const marks = marksOf(body);
  if (marks.length > MOST_MARKS)
    return `A maximum of ${MOST_MARKS} blocks with cache_control may be provided. Found ${marks.length}.`;
  if (marks.some(({ type, ttl = "5m" }) => type !== "ephemeral" || !["5m", "1h"].includes(ttl)))
    return "cache_control: Input should be 'ephemeral', with a ttl of '5m' or '1h'";
  const wrong = entriesOf(body).find(({ block }) =>
    withInner(block).some((own) => own.cache_control && !takesMark(own)),
  );
  if (wrong) return `${wrong.place}: cache_control cannot be set for thinking or empty text blocks`;
  const short = marks.findIndex(({ ttl }) => ttl !== "1h");
  return short >= 0 && marks.slice(short).some(({ ttl }) => ttl === "1h")
    ? "a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block"
    : undefined;
}

/** Reads the longest prefix that an earlier mark wrote within reach of a mark, then writes at each mark. */
export function useCache({ body, headers }, written: Set<string>) {
  const prompt = promptOf(body);
  // A change of these two spoils the cache of the messages, and not that of the tools or the system text.
  const settings = JSON.stringify([body.tool_choice, body.thinking]);
  let [hash, tokens] = [hashOf(body.model, headers["x-api-key"] ?? headers.authorization ?? ""), 0];
  const prefixes = prompt.map((entry) => {
    hash = hashOf(hash, entry.hash, entry.place.startsWith("messages") ? settings : "");
    tokens += entry.tokens;
    return { hash, tokens };
  });
  const automatic = body.cache_control ? prompt.findLastIndex(({ block }) => takesMark(block)) : -1;
  const marked = prompt.flatMap(({ block }, at) =>
    at === automatic || withInner(block).some((own) => own.cache_control) ? [at] : [],
  );
  const reached = marked.flatMap((at) => prefixes.slice(Math.max(0, at + 1 - LOOKBACK), at + 1));
  const read = Math.max(0, ...reached.filter((own) => written.has(own.hash)).map((own) => own.tokens));
  for (const at of marked) written.add(prefixes[at].hash);
  return { read, written: (prefixes[marked.at(-1)]?.tokens ?? 0) - read };
}
