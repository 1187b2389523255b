// What Anthropic refuses in the fields and the order of a Messages request. Its wording is kept where it is known.
import { blocksOf, entriesOf, hashOf, isServerResult, isThinking, withInner } from "./messages-prompt.js";

/** Fields that nobody knows yet pass, as they do under a beta. Those of other formats do not. */
const FOREIGN = [
  "max_completion_tokens",
  "max_output_tokens",
  "stream_options",
  "reasoning_effort",
  "store",
  "options",
];
const FOREIGN_IN_MESSAGE = ["tool_calls", "tool_call_id", "name", "reasoning_content", "images", "cache_control"];
const FOREIGN_BLOCKS = ["image_url", "input_text", "output_text", "input_image", "file"];
const ONLY_FROM = {
  tool_result: "user",
  image: "user",
  document: "user",
  tool_use: "assistant",
  server_tool_use: "assistant",
  thinking: "assistant",
  redacted_thinking: "assistant",
};
const VERSIONS = ["2023-06-01", "2026-10-21"];
const BETAS = { context_management: /context-management-|compact-/, compaction: /compact-/ };

const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
const isContent = (content) =>
  typeof content === "string" || (Array.isArray(content) && content.every((block) => typeof block?.type === "string"));
const isServerCall = ({ type }) => type === "server_tool_use" || type === "mcp_tool_use";
const firstOf = (list, check) => list.map(check).find(Boolean);

function thinkingSettingFault({ thinking, max_tokens, temperature = 1 }): string | undefined {
  if (!thinking || thinking.type === "disabled") return undefined;
  if (temperature !== 1) return "`temperature` may only be set to 1 when thinking is enabled.";
  if (thinking.type !== "enabled") return undefined;
  if (!(thinking.budget_tokens >= 1024)) return "thinking.budget_tokens: Input should be greater than or equal to 1024";
  return max_tokens <= thinking.budget_tokens
    ? "`max_tokens` must be greater than `thinking.budget_tokens`."
    : undefined;
}

function messageShapeFault(message, at: number): string | undefined {
  if (!["user", "assistant", "system"].includes(message?.role)) return `messages.${at}: Unexpected role`;
  if (!isContent(message.content)) return `messages.${at}.content: Input should be a valid string or list`;
  const extra = FOREIGN_IN_MESSAGE.find((name) => name in message);
  return extra && `messages.${at}.${extra}: Extra inputs are not permitted`;
}

export function fieldFault(body, headers, counting: boolean): string | undefined {
  if (!VERSIONS.includes(headers["anthropic-version"])) return "anthropic-version: header is required";
  const missing = ["model", "messages", ...(counting ? [] : ["max_tokens"])].find((name) => body[name] === undefined);
  if (missing) return `${missing}: Field required`;
  const unlocked = (name) => BETAS[name].test(headers["anthropic-beta"] ?? "");
  const refused = [...FOREIGN, ...Object.keys(BETAS).filter((name) => !unlocked(name))];
  const extra = [...refused, ...(counting ? ["max_tokens", "stream"] : [])].find((name) => name in body);
  if (extra) return `${extra}: Extra inputs are not permitted`;
  if (!counting && !(Number.isInteger(body.max_tokens) && body.max_tokens >= 0))
    return "max_tokens: Input should be a valid integer";
  if (body.context_management && !isObject(body.context_management))
    return "context_management: Input should be an object";
  if (!Array.isArray(body.messages) || body.messages.length === 0) return "messages: at least one message is required";
  const { system = "", tools = [] } = body;
  if (!isContent(system) || blocksOf(system).some(({ type }) => type !== "text"))
    return "system: Input should be a string or a list of text blocks";
  if (tools.some((tool) => !tool.name || ((tool.type ?? "custom") === "custom" && !isObject(tool.input_schema))))
    return "tools: name and input_schema are required";
  if (body.tool_choice && tools.length === 0) return "tool_choice may only be specified while providing tools";
  return thinkingSettingFault(body) ?? firstOf(body.messages, messageShapeFault);
}

/** The mock's stand-in for what Anthropic encrypts into a compaction block. */
export const compactionBlock = (content: string) => ({
  type: "compaction",
  content,
  encrypted_content: hashOf(content),
});

function blockFault(block, role: string): string | undefined {
  const { type } = block;
  if (FOREIGN_BLOCKS.includes(type)) return `Input tag '${type}' does not match any of the expected tags`;
  if ((ONLY_FROM[type] ?? role) !== role) return `\`${type}\` blocks can only be in \`${ONLY_FROM[type]}\` messages`;
  if (type === "text" && !block.text?.trim()) return "text content blocks must contain non-whitespace text";
  if (type === "text" && !block.text.isWellFormed()) return "text is not valid Unicode: no low surrogate in string";
  if ((type === "image" || type === "document") && !block.source?.type) return "source: Field required";
  if (type === "thinking" && typeof block.thinking !== "string") return "thinking: Field required";
  if (type === "tool_use" && !/^[a-zA-Z0-9_-]+$/.test(block.id ?? ""))
    return "tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'";
  if (type === "tool_use" && !block.name) return "tool_use.name: Field required";
  if ((type === "tool_use" || isServerCall(block)) && !isObject(block.input))
    return "tool_use.input: Input should be a valid dictionary";
  if (type === "tool_result" && block.is_error && !block.content?.length)
    return "tool_result: content cannot be empty if `is_error` is true";
  if (type === "compaction" && block.encrypted_content !== hashOf(block.content ?? ""))
    return "The `compaction` block could not be verified";
  return undefined;
}

export function contentFault(body, headers): string | undefined {
  const last = body.messages.length - 1;
  // A system message may do nothing but set the effort.
  const mayBeEmpty = ({ role, output_config }, at) =>
    role === "system" ? output_config : role === "assistant" && at === last;
  const empty = body.messages.findIndex((own, at) => own.content.length === 0 && !mayBeEmpty(own, at));
  if (empty >= 0)
    return `messages.${empty}: all messages must have non-empty content except for the optional final assistant message`;
  const ids = new Set();
  return firstOf(entriesOf({ ...body, tools: [] }), ({ role, block, place }) => {
    if (block.type === "compaction" && !BETAS.compaction.test(headers["anthropic-beta"] ?? ""))
      return `${place}: Input tag 'compaction' does not match any of the expected tags`;
    if (block.type === "tool_use" || isServerCall(block)) {
      if (ids.has(block.id)) return `${place}: \`tool_use\` ids must be unique`;
      ids.add(block.id);
    }
    if (block.type === "tool_result" && !isContent(block.content ?? "")) return `${place}: content is not valid`;
    // A result may be empty as a string, though not as a block.
    const fault = firstOf(block.content === "" ? [block] : withInner(block), (own) => blockFault(own, role));
    return fault && `${place}: ${fault}`;
  });
}

/** Neighbours of one role count as one turn. */
function turnsOf(messages) {
  const turns = [];
  for (const [at, { role, content }] of messages.entries()) {
    if (turns.at(-1)?.role !== role) turns.push({ role, at, blocks: [] });
    turns.at(-1).blocks.push(...blocksOf(content));
  }
  return turns;
}

function pairingFault({ at, blocks }, before): string | undefined {
  const open = (before?.blocks ?? []).flatMap(({ type, id }) => (type === "tool_use" ? [id] : []));
  const other = blocks.findIndex(({ type }) => type !== "tool_result");
  for (const [n, { type, tool_use_id: id }] of blocks.entries()) {
    if (type !== "tool_result") continue;
    if (!open.includes(id))
      return `messages.${at}.content.${n}: unexpected \`tool_use_id\` found in \`tool_result\` blocks: ${id}. Each \`tool_result\` block must have a corresponding \`tool_use\` block in the previous message.`;
    if (other < 0 || n < other) open.splice(open.indexOf(id), 1);
  }
  return open.length > 0
    ? `messages.${before.at}: \`tool_use\` ids were found without \`tool_result\` blocks immediately after: ${open.join(", ")}.`
    : undefined;
}

/** A server call that its own turn leaves open is answered at the start of the assistant's next one. */
function serverToolFault(turns, tools = []): string | undefined {
  const open = new Map();
  const unanswered = () => {
    const [{ id, name }] = open.values();
    return `\`${name}\` tool use with id \`${id}\` was found without a corresponding \`${name}_tool_result\` block`;
  };
  for (const { role, at, blocks } of turns) {
    const waiting = [...open.keys()];
    for (const block of blocks) {
      const stillWaiting = waiting.some((id) => open.has(id));
      if (stillWaiting && !(role === "assistant" ? isServerResult(block) : block.type === "tool_result"))
        return `messages.${at}: ${unanswered()}`;
      if (isServerCall(block)) open.set(block.id, block);
      if (isServerResult(block) && !open.delete(block.tool_use_id))
        return `messages.${at}: unexpected \`tool_use_id\` found in \`${block.type}\` blocks: ${block.tool_use_id}.`;
    }
  }
  const lost = [...open.values()].find(
    ({ type, name }) => type === "server_tool_use" && !tools.some((tool) => tool.name === name),
  );
  return lost && `${unanswered()}, but no \`${lost.name}\` tool was provided`;
}

function systemFault({ role, at }, before, next): string | undefined {
  if (role !== "system") return undefined;
  if (before.role !== "user" && !isServerResult(before.blocks.at(-1)))
    return `messages.${at}: role 'system' must follow a 'user' message or a server tool result`;
  return next?.role === "user"
    ? `messages.${at}: role 'system' must precede an 'assistant' message or end the array`
    : undefined;
}

/** A paused turn, or one that a compaction block ended, is sent back as it came. Any other is a prefill. */
function endFault({ role, blocks }, takesPrefill: boolean): string | undefined {
  const end = blocks.at(-1);
  if (role !== "assistant" || !end || isServerCall(end) || isServerResult(end) || end.type === "compaction")
    return undefined;
  if (!takesPrefill)
    return "This model does not support assistant message prefill. The conversation must end with a user message.";
  return /\s$/.test(end.text ?? "") ? "final assistant content cannot end with trailing whitespace" : undefined;
}

export function orderFault({ messages, tools }, { takesPrefill }): string | undefined {
  const turns = turnsOf(messages);
  if (turns[0].role !== "user" && turns[0].blocks[0]?.type !== "compaction")
    return 'messages: first message must use the "user" role';
  const unfinished = turns.find(({ blocks }) => blocks.length > 0 && isThinking(blocks.at(-1)));
  if (unfinished) return `messages.${unfinished.at}: The final block in an assistant message cannot be \`thinking\`.`;
  return (
    firstOf([...turns, { blocks: [] }], (turn, n) => pairingFault(turn, turns[n - 1])) ??
    serverToolFault(turns, tools) ??
    firstOf(turns, (turn, n) => systemFault(turn, turns[n - 1], turns[n + 1])) ??
    endFault(turns.at(-1), takesPrefill)
  );
}
