// OpenClaw's message shape, which its session files and its plugins use.

import { inlineImages } from "../dialects/media.js";
import type { Content } from "../history/message.js";
import { looksFailed } from "../history/outcomes.js";
import { pairResults } from "../history/pairs.js";
import { asList, asObject, asText, isObject, type JsonObject, parseJson } from "../json/values.js";

export type ContentBlock =
  | { type: "text"; text: string }
  | { type: "image"; data: string; mimeType: string }
  | { type: "thinking"; thinking: string }
  | { type: "toolCall"; id: string; name: string; arguments: JsonObject };

/** `timestamp` is in epoch milliseconds. A `custom` message is a system message in mid-history. */
export type AgentMessage = { timestamp: number } & (
  | { role: "user"; content: string | ContentBlock[] }
  | {
      role: "assistant";
      content: ContentBlock[];
      api: string;
      provider: string;
      model: string;
      usage: JsonObject;
      stopReason: string;
    }
  | { role: "toolResult"; toolCallId: string; toolName: string; content: ContentBlock[]; isError: boolean }
  | { role: "custom"; customType: string; content: string | ContentBlock[]; display: boolean }
);

/** What is known of a message beside what it says. `item` is its wire form, which holds any images. */
export interface MessageFacts {
  at: number;
  model: string;
  toolName?: string | undefined;
  item?: unknown;
}

const NO_COST = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

function mediaBlocks({ media }: Content, item: unknown): ContentBlock[] {
  if (media.length === 0) return [];
  const images = inlineImages(item).map((image): ContentBlock => ({ type: "image", ...image }));
  const unshown = media.length - images.length;
  return unshown > 0 ? [...images, { type: "text", text: `\n[${unshown} attached, not shown]` }] : images;
}

export function toAgentMessage(message: Content, { at: timestamp, model, toolName, item }: MessageFacts): AgentMessage {
  const { role, text, calls, reasoning } = message;
  const content: ContentBlock[] = [...(text ? [{ type: "text", text } as const] : []), ...mediaBlocks(message, item)];
  if (role === "user") return { role, content, timestamp };
  if (role === "system") return { role: "custom", customType: role, content, display: false, timestamp };
  if (role === "tool") {
    const toolCallId = message.callId ?? "";
    return { role: "toolResult", toolCallId, toolName: toolName ?? "", content, isError: looksFailed(text), timestamp };
  }
  if (reasoning) content.unshift({ type: "thinking", thinking: reasoning });
  for (const call of calls) content.push({ type: "toolCall", ...call, arguments: asObject(parseJson(call.arguments)) });
  const usage = { ...NO_COST, totalTokens: 0, cost: { ...NO_COST, total: 0 } };
  const stopReason = calls.length > 0 ? "toolUse" : "stop";
  return { role, content, api: "openai-completions", provider: "pleat", model, usage, stopReason, timestamp };
}

/** A run of messages, each result with the name of its tool. */
export function toAgentMessages(
  messages: readonly Content[],
  factsOf: (message: Content, index: number) => MessageFacts,
) {
  const pairs = pairResults(messages);
  return messages.map((message, index) => {
    const call = pairs.get(index)?.call;
    return toAgentMessage(
      { ...message, callId: call?.id ?? message.callId },
      { ...factsOf(message, index), toolName: call?.name },
    );
  });
}

/** The Chat Completions message that a model would get, or `undefined` where OpenClaw would send none. */
export function chatItemOf(value: unknown): JsonObject | undefined {
  const message = asObject(value);
  const blocks =
    typeof message.content === "string"
      ? [{ type: "text", text: message.content }]
      : asList(message.content).map(asObject);
  const ofType = (type: string) => blocks.filter((block) => block.type === type);
  const text = ofType("text")
    .map((block) => asText(block.text))
    .join("");
  const images = ofType("image").map(({ mimeType, data }) => ({
    type: "image_url",
    image_url: { url: `data:${asText(mimeType)};base64,${asText(data)}` },
  }));
  const content = images.length > 0 ? [...(text ? [{ type: "text", text }] : []), ...images] : text;
  switch (message.role) {
    case "user":
      return { role: "user", content };
    case "toolResult":
      return { role: "tool", tool_call_id: asText(message.toolCallId), content };
    case "assistant":
      return assistantItem(message, text, ofType("toolCall"), ofType("thinking"));
    case "system":
    case "custom":
    case "hookMessage":
      return { role: [message.role, message.customType].includes("system") ? "system" : "user", content };
    case "bashExecution":
      return message.excludeFromContext
        ? undefined
        : { role: "user", content: `$ ${asText(message.command)}\n${asText(message.output)}` };
    case "branchSummary":
    case "compactionSummary":
      return { role: "user", content: asText(message.summary) };
    default:
      return undefined;
  }
}

function assistantItem({ stopReason }: JsonObject, text: string, blocks: JsonObject[], thoughts: JsonObject[]) {
  // The calls of a reply that broke off were never run, so they have no results.
  const brokeOff = stopReason === "error" || stopReason === "aborted";
  if (brokeOff && text === "") return undefined;
  const calls = (brokeOff ? [] : blocks).map(({ id, name, arguments: given }) => ({
    id,
    type: "function",
    function: { name, arguments: JSON.stringify(isObject(given) ? given : {}) },
  }));
  const reasoning = thoughts.map(({ thinking }) => asText(thinking)).join("\n");
  return {
    role: "assistant",
    content: text === "" && calls.length > 0 ? null : text,
    ...(reasoning && { reasoning_content: reasoning }),
    ...(calls.length > 0 && { tool_calls: calls }),
  };
}
