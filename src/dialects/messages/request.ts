// What stands beside the messages in a request.
import { ApiError } from "../../errors.js";
import type { ModelTokens } from "../../history/tokens.js";
import { encode, joinList, memberBytes, parseBytes, withMembers } from "../../json/bytes.js";
import { asCount, asList, asObject, asText, isObject, type JsonObject } from "../../json/values.js";
import type { Dialect, Fields } from "../dialect.js";
import { cacheMarkOn } from "../parts.js";
import { routingIn } from "../routing.js";
import { blocksOf } from "./blocks.js";

/** A first system block that opens so is no part of the prompt: the provider takes it out, with all text in it. */
const ATTRIBUTION = "x-anthropic-billing-header:";
/** They go on with this very request, and would be refused or misread in a call of Pleat's own. */
const OF_THIS_REQUEST = "container compaction thread resumption diagnostics fallbacks fallback_credit_token".split(" ");
const READS_MORE = /search|fetch|code_execution|mcp|advisor/;
const SMALLEST_THINKING_BUDGET = 1024;
const MISSES_THINKING = /must start with a thinking block|expected .?thinking.? or .?redacted_thinking/i;

const isAttribution = (block: unknown) => asText(asObject(block).text).startsWith(ATTRIBUTION);
/** Where the prompt begins among the system blocks. A large first block is not parsed to learn that. */
const promptStart = ([first]: readonly Buffer[]) =>
  first?.includes(ATTRIBUTION) && isAttribution(parseBytes(first)) ? 1 : 0;
const memberOf = (request: Buffer, key: string) => asObject(parseBytes(memberBytes(request, key) ?? encode(null)));

export function fields(request: JsonObject): Fields | undefined {
  if (asObject(request.thread).type === "continue") return undefined;
  const { system, max_tokens: tokens, thinking } = request;
  const [tools, config] = [asList(request.tools).map(asObject), asObject(request.output_config)];
  const format = config.format ?? request.output_format;
  const said = asList(system).flatMap((block) => (isAttribution(block) ? [] : asText(asObject(block).text)));
  // A deferred tool is in the prompt only once a result has named it. A cache mark may move, and changes nothing.
  const definitions = tools.flatMap(({ cache_control: _mark, ...tool }) => (tool.defer_loading ? [] : tool));
  const thinks = isObject(thinking) && thinking.type !== "disabled";
  const adaptive = asObject(thinking).type === "adaptive";
  return {
    model: asText(request.model),
    stream: request.stream === true,
    streamUsage: true,
    outputCap: tokens === 0 || asCount(tokens) ? { field: "max_tokens", tokens: Number(tokens) } : undefined,
    instructions: asText(system) || said.join("\n"),
    tools: [...definitions, ...(format ? [format] : [])].map((one) => JSON.stringify(one)).join("\n"),
    deferredTools: tools.flatMap((tool) => (tool.defer_loading ? asText(tool.name) : [])),
    structured: Boolean(format) || ["any", "tool"].includes(asText(asObject(request.tool_choice).type)),
    hinted: "context_management" in request,
    setsStore: false,
    cacheMark: cacheMarkOn(request),
    searches: tools.some(({ type }) => READS_MORE.test(asText(type))) || editsOf(request).some(shortensPrompt),
    routing: routingIn(Object.fromEntries(Object.entries(request).filter(([name]) => !OF_THIS_REQUEST.includes(name)))),
    reasoning: {
      effort: thinks ? asText(config.effort) || "high" : "",
      members: adaptive ? { thinking, ...(config.effort ? { output_config: { effort: config.effort } } : {}) } : {},
    },
  };
}

/** The official libraries' tool runners and threads keep the history too, and send it when the server has lost it. */
export function historyWanted(headers: Readonly<Record<string, unknown>>): ApiError | undefined {
  if (!asText(headers["x-stainless-helper"]).includes("message-thread")) return undefined;
  return new ApiError(404, "thread_not_found", "Pleat folds only a history that it is sent. Send the whole history.");
}

const editsOf = ({ context_management: given }: JsonObject) => asList(asObject(given).edits).map(asObject);
const shortensPrompt = ({ type }: JsonObject) => asText(type).startsWith("clear_tool_uses");

/** An edit that clears thinking is refused where there is none. */
function thinkingOff(request: Buffer): JsonObject {
  const management = memberOf(request, "context_management");
  const edits = asList(management.edits).filter((edit) => !asText(asObject(edit).type).startsWith("clear_thinking"));
  return {
    thinking: { type: "disabled" },
    context_management: edits.length > 0 ? { ...management, edits } : undefined,
  };
}

export const withoutThinking = (request: Buffer, refusal: string) =>
  MISSES_THINKING.test(refusal) ? thinkingOff(request) : undefined;

/** The cap must stay above the budget for thinking. */
export function capped(request: Buffer, cap: ModelTokens): JsonObject {
  const thinking = memberOf(request, "thinking");
  if ((asCount(thinking.budget_tokens) ?? 0) < cap) return { max_tokens: cap };
  if (cap <= SMALLEST_THINKING_BUDGET) return { max_tokens: cap, ...thinkingOff(request) };
  return { max_tokens: cap, thinking: { ...thinking, budget_tokens: Math.max(SMALLEST_THINKING_BUDGET, cap >> 1) } };
}

export function prependSystem(text: string, messages: readonly Buffer[], request: Buffer) {
  const blocks = blocksOf(request, "system");
  const at = promptStart(blocks);
  const own = encode({ type: "text", text: blocks.length > at ? `${text}\n\n` : text });
  return { messages: [...messages], members: { system: joinList(blocks.toSpliced(at, 0, own)) } };
}

export const system: Dialect["system"] = {
  items(request) {
    const blocks = blocksOf(request, "system");
    const said = blocks.slice(promptStart(blocks));
    return said.length > 0 ? [withMembers(encode({ role: "system" }), { content: joinList(said) })] : [];
  },
  members(items) {
    const blocks = items.flatMap((item) => blocksOf(item));
    return blocks.length > 0 ? { system: joinList(blocks) } : {};
  },
};
