// Ollama's own chat route.
import { ollamaApi } from "../../../providers/apis.js";
import type { Content, Media } from "../../history/message.js";
import { encode, joinList, listBytes, memberBytes, parseBytes, withMembers } from "../../json/bytes.js";
import { asCount, asList, asObject, asText, isObject, type JsonObject } from "../../json/values.js";
import { argumentsText, argumentsValue, withArguments } from "../arguments.js";
import type { Dialect, Fields, Loading, Prompt } from "../dialect.js";
import { mediaOf } from "../media.js";
import { ndjson } from "../ndjson.js";
import { openAiConventions, roleOf } from "../openai.js";
import { oddContent } from "../parts.js";
import { routingIn } from "../routing.js";
import { ollamaCompletion, ollamaErrorFrame, ollamaNoticeWriter, ollamaReply, ollamaStream } from "./reply.js";

/** The options that shape one answer. Each release has its own list of those that reload a model, so all others are kept. */
const SAMPLING =
  /^(?:num_predict|num_keep|seed|stop|temperature|top_.*|min_p|typical_p|tfs_z|repeat_.*|.*_penalty|mirostat.*|penalize_.*)$/;

export const ollama: Dialect = {
  name: "ollama",
  api: ollamaApi,
  path: "chat",
  listKey: "messages",
  capFields: ["num_predict"],
  capped: (request, cap) => ({
    options: withMembers(memberBytes(request, "options") ?? encode({}), { num_predict: cap }),
  }),
  takesString: false,
  fields,
  content,
  callsByOrder: true,
  items,
  edit,
  prepend,
  attach(item, sources) {
    const images = [...sources, item].flatMap((source) => listBytes(source, "images") ?? []);
    return withMembers(item, { images: joinList(images) });
  },
  prependSystem: openAiConventions.prependSystem,
  unbind: (item) => item,
  ask,
  effort: (effort) => ({ think: effort === "none" ? false : effort }),
  thinking: (item) => asText(asObject(item).thinking),
  reply: ollamaReply,
  framing: ndjson,
  stream: ollamaStream,
  closingMarks: ['"done":true', '"done": true'],
  completion: ollamaCompletion,
  errorBody: ({ message, code }) => ({ error: message, code }),
  errorFrame: ollamaErrorFrame,
  noticeWriter: ollamaNoticeWriter,
};

function fields({ truncate: _truncate, shift, ...request }: JsonObject): Fields {
  const { tools, format, think } = request;
  const tokens = asCount(asObject(request.options).num_predict);
  return {
    model: asText(request.model),
    stream: request.stream !== false,
    streamUsage: true,
    outputCap: tokens === undefined ? undefined : { field: "num_predict", tokens },
    instructions: "",
    // A schema in `format` steers the sampling, and is not in the prompt.
    tools: asList(tools).length > 0 ? JSON.stringify(tools) : "",
    structured: Boolean(format),
    hinted: false,
    setsStore: false,
    routing: routingIn(request),
    reasoning: { effort: think === true ? "medium" : asText(think), members: think == null ? {} : { think } },
    loading: loadingOf(request, shift),
  };
}

/** Values go as the client wrote them: a `num_ctx` above the trained length reloads the model for one at that length. */
function loadingOf({ options: given, keep_alive }: JsonObject, shift: unknown): Loading {
  const options = Object.fromEntries(Object.entries(asObject(given)).filter(([name]) => !SAMPLING.test(name)));
  const members = { ...(Object.keys(options).length > 0 && { options }), ...(shift != null && { shift }) };
  const window = Math.floor(asCount(options.num_ctx) ?? 0) || undefined;
  return { window, members, stay: keep_alive == null ? {} : { keep_alive } };
}

function ask({ model, system, user, cap, capField, stream, loading }: Prompt): JsonObject {
  return {
    model,
    messages: [...(system ? [{ role: "system", content: system }] : []), { role: "user", content: user }],
    stream,
    ...loading?.members,
    ...loading?.stay,
    options: { ...asObject(loading?.members.options), ...(capField && { num_predict: cap }) },
  };
}

/** Newer servers give calls an id, which some clients drop when they resend them. So it is never read. */
function content(item: unknown, bytes?: Buffer): Content | undefined {
  if (!isObject(item) || typeof item.role !== "string") return undefined;
  const [role, media] = [roleOf(item), asList(item.images).map(imageOf)];
  const text =
    asText(item.content) || (Array.isArray(item.content) ? JSON.stringify(item.content) : oddContent(item.content));
  if (role === "tool") return { role, text, media, calls: [], callId: asText(item.tool_name) };
  let written: Buffer[] | undefined;
  const calls = asList(item.tool_calls).map((call, at) => {
    const { name, arguments: given } = asObject(asObject(call).function);
    const own = argumentsText(given, () => {
      written ??= bytes && listBytes(bytes, "tool_calls");
      const inner = written?.[at] && memberBytes(written[at], "function");
      return inner && memberBytes(inner, "arguments");
    });
    return { id: asText(name), name: asText(name), arguments: own };
  });
  return { role, text, media, calls, reasoning: asText(item.thinking) };
}

const imageOf = (data: unknown): Media => mediaOf({ type: "image", image_url: asText(data) });

function items({ role, text, calls }: Content): unknown[] {
  const toolCalls = calls.map(({ name, arguments: given }) => ({
    function: { name, arguments: argumentsValue(given) },
  }));
  return [{ role, content: text, ...(calls.length > 0 && { tool_calls: toolCalls }) }];
}

function edit(item: Buffer, edited: Content): Buffer {
  const calls = listBytes(item, "tool_calls")?.map((call, at) => {
    const inner = memberBytes(call, "function");
    return inner
      ? withMembers(call, { function: withArguments(inner, "arguments", edited.calls[at]?.arguments) })
      : call;
  });
  return withMembers(item, {
    content: edited.text,
    ...(edited.reasoning && { thinking: edited.reasoning }),
    ...(edited.media.length === 0 && { images: undefined }),
    ...(calls && { tool_calls: joinList(calls) }),
  });
}

function prepend(item: Buffer, text: string): Buffer {
  const own = content(parseBytes(withMembers(item, { images: undefined })))?.text;
  return withMembers(item, { content: [text, own].filter(Boolean).join("\n\n") });
}
