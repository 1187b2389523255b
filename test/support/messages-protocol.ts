// Messages as Anthropic speaks it. Each answered request gets `cache`: the tokens that it `read` and had `written`.
import { markFault, useCache } from "./messages-cache.js";
import { blocksOf, promptOf, withInner } from "./messages-prompt.js";
import { compactionBlock, contentFault, fieldFault, orderFault } from "./messages-rules.js";
import { signed, thinkingFault } from "./messages-thinking.js";

const STOP_REASONS = { stop: "end_turn", length: "max_tokens", tool_calls: "tool_use", content_filter: "refusal" };

/** The text of a message, that of its results included. */
export const messageText = ({ content }): string =>
  blocksOf(content)
    .flatMap(withInner)
    .map((block) => block.text ?? "")
    .join("");

/**
 * `said` is a Chat Completions message, so that one script serves every protocol. `reasoning_content` becomes a signed
 * thinking block, `blocks` go as they are before the text, and `stop_reason` is taken as it is.
 */
export const blocksFor = ({ content, reasoning_content, tool_calls = [], blocks = [] }) => [
  ...(reasoning_content === undefined ? [] : [{ type: "thinking", thinking: reasoning_content }]),
  ...blocks,
  ...blocksOf(content || []),
  ...tool_calls.map(({ id, function: call }) => ({
    type: "tool_use",
    id,
    name: call.name,
    input: JSON.parse(call.arguments),
  })),
];

const pieces = (text: string) => text.match(/.{1,40}/gsu) ?? [];

/** The block as it is announced, and the deltas that fill it. */
function growthOf(block) {
  const deltas = (type, name, text) => pieces(text).map((piece) => ({ type, [name]: piece }));
  if (block.type === "text") {
    const { citations = [], ...rest } = block;
    const cited = citations.map((citation) => ({ type: "citations_delta", citation }));
    return [{ ...rest, text: "" }, [...cited, ...deltas("text_delta", "text", block.text)]];
  }
  if (block.type === "thinking") {
    const seal = { type: "signature_delta", signature: block.signature };
    return [{ ...block, thinking: "", signature: "" }, [...deltas("thinking_delta", "thinking", block.thinking), seal]];
  }
  if (block.type.endsWith("tool_use")) {
    // The first delta is empty, and a call with no input has no other.
    const json = Object.keys(block.input).length > 0 ? JSON.stringify(block.input) : "";
    const opening = { type: "input_json_delta", partial_json: "" };
    return [{ ...block, input: {} }, [opening, ...deltas("input_json_delta", "partial_json", json)]];
  }
  if (block.type !== "compaction") return [block, []];
  return [{ type: "compaction", content: null, encrypted_content: null }, [{ ...block, type: "compaction_delta" }]];
}

function blockEvents(block, index: number) {
  const [content_block, deltas] = growthOf(block);
  return [
    { type: "content_block_start", index, content_block },
    ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
    { type: "content_block_stop", index },
  ];
}

export const eventFrame = (event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`;

let serial = 0;

export const messagesProtocol = {
  tokens: (body) => promptOf(body).reduce((sum, { tokens }) => sum + tokens, 3),

  outputCap: (body) => body.max_tokens,

  fault: (body, script, { headers, path }): string | undefined =>
    fieldFault(body, headers, path.endsWith("/count_tokens")) ??
    contentFault(body, headers) ??
    orderFault(body, script) ??
    markFault(body) ??
    (script.checksSignatures ? thinkingFault(body, headers) : undefined),

  error: (message: string, type = "invalid_request_error") => ({
    type: "error",
    error: { type, message },
    request_id: `req_${++serial}`,
  }),

  overflow: (tokens: number, window: number, cap: number) =>
    tokens > window
      ? `prompt is too long: ${tokens} tokens > ${window} maximum`
      : `input length and \`max_tokens\` exceed context limit: ${tokens} + ${cap} > ${window}, decrease input length or \`max_tokens\` and try again`,

  whole(said, request, usage) {
    const { body } = request;
    const edit = body.context_management?.edits?.find(({ type }) => type.startsWith("compact_"));
    const compacts = edit && usage.input > (edit.trigger?.value ?? 150_000);
    const content = signed([...(compacts ? [compactionBlock("What came before.")] : []), ...blocksFor(said)], body);
    const cached = useCache(request, request.cachedPrefixes);
    const scaled = (tokens) => Math.floor((tokens * usage.input) / this.tokens(body));
    const read = scaled(cached.read);
    request.cache = { read, written: scaled(cached.read + cached.written) - read };
    return {
      id: `msg_${++serial}`,
      type: "message",
      role: "assistant",
      model: body.model,
      content,
      stop_reason: said.stop_reason ?? STOP_REASONS[said.finish_reason ?? (said.tool_calls ? "tool_calls" : "stop")],
      stop_sequence: null,
      usage: {
        input_tokens: usage.input - read - request.cache.written,
        cache_creation_input_tokens: request.cache.written,
        cache_read_input_tokens: read,
        output_tokens: usage.output,
      },
    };
  },

  frames(said, request, counts): string[] {
    const { content, stop_reason, stop_sequence, usage, ...head } = this.whole(said, request, counts);
    const begun = { content: [], stop_reason: null, stop_sequence, usage: { ...usage, output_tokens: 1 } };
    return [
      { type: "message_start", message: { ...head, ...begun } },
      { type: "ping" },
      ...content.flatMap(blockEvents),
      { type: "message_delta", delta: { stop_reason, stop_sequence }, usage: { output_tokens: usage.output_tokens } },
      { type: "message_stop" },
    ].map(eventFrame);
  },

  refusalFrames: () => undefined,
};
