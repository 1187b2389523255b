// A Messages request as the model reads it: one run of blocks, whatever the messages that they came in.
import { hash } from "node:crypto";
import { tokensIn } from "./tokens.js";

const IMAGE_TOKENS = 1200;
const PAGE_TOKENS = 2000;

export const blocksOf = (content) =>
  typeof content === "string" ? [{ type: "text", text: content }] : (content ?? []);
export const isThinking = ({ type }) => type === "thinking" || type === "redacted_thinking";
export const isServerResult = ({ type }) => type.endsWith("_tool_result");
export const hashOf = (...texts: string[]) => hash("sha256", texts.join("\n"), "base64url");

/** A block, and the blocks inside it if it is a result. */
export const withInner = (block) => [...(block.type === "tool_result" ? blocksOf(block.content) : []), block];

/** What stays the same when a mark moves, keys change places, or a string becomes a block. */
function normal({ cache_control: _, ...block }) {
  if (block.type === "tool_result") block.content = blocksOf(block.content).map(normal);
  return Object.entries(block).sort(([one], [other]) => (one < other ? -1 : 1));
}

function blockTokens(block): number {
  if (block.type === "text") return tokensIn(block.text);
  if (block.type === "thinking") return tokensIn(block.thinking);
  if (block.type === "image") return IMAGE_TOKENS;
  if (block.type === "document") return block.source.type === "text" ? tokensIn(block.source.data) : PAGE_TOKENS;
  if (block.type === "tool_use") return 3 + tokensIn(block.name + JSON.stringify(block.input));
  if (block.type === "tool_result") return blocksOf(block.content).reduce((sum, own) => sum + blockTokens(own), 3);
  if (block.type === "compaction") return tokensIn(block.content ?? "");
  return tokensIn(JSON.stringify({ ...block, cache_control: undefined }));
}

export const entryOf = (role: string, block, place = role) => ({
  role,
  block,
  place,
  hash: hashOf(role, JSON.stringify(normal(block))),
});

/** Every block in the order of the prompt, which is tools, system, messages. */
export const entriesOf = ({ tools = [], system, messages }) => [
  ...tools.map((tool) => ({ role: "tools", block: tool, place: "tools" })),
  ...blocksOf(system || []).map((block) => ({ role: "prompt", block, place: "system" })),
  ...messages.flatMap(({ role, content }, at) =>
    blocksOf(content).map((block, n) => ({ role, block, place: `messages.${at}.content.${n}` })),
  ),
];

const prompts = new WeakMap();

/** The blocks that count, each with its hash and tokens. Messages before the newest compaction block do not. */
export function promptOf(body) {
  if (!prompts.has(body)) {
    const all = entriesOf(body);
    const from = all.findLastIndex(({ block }) => block.type === "compaction");
    const live = all.filter(({ place }, at) => at >= from || !place.startsWith("messages"));
    const counted = ({ role, block, place }, at) => ({
      ...entryOf(role, block, place),
      tokens: blockTokens(block) + (role === live[at - 1]?.role ? 0 : 3),
    });
    prompts.set(body, live.map(counted));
  }
  return prompts.get(body);
}
