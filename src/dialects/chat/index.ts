import { boundReasoningFormats } from "../../../providers/index.js";
import type { Content, ToolCall } from "../../history/message.js";
import { encode, joinList, listBytes, memberBytes, withMembers } from "../../json/bytes.js";
import { asCount, asList, asObject, asText, isObject, type JsonObject } from "../../json/values.js";
import type { Dialect, Fields } from "../dialect.js";
import { blameIn, commonFields, compactionHint, errorIn, openAiConventions, roleOf } from "../openai.js";
import {
  attachMedia,
  cacheMarkOn,
  editParts,
  isSignedThinking,
  listWithout,
  oddContent,
  prependText,
  readParts,
  thoughtIn,
} from "../parts.js";
import { sse } from "../sse.js";
import { chatCompletion, chatNoticeWriter, chatReply, chatStream } from "./reply.js";

export const chat: Dialect = {
  ...openAiConventions,
  name: "chat",
  path: "chat/completions",
  listKey: "messages",
  capFields: ["max_tokens", "max_completion_tokens"],
  takesString: false,
  fields,
  content,
  items,
  edit,
  prepend: (item, text, cacheMark) => prependText(item, text, "text", cacheMark),
  attach: (item, sources) => attachMedia(item, sources, "text"),
  unbind,
  hint: { onlyForGateways: true, members: compactionHint, blame: blameIn },
  ask: ({ model, system, user, cap, capField, stream }) => ({
    model,
    messages: [...(system ? [{ role: "system", content: system }] : []), { role: "user", content: user }],
    ...(capField && { [capField]: cap }),
    ...(stream && { stream }),
  }),
  effort: (effort) => ({ reasoning_effort: effort }),
  thinking,
  reply: chatReply,
  stream: chatStream,
  closingMarks: ["[DONE]"],
  completion: chatCompletion,
  errorFrame: (body, otherwise) => sse.frame({ data: JSON.stringify({ error: errorIn(body, otherwise) }) }),
  noticeWriter: chatNoticeWriter,
};

function fields(request: JsonObject): Fields {
  const field = asCount(request.max_completion_tokens) ? "max_completion_tokens" : "max_tokens";
  const tokens = asCount(request[field]);
  const format = asObject(request.response_format);
  return {
    streamUsage: asObject(request.stream_options).include_usage === true,
    outputCap: tokens === undefined ? undefined : { field, tokens },
    instructions: "",
    ...commonFields(request, format, [request.tools, request.functions, format.json_schema]),
  };
}

function content(item: unknown): Content | undefined {
  if (!isObject(item) || typeof item.role !== "string") return undefined;
  const [role, parts] = [roleOf(item), readParts(item.content)];
  const { media, cacheMark = cacheMarkOn(item) } = parts;
  const text = parts.text || oddContent(item.content);
  if (role === "tool")
    return { role, text, media, cacheMark, calls: [], callId: asText(item.tool_call_id ?? item.name) };
  const signed = [...asList(item.thinking_blocks), ...asList(item.reasoning_details).filter(isBoundDetail)].map(
    asObject,
  );
  const calls = asList(item.tool_calls).map((call) => callOf(asObject(call)));
  // The deprecated form has no ids: its result names the function.
  if (isObject(item.function_call)) calls.push(callOf({ id: item.function_call.name, function: item.function_call }));
  return {
    role,
    text,
    media,
    calls,
    name: asText(item.name),
    seams: parts.seams,
    cacheMark,
    reasoning:
      asText(item.reasoning_content) ||
      asText(item.reasoning) ||
      [...parts.thinking, ...signed].map(thoughtIn).join(""),
    bound: signed.length > 0 || parts.thinking.some(isSignedThinking),
  };
}

/** Servers repeat one text in several of these, so the first is enough. */
function thinking(value: unknown): string {
  const item = asObject(value);
  const textIn = (held: unknown): string => {
    if (Array.isArray(held)) return held.map(textIn).join("");
    return isObject(held) ? textIn(held.thinking ?? held.text ?? held.summary) : asText(held);
  };
  const parts = asList(item.content).filter((part) => /thinking|reasoning/.test(asText(asObject(part).type)));
  const named = Object.keys(item).filter((name) => /reasoning|think/.test(name));
  return [parts, ...named.map((name) => item[name])].map(textIn).find((text) => text.trim() !== "") ?? "";
}

function callOf(call: JsonObject): ToolCall {
  const { name, arguments: given, input } = asObject(call.function ?? call.custom);
  return {
    id: asText(call.id),
    name: asText(name),
    arguments: isObject(given) ? JSON.stringify(given) : asText(given ?? input),
  };
}

function isBoundDetail(detail: unknown): boolean {
  return boundReasoningFormats.includes(asText(asObject(detail).format));
}

function items({ role, text, calls, callId }: Content): unknown[] {
  if (role === "tool") return [{ role, tool_call_id: callId, content: text }];
  if (calls.length === 0) return [{ role, content: text }];
  const toolCalls = calls.map(({ id, ...call }) => ({ id, type: "function", function: call }));
  return [{ role, content: text || null, tool_calls: toolCalls }];
}

function edit(item: Buffer, edited: Content): Buffer {
  const changes: JsonObject = {};
  const calls = listBytes(item, "tool_calls");
  const legacyCall = edited.calls[calls?.length ?? 0];
  if (calls) changes.tool_calls = joinList(calls.map((call, index) => editCall(call, edited.calls[index])));
  if (legacyCall) changes.function_call = { name: legacyCall.name, arguments: legacyCall.arguments };
  const thought = ["reasoning_content", "reasoning"].find(
    (key) => (memberBytes(item, key)?.length ?? 0) > "null".length,
  );
  if (thought && edited.reasoning) changes[thought] = edited.reasoning;
  return withMembers(editParts(item, "content", edited, "text"), changes);
}

function editCall(call: Buffer, edited: ToolCall | undefined): Buffer {
  const [kind, key] = memberBytes(call, "custom") ? ["custom", "input"] : ["function", "arguments"];
  const inner = memberBytes(call, kind);
  return inner && edited ? withMembers(call, { [kind]: withMembers(inner, { [key]: edited.arguments }) }) : call;
}

function unbind(item: Buffer): Buffer {
  const parts = listBytes(item, "content") && (listWithout(item, "content", isSignedThinking) ?? encode(""));
  return withMembers(item, {
    thinking_blocks: undefined,
    reasoning_details: listWithout(item, "reasoning_details", isBoundDetail),
    ...(parts && { content: parts }),
  });
}
