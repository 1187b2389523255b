import { randomUUID } from "node:crypto";
import { type ApiError, TooLongError } from "../../errors.js";
import { encode, joinList, memberBytes, withMembers } from "../../json/bytes.js";
import { asCount, asList, asObject, asText, isObject, type JsonObject, parseJson } from "../../json/values.js";
import { hasLongNumber } from "../arguments.js";
import { blankCause, holdsNothing } from "../blank.js";
import type { Fields, Reply, StreamReader } from "../dialect.js";
import { noticeWriter } from "../parts.js";
import { sse } from "../sse.js";
import { cacheUsage } from "../usage.js";

const CUT_OFF = new Set(["max_tokens", "model_context_window_exceeded", "refusal"]);
const INPUT_FIGURES = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"];
/** The members of a delta that add to their block. Any other replaces what the block had. */
const GROWING = new Set(["text", "thinking"]);

const speaks = (block: unknown) => asObject(block).type !== "text" || !holdsNothing(asObject(block).text);

function replyOf(blocks: readonly unknown[], stop: string, usage: JsonObject): Reply {
  // With server tools or the provider's own compaction, the totals are those of several prompts.
  const last = asList(usage.iterations).findLast((entry) => asObject(entry).type === "message") ?? usage;
  const input = INPUT_FIGURES.reduce((sum, name) => sum + (asCount(asObject(last)[name]) ?? 0), 0);
  const output = asCount(usage.output_tokens);
  return {
    items: [{ role: "assistant", content: blocks }],
    usage: { input: input || undefined, output, ...cacheUsage(asObject(last)) },
    cutOff: CUT_OFF.has(stop),
    blank: blocks.some(speaks) ? undefined : blankCause(stop === "end_turn" ? "stop" : stop, output ?? 0),
  };
}

const writtenWith = (content: Buffer | undefined) =>
  content && [withMembers(encode({ role: "assistant" }), { content })];

export function messagesReply(value: unknown, text: string): Reply | undefined {
  const { type, role, content, stop_reason: stop, usage } = asObject(value);
  if (type !== "message" && role !== "assistant") return undefined;
  const written = hasLongNumber(text) ? writtenWith(memberBytes(Buffer.from(text), "content")) : undefined;
  return { ...replyOf(asList(content), asText(stop), asObject(usage)), written };
}

export function messagesStream(): StreamReader {
  const blocks = new Map<unknown, { block: JsonObject; json: string }>();
  let [stop, usage] = ["", {} as JsonObject];
  let [closed, failed, spoke] = [false, false, false];

  function start(block: unknown, index: unknown): void {
    blocks.set(index, { block: { ...asObject(block) }, json: "" });
    spoke ||= speaks(block);
  }

  function add({ type: _type, partial_json: json, citation, ...delta }: JsonObject, index: unknown): void {
    const open = blocks.get(index);
    spoke ||= !holdsNothing(delta) || !open;
    if (!open) return;
    const { block } = open;
    open.json += asText(json);
    if (citation) block.citations = [...asList(block.citations), citation];
    for (const [name, value] of Object.entries(delta))
      block[name] = GROWING.has(name) ? asText(block[name]) + asText(value) : value;
  }

  /** Later figures replace earlier ones, but are null where they have not changed. */
  function count(reported: unknown): void {
    usage = {
      ...usage,
      ...Object.fromEntries(Object.entries(asObject(reported)).filter(([, figure]) => figure != null)),
    };
  }

  return {
    read(data, event) {
      const frame = asObject(parseJson(data));
      const type = asText(frame.type) || event;
      if (type === "error" || event === "error" || frame.error) {
        failed = true;
        return "error";
      }
      if (type === "message_start")
        for (const [at, block] of asList(asObject(frame.message).content).entries()) start(block, at);
      if (type === "content_block_start") start(frame.content_block, frame.index);
      if (type === "content_block_delta") add(asObject(frame.delta), frame.index);
      stop ||= asText(asObject(frame.delta ?? frame.message).stop_reason);
      if (frame.usage ?? frame.message) count(frame.usage ?? asObject(frame.message).usage);
      closed ||= type === "message_stop";
      // A frame of another shape may say anything.
      spoke ||= !/^(?:message_|content_block_|ping$)/.test(type ?? "");
      return spoke ? "content" : "preamble";
    },
    finished: () => closed || failed || stop !== "",
    closed: () => closed,
    reply() {
      const all = [...blocks.values()].map(({ block, json }) => ({ block, json, input: parseJson(json) }));
      const reply = replyOf(
        all.map(({ block, input }) => (input ? { ...block, input } : block)),
        stop,
        usage,
      );
      if (failed) return { ...reply, items: [] };
      if (!all.some(({ json }) => hasLongNumber(json))) return reply;
      const exact = all.map(({ block, json, input }) =>
        withMembers(encode(block), input ? { input: Buffer.from(json) } : {}),
      );
      return { ...reply, written: writtenWith(joinList(exact)) };
    },
  };
}

const frameOf = (data: JsonObject) => sse.frame({ event: asText(data.type), data: JSON.stringify(data) });

export function messagesCompletion(text: string, { model, stream }: Fields): string {
  const [end, usage] = [
    { stop_reason: "end_turn", stop_sequence: null },
    { input_tokens: 0, output_tokens: 0 },
  ];
  const message = { id: `msg_${randomUUID().replaceAll("-", "")}`, type: "message", role: "assistant", model, usage };
  if (!stream) return JSON.stringify({ ...message, content: [{ type: "text", text }], ...end });
  return [
    { type: "message_start", message: { ...message, content: [], ...end, stop_reason: null } },
    { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
    { type: "content_block_delta", index: 0, delta: { type: "text_delta", text } },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: end, usage },
    { type: "message_stop" },
  ]
    .map(frameOf)
    .join("");
}

// biome-ignore format: a table reads better in rows
const ERROR_TYPES = new Map([
  [401, "authentication_error"], [403, "permission_error"], [404, "not_found_error"], [413, "request_too_large"],
  [429, "rate_limit_error"], [503, "overloaded_error"], [504, "timeout_error"],
]);

export function messagesErrorBody(error: ApiError): JsonObject {
  const { status, code } = error;
  const type = ERROR_TYPES.get(status) ?? (status >= 500 ? "api_error" : "invalid_request_error");
  return {
    type: "error",
    error: { type, message: overflowWording(error) + error.message, code, details: { error_code: code } },
  };
}

/** Clients know an overflow by Anthropic's words for it, and shorten their history by its figures. */
function overflowWording(error: ApiError): string {
  if (!(error instanceof TooLongError)) return "";
  const { tokens, window } = error;
  return `prompt is too long${tokens > window ? `: ${tokens} tokens > ${window} maximum` : ""}. `;
}

export function messagesErrorFrame({ error }: JsonObject, otherwise = ""): string {
  const own = isObject(error) ? error : {};
  return frameOf({ type: "error", error: { type: "api_error", message: otherwise, ...own } });
}

export const messagesNoticeWriter = noticeWriter((data) => {
  const blocks = (data.type === "message" ? asList(data.content) : [data.content_block ?? data.delta]).map(asObject);
  const holder = blocks.find(({ text }) => text) ?? {};
  return { holder, key: "text", calls: blocks.some(({ type }) => type === "tool_use") };
});
