import { randomBytes } from "node:crypto";
import type { Content } from "../../history/message.js";
import { asCount, asList, asObject, asText, isObject, type JsonObject, parseJson } from "../../json/values.js";
import { blankCause, generatedTokens, holdsNothing } from "../blank.js";
import type { Fields, Reply, StreamReader } from "../dialect.js";
import { errorIn } from "../openai.js";
import { takesNotice } from "../parts.js";
import { sse } from "../sse.js";
import { cacheUsage } from "../usage.js";

const PREAMBLES = new Set(["response.created", "response.queued", "response.in_progress"]);
const ENDINGS = new Set(["response.completed", "response.incomplete"]);
const ERRORS = new Set(["error", "response.failed", "response.error"]);
/** Any other output item means work at the provider, such as a search or a compaction. */
const PLAIN_OUTPUTS = new Set<unknown>(["message", "reasoning", "function_call", "custom_tool_call"]);

const isEmptyPart = (part: unknown) => holdsNothing([asObject(part).text, asObject(part).refusal]);
const isEmptyItem = (item: unknown) =>
  asObject(item).type === "message" && asList(asObject(item).content).every(isEmptyPart);
/** In a stream such an item opens a long wait, which the client should see. So only a whole reply is judged by it. */
function isEmptyThought(item: unknown): boolean {
  const { type, summary, content, encrypted_content: encrypted } = asObject(item);
  return type === "reasoning" && holdsNothing([summary, content, encrypted]);
}

/** Whether a frame only opens or closes a message that has no text so far, or a response that has none. */
function isScaffolding(type: string, frame: JsonObject): boolean {
  if (ENDINGS.has(type)) return asList(asObject(frame.response).output).every(isEmptyItem);
  if (type.startsWith("response.output_item.")) return isEmptyItem(frame.item);
  if (type.startsWith("response.content_part.")) return isEmptyPart(frame.part);
  return type.startsWith("response.output_text.") ? holdsNothing([frame.delta, frame.text]) : PREAMBLES.has(type);
}

export function responsesReply(value: unknown): Reply | undefined {
  const body = asObject(value);
  if (!Array.isArray(body.output) || body.error) return undefined;
  const usage = asObject(body.usage);
  // What such work reads is billed as input, and says nothing about the size of the request.
  const plain = body.output.every((item) => PLAIN_OUTPUTS.has(asObject(item).type));
  const [input, output] = [plain ? asCount(usage.input_tokens) : undefined, asCount(usage.output_tokens)];
  const cutOff = body.status === "incomplete";
  // A response that is still queued or running has not said its last word.
  const reason = cutOff ? asText(asObject(body.incomplete_details).reason) || "length" : asText(body.status);
  const blank = body.output.every((item) => isEmptyItem(item) || isEmptyThought(item))
    ? blankCause(reason === "completed" ? "" : reason, generatedTokens(usage, input, "output_tokens"))
    : undefined;
  return { items: body.output, usage: { input, output, ...(plain && cacheUsage(usage)) }, cutOff, blank };
}

export function responsesStream(): StreamReader {
  const done: unknown[] = [];
  let ending: JsonObject | undefined;
  let [begun, failed] = [false, false];
  return {
    read(data, event) {
      // Deltas are repeated whole in later frames, and are most of a stream.
      if (begun && event?.endsWith(".delta")) return "content";
      const frame = asObject(parseJson(data));
      const type = asText(frame.type) || (event ?? "");
      if (ERRORS.has(type) || frame.error) {
        failed = true;
        return "error";
      }
      if (type === "response.output_item.done" && isObject(frame.item)) done.push(frame.item);
      if (ENDINGS.has(type)) ending = asObject(frame.response);
      // Keep-alives and a gateway's own events are named outside `response.`, and may precede a refusal too.
      begun ||= type === "" || (type.startsWith("response.") && !isScaffolding(type, frame));
      return begun ? "content" : "preamble";
    },
    finished: () => failed || ending !== undefined,
    closed: () => ending !== undefined,
    reply() {
      // Some servers leave the last frame's output empty, and some close only a part of their items.
      const listed = asList(ending?.output);
      const output = done.length >= listed.length ? done : listed;
      const nothing = { items: [], usage: { input: undefined, output: undefined }, cutOff: false };
      return responsesReply({ ...ending, output: failed ? [] : output }) ?? nothing;
    },
  };
}

export function responsesCompletion(text: string, { model, stream }: Fields): string {
  const id = randomBytes(16).toString("hex");
  const part = { type: "output_text", text, annotations: [], logprobs: [] };
  const item = {
    id: `${OWN_ITEM_PREFIX}${id}`,
    type: "message",
    role: "assistant",
    status: "completed",
    content: [part],
  };
  const response = {
    id: `resp_${id}`,
    object: "response",
    created_at: Math.floor(Date.now() / 1000),
    model,
    status: "completed",
    output: [item],
    error: null,
    incomplete_details: null,
    instructions: null,
    metadata: null,
    temperature: null,
    top_p: null,
    tools: [],
    tool_choice: "auto",
    parallel_tool_calls: true,
    usage: {
      input_tokens: 0,
      output_tokens: 0,
      total_tokens: 0,
      input_tokens_details: { cached_tokens: 0, cache_write_tokens: 0 },
      output_tokens_details: { reasoning_tokens: 0 },
    },
  };
  if (!stream) return JSON.stringify(response);
  const begun = { response: { ...response, status: "in_progress", output: [], usage: undefined } };
  const place = { item_id: item.id, output_index: 0, content_index: 0 };
  const events: [string, object][] = [
    ["created", begun],
    ["in_progress", begun],
    ["output_item.added", { output_index: 0, item: { ...item, status: "in_progress", content: [] } }],
    ["content_part.added", { ...place, part: { ...part, text: "" } }],
    ["output_text.delta", { ...place, delta: text, logprobs: [] }],
    ["output_text.done", { ...place, text, logprobs: [] }],
    ["content_part.done", { ...place, part }],
    ["output_item.done", { output_index: 0, item }],
    ["completed", { response }],
  ];
  return events.map(([name, event], at) => frameOf(`response.${name}`, at, event)).join("");
}

const frameOf = (type: string, at: number, fields: object) =>
  sse.frame({ event: type, data: JSON.stringify({ type, sequence_number: at, ...fields }) });

const OWN_ITEM_PREFIX = "msg_pleat";

/** No upstream knows the id of a reply that Pleat made. */
export const isOwnReply = ({ itemId = "" }: Content) => itemId.startsWith(OWN_ITEM_PREFIX);

/** The SDK's types have the fields flat. OpenAI itself nests them, and that is where clients look. */
export function responsesErrorFrame(body: JsonObject, otherwise?: string): string {
  const error: JsonObject = { code: null, param: null, ...errorIn(body, otherwise) };
  return frameOf("error", 0, { code: error.code, message: error.message, param: error.param, error });
}

/** The first text is repeated in up to five places, and all must agree. */
export function responsesNoticeWriter(notice: string): (data: JsonObject) => boolean {
  let chosen: { id: unknown } | "none" | undefined;
  const choose = (id: unknown, text: string) => {
    chosen ??= text.trim() !== "" && takesNotice(text) ? { id } : "none";
  };
  const isChosen = (id: unknown) => typeof chosen === "object" && chosen.id === id;
  const prefix = (holder: JsonObject, key: string) => {
    holder[key] = notice + asText(holder[key]);
    return true;
  };
  const editItem = (value: unknown) => {
    const item = asObject(value);
    const part = asObject(asList(item.content)[0]);
    if (item.type !== "message" || !asText(part.text)) return false;
    choose(item.id, asText(part.text));
    return isChosen(item.id) && prefix(part, "text");
  };
  return (data) => {
    if (data.type === "response.output_text.delta") {
      if (chosen || !data.delta) return false;
      choose(data.item_id, asText(data.delta));
      return isChosen(data.item_id) && prefix(data, "delta");
    }
    const first = isChosen(data.item_id) && !data.content_index;
    if (data.type === "response.output_text.done") return first && prefix(data, "text");
    if (data.type === "response.content_part.done") return first && prefix(asObject(data.part), "text");
    if (data.type === "response.output_item.done") return editItem(data.item);
    return asList(asObject(data.response ?? data).output).some(editItem);
  };
}
