// A client for each wire format, so that one test can speak them all. Histories are written in Chat Completions.
import { textOf } from "./chat-protocol.js";
import { blocksOf } from "./messages-prompt.js";
import { blocksFor, messageText } from "./messages-protocol.js";
import { ollamaMessage } from "./ollama-protocol.js";
import { itemText } from "./responses-protocol.js";

const bearer = (key: string) => ({ authorization: `Bearer ${key}` });
const mapParts = (content, convert) => (Array.isArray(content) ? content.map(convert) : content);
const dataOf = ({ image_url: { url } }) => /^data:(?<media_type>.+?);base64,(?<data>.*)$/s.exec(url).groups;

function responsesItems({ role, content, tool_calls = [], tool_call_id }) {
  const type = role === "assistant" ? "output_text" : "input_text";
  const part = (own) => (own.image_url ? { type: "input_image", image_url: own.image_url.url } : { ...own, type });
  const given = mapParts(content, part);
  if (role === "tool") return [{ type: "function_call_output", call_id: tool_call_id, output: given }];
  const calls = tool_calls.map(({ id, function: call }) => ({ type: "function_call", call_id: id, ...call }));
  return [...(content || calls.length === 0 ? [{ role, content: given }] : []), ...calls];
}

/** Results share one user message, and so does what the user says right after them. */
function messagesItems(history) {
  const block = (part) => (part.image_url ? { type: "image", source: { type: "base64", ...dataOf(part) } } : part);
  const items = [];
  for (const [at, message] of history.entries()) {
    const { role, tool_call_id: tool_use_id } = message;
    const content = mapParts(message.content, block);
    const blocks =
      role === "tool" ? [{ type: "tool_result", tool_use_id, content }] : blocksFor({ ...message, content });
    if (history[at - 1]?.role === "tool" && (role === "tool" || role === "user")) items.at(-1).content.push(...blocks);
    else if (role === "tool") items.push({ role: "user", content: blocks });
    else
      items.push({ role, content: blocks.length === 1 && typeof content === "string" && content ? content : blocks });
  }
  return items;
}

function ollamaItems(history) {
  const names = new Map();
  return history.map((message) => {
    for (const call of message.tool_calls ?? []) names.set(call.id, call.function.name);
    const parts = blocksOf(message.content);
    const content = parts.flatMap(({ text }) => text ?? []).join("\n");
    if (message.role === "assistant") return ollamaMessage({ ...message, content });
    const images = parts.flatMap((part) => (part.image_url ? [dataOf(part).data] : []));
    const tool_name = names.get(message.tool_call_id);
    return { role: message.role, content, ...(images.length > 0 && { images }), ...(tool_name && { tool_name }) };
  });
}

/** A streamed message, put together as Anthropic's libraries do it. */
function streamedBlocks(events) {
  const [blocks, inputs] = [[], []];
  for (const { type, index, content_block, delta } of events) {
    if (type === "content_block_start") blocks[index] = { ...content_block };
    if (type === "content_block_stop" && inputs[index]) blocks[index].input = JSON.parse(inputs[index]);
    if (type !== "content_block_delta") continue;
    const { type: kind, partial_json, citation, ...grown } = delta;
    if (kind === "input_json_delta") inputs[index] = (inputs[index] ?? "") + partial_json;
    if (citation) blocks[index].citations = [...(blocks[index].citations ?? []), citation];
    for (const [name, more] of Object.entries(grown)) blocks[index][name] = (blocks[index][name] ?? "") + more;
  }
  return blocks;
}

function streamedOllama(lines) {
  const parts = lines.flatMap(({ message }) => message ?? []);
  const [content, thinking] = ["content", "thinking"].map((name) => parts.map((part) => part[name] ?? "").join(""));
  const tool_calls = parts.flatMap((part) => part.tool_calls ?? []);
  return { role: "assistant", content, ...(thinking && { thinking }), ...(tool_calls.length > 0 && { tool_calls }) };
}

/**
 * `list` names the field that holds the items. `items` converts a history, and `fields` gives the rest of a request.
 * `echo` gives the items that a client appends for an answer, and `text` the text of one item.
 */
export const DIALECTS = {
  chat: {
    path: "/v1/chat/completions",
    list: "messages",
    headers: bearer,
    items: (history) => history,
    fields: (tools) => ({ tools }),
    echo: ({ message }) => [message],
    text: textOf,
  },
  responses: {
    path: "/v1/responses",
    list: "input",
    headers: bearer,
    items: (history) => history.flatMap(responsesItems),
    fields: (tools) => ({ tools: tools?.map((tool) => ({ type: "function", ...tool.function })) }),
    echo: ({ frames, json }) => (frames?.at(-1).response ?? json).output,
    text: itemText,
  },
  messages: {
    path: "/v1/messages",
    list: "messages",
    headers: (key: string) => ({ authorization: undefined, "x-api-key": key, "anthropic-version": "2023-06-01" }),
    items: messagesItems,
    fields: (tools) => ({
      max_tokens: 256,
      tools: tools?.map(({ function: { parameters = { type: "object" }, ...tool } }) => ({
        ...tool,
        input_schema: parameters,
      })),
    }),
    echo: ({ frames, json }) => [{ role: "assistant", content: frames ? streamedBlocks(frames) : json.content }],
    text: messageText,
  },
  ollama: {
    path: "/api/chat",
    list: "messages",
    headers: bearer,
    items: ollamaItems,
    fields: (tools) => ({ stream: false, tools }),
    echo: ({ frames, json }) => [frames ? streamedOllama(frames) : json.message],
    text: textOf,
  },
};

export const DIALECT_NAMES = Object.keys(DIALECTS);

/** The body that says this history, and offers these Chat Completions tools, in a dialect. */
export function bodyIn(name: string, history, { tools, ...fields } = {}) {
  const dialect = DIALECTS[name];
  const apart = name === "messages" && history[0]?.role === "system";
  const items = dialect.items(apart ? history.slice(1) : history);
  const system = apart && { system: history[0].content };
  return { model: "m", ...dialect.fields(tools), ...system, [dialect.list]: items, ...fields };
}

/** Posts a body, or its JSON. Adds the `error`'s message, or else the items to `echo` and what they `said`. */
export async function sendIn(name: string, client, body, { key = "sk-test", ...headers } = {}) {
  const dialect = DIALECTS[name];
  const answer = await client.request("POST", dialect.path, body, { ...dialect.headers(key), ...headers });
  const failure = answer.json?.error ?? answer.frames?.find((frame) => frame.error)?.error;
  if (failure || answer.status !== 200) return { ...answer, error: failure?.message ?? failure ?? answer.text };
  const echo = dialect.echo(answer);
  return { ...answer, echo, said: echo.map(dialect.text).join("") };
}

/** A stateless client that resends its `items`. `send` adds Chat Completions messages. A failed turn is taken back. */
export function conversationIn(name: string, client, { history = [], headers = {}, ...fields } = {}) {
  const { list, items: convert } = DIALECTS[name];
  const { [list]: items, ...rest } = bodyIn(name, [...history], fields);
  const send = async (messages, extraHeaders = {}) => {
    const added = convert(messages);
    const body = { ...rest, [list]: [...items, ...added] };
    const answer = await sendIn(name, client, body, { ...headers, ...extraHeaders });
    if (answer.echo) items.push(...added, ...answer.echo);
    return answer;
  };
  return { items, send, say: (content, extraHeaders = {}) => send([{ role: "user", content }], extraHeaders) };
}
