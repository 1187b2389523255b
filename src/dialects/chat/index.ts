import { boundReasoningFormats } from "../../../providers/index.js";
import type { Content, ToolCall } from "../../history/message.js";
import { encode, joinList, listBytes, memberBytes, withMembers } from "../../json/bytes.js";
import { asCount, asList, asObject, asText, isObject, type JsonObject } from "../../json/values.js";
import type { Dialect, Fields } from "../dialect.js";
import { blameIn, commonFields, compactionHint, errorIn, openAiConventions } from "../openai.js";
import { editParts, isThinkingPart, listWithout, prependText, readParts } from "../parts.js";
import { sse } from "../sse.js";
import { chatCompletion, chatNoticeWriter, chatReply, chatStream } from "./reply.js";

const ROLES = new Map<unknown, Content["role"]>([
  ["system", "system"],
  ["developer", "system"],
  ["user", "user"],
  ["assistant", "assistant"],
  ["tool", "tool"],
  ["function", "tool"],
]);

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
  prepend: (item, text) => prependText(item, text, "text"),
  unbind,
  hint: { onlyForGateways: true, members: compactionHint, blame: blameIn },
  ask: ({ model, system, user, cap, capField }) => ({
    model,
    messages: [...(system ? [{ role: "system", content: system }] : []), { role: "user", content: user }],
    [capField]: cap,
  }),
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

function content(value: unknown): Content | undefined {
  const item = asObject(value);
  const role = ROLES.get(item.role);
  if (!role || !(item.content == null || typeof item.content === "string" || Array.isArray(item.content)))
    return undefined;
  const { text, media, thinking } = readParts(item.content);
  if (role === "tool") return { role, text, media, calls: [], callId: asText(item.tool_call_id ?? item.name) };
  const calls = asList(item.tool_calls).map((call) => callOf(asObject(call)));
  // The deprecated form has no ids: its result names the function.
  if (isObject(item.function_call)) calls.push(callOf({ id: item.function_call.name, function: item.function_call }));
  return {
    role,
    text,
    media,
    calls,
    name: asText(item.name),
    reasoning: asText(item.reasoning_content) || asText(item.reasoning),
    bound: thinking || asList(item.thinking_blocks).length > 0 || asList(item.reasoning_details).some(isBoundDetail),
  };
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
  if (edited.reasoning)
    changes[memberBytes(item, "reasoning_content") ? "reasoning_content" : "reasoning"] = edited.reasoning;
  return withMembers(editParts(item, "content", edited, "text"), changes);
}

function editCall(call: Buffer, edited: ToolCall | undefined): Buffer {
  const [kind, key] = memberBytes(call, "custom") ? ["custom", "input"] : ["function", "arguments"];
  const inner = memberBytes(call, kind);
  return inner && edited ? withMembers(call, { [kind]: withMembers(inner, { [key]: edited.arguments }) }) : call;
}

function unbind(item: Buffer): Buffer {
  const parts = listBytes(item, "content") && (listWithout(item, "content", isThinkingPart) ?? encode(""));
  return withMembers(item, {
    thinking_blocks: undefined,
    reasoning_details: listWithout(item, "reasoning_details", isBoundDetail),
    ...(parts && { content: parts }),
  });
}
