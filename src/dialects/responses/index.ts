import { boundReasoningFormats } from "../../../providers/index.js";
import { shortHash } from "../../history/identity.js";
import type { Content } from "../../history/message.js";
import { memberBytes, withMembers } from "../../json/bytes.js";
import { asCount, asList, asObject, asText, isObject, type JsonObject } from "../../json/values.js";
import type { Dialect, Fields } from "../dialect.js";
import { IMAGE_TOKENS } from "../media.js";
import { blameIn, commonFields, compactionHint, openAiConventions, roleOf } from "../openai.js";
import { attachMedia, editParts, oddContent, prependText, readParts } from "../parts.js";
import {
  isOwnReply,
  responsesCompletion,
  responsesErrorFrame,
  responsesNoticeWriter,
  responsesReply,
  responsesStream,
} from "./reply.js";
import { stateSetBy } from "./state.js";

export const responses: Dialect = {
  ...openAiConventions,
  name: "responses",
  path: "responses",
  listKey: "input",
  capFields: ["max_output_tokens"],
  takesString: true,
  fields,
  content,
  isOwnReply,
  items,
  edit,
  prepend: (item, text, cacheMark) => prependText(item, text, "input_text", cacheMark),
  attach: (item, sources) => attachMedia(item, sources, "input_text"),
  unbind: () => undefined,
  hint: {
    members: (threshold, { setsStore }) => ({ ...compactionHint(threshold), ...(!setsStore && { store: true }) }),
    blame: blameIn,
  },
  compaction: {
    path: "responses/compact",
    isTrigger: (item) => memberBytes(item, "type")?.toString() === '"compaction_trigger"',
  },
  ask: ({ model, system, user, cap, capField, stream }) => ({
    model,
    ...(system && { instructions: system }),
    input: [{ role: "user", content: user }],
    ...(capField && { [capField]: cap }),
    ...(stream && { stream }),
    store: false,
  }),
  effort: (effort) => ({ reasoning: { effort } }),
  thinking: (item) => content(item)?.reasoning ?? "",
  reply: responsesReply,
  stream: responsesStream,
  closingMarks: ["response.completed", "response.incomplete"],
  completion: responsesCompletion,
  errorFrame: responsesErrorFrame,
  noticeWriter: responsesNoticeWriter,
};

const NOTHING = { text: "", calls: [], media: [] };
/** Encrypted reasoning costs its plain tokens, which are far fewer than its base64 would be. */
const ENCRYPTED_CHARS_PER_TOKEN = 8;
const BASE64_DATA = /(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{1000}[A-Za-z0-9+/]*/g;

function fields(request: JsonObject): Fields | undefined {
  // With either of these the history lives at the provider.
  if (request.previous_response_id || request.conversation) return undefined;
  const tokens = asCount(request.max_output_tokens);
  const format = asObject(asObject(request.text).format);
  return {
    streamUsage: true,
    outputCap: tokens === undefined ? undefined : { field: "max_output_tokens", tokens },
    instructions: asText(request.instructions),
    ...commonFields(request, format, [request.tools, format.schema]),
  };
}

function content(item: unknown): Content | undefined {
  if (!isObject(item)) return undefined;
  const type = asText(item.type) || ("role" in item ? "message" : "item_reference");
  const itemId = asText(item.id);
  const output = { ...NOTHING, role: "assistant", fragment: true, itemId } as const;
  switch (type) {
    case "message":
      return message(item, itemId);
    case "function_call":
    case "custom_tool_call":
      return {
        ...output,
        calls: [{ id: asText(item.call_id), name: asText(item.name), arguments: asText(item.arguments ?? item.input) }],
      };
    case "function_call_output":
    case "custom_tool_call_output":
      return { role: "tool", calls: [], callId: asText(item.call_id), ...said(item.output) };
    case "reasoning": {
      const shown = [...asList(item.summary), ...asList(item.content)]
        .map((part) => asText(asObject(part).text))
        .join("\n");
      const bound = boundReasoningFormats.includes(asText(item.format));
      return { ...output, opaque: `reasoning ${itemId}`, reasoning: shown, unreadTokens: encryptedTokens(item), bound };
    }
    case "compaction":
      return {
        ...output,
        opaque: shortHash(asText(item.encrypted_content)),
        unreadTokens: encryptedTokens(item),
        pin: "compaction",
      };
    case "item_reference":
      return itemId ? { ...output, opaque: `reference ${itemId}`, pin: "unread", reference: true } : undefined;
    default:
      return { sets: stateSetBy(item), ...unknownItem(item, type, itemId) };
  }
}

function encryptedTokens(item: JsonObject): number {
  return Math.ceil(asText(item.encrypted_content).length / ENCRYPTED_CHARS_PER_TOKEN);
}

function message(item: JsonObject, itemId: string): Content | undefined {
  if (typeof item.role !== "string") return undefined;
  const role = roleOf(item);
  return { role, calls: [], itemId, fragment: role === "assistant", ...said(item.content) };
}

/** Odd content is counted but not read, since stored hashes were made without it. */
function said(content: unknown) {
  const { text, media, cacheMark, seams } = readParts(content);
  return { text, media, cacheMark, seams, unreadTokens: Math.ceil(oddContent(content).length / 4) };
}

/**
 * Other tools and whatever comes next: paired by `call_id`, and never edited. The calls that a client runs and
 * their outputs, such as a shell's, are read as JSON, so that a summary knows of them.
 */
function unknownItem(item: JsonObject, type: string, itemId: string): Content {
  const { status: _status, id: _id, type: _type, call_id: _callId, ...rest } = item;
  const json = JSON.stringify(rest);
  const readable = json.replace(BASE64_DATA, "");
  const dataTokens = readable.length < json.length ? IMAGE_TOKENS : 0;
  const shared = { ...NOTHING, itemId, opaque: shortHash(type + json), unreadTokens: dataTokens };
  const callId = asText(item.call_id ?? item.approval_request_id);
  if (/_(?:output|response)$/.test(type)) return { ...shared, role: "tool", callId, text: readable };
  const output = { ...shared, role: "assistant", fragment: true } as const;
  const id = callId || (type.endsWith("_request") ? itemId : "");
  if (id) return { ...output, calls: [{ id, name: type, arguments: readable }] };
  return { ...output, unreadTokens: dataTokens + Math.ceil(readable.length / 4) };
}

function items({ role, text, calls, callId }: Content): unknown[] {
  if (role === "tool") return [{ type: "function_call_output", call_id: callId, output: text }];
  const callItems = calls.map(({ id, ...call }) => ({ type: "function_call", call_id: id, ...call }));
  // Some servers take a message without a type only from the user or the system.
  const spoken = { ...(role === "assistant" && { type: "message" }), role, content: text };
  return [...(text !== "" || calls.length === 0 ? [spoken] : []), ...callItems];
}

function edit(item: Buffer, edited: Content): Buffer {
  const [call] = edited.calls;
  if (call) return withMembers(item, { [memberBytes(item, "input") ? "input" : "arguments"]: call.arguments });
  return editParts(
    item,
    memberBytes(item, "role") ? "content" : "output",
    edited,
    edited.role === "assistant" ? "output_text" : "input_text",
  );
}
