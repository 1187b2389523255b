// What OpenAI's two formats share.

import { openAiApi } from "../../providers/apis.js";
import type { ApiError } from "../errors.js";
import { type Content, textContent } from "../history/message.js";
import { encode } from "../json/bytes.js";
import { asList, asObject, asText, isObject, type JsonObject, parseJson } from "../json/values.js";
import type { Dialect } from "./dialect.js";
import { reasoningIn, routingIn } from "./routing.js";
import { sse } from "./sse.js";

const isClientTool = (tool: unknown) => ["", "function", "custom"].includes(asText(asObject(tool).type));

export const openAiConventions = {
  api: openAiApi,
  framing: sse,
  errorBody({ status, code, message }: ApiError) {
    const type = status >= 500 ? "server_error" : status === 429 ? "rate_limit_error" : "invalid_request_error";
    return { error: { message, type, param: code === "context_length_exceeded" ? "messages" : null, code } };
  },
  withoutServerTools: ({ tools }: JsonObject) => (asList(tools).every(isClientTool) ? {} : { tool_choice: "none" }),
  prependSystem(this: Dialect, text: string, [first, ...rest]: readonly Buffer[]) {
    return {
      messages: first ? [this.prepend(first, text), ...rest] : this.items(textContent("system", text)).map(encode),
    };
  },
};

// biome-ignore format: a list of names reads better in rows
const ROLES = new Map<string, Content["role"]>([
  ["system", "system"], ["developer", "system"], ["user", "user"], ["human", "user"],
  ["assistant", "assistant"], ["model", "assistant"], ["ai", "assistant"], ["chatbot", "assistant"],
]);

/** Any other role, such as `function` or `ipython`, counts as a tool's: it is data, and no cut falls before it. */
export function roleOf({ role, tool_calls: calls }: JsonObject): Content["role"] {
  const name = asText(role).toLowerCase();
  return ROLES.get(name) ?? (name !== "tool" && name !== "function" && asList(calls).length > 0 ? "assistant" : "tool");
}

export const errorIn = ({ error }: JsonObject, message = "") =>
  isObject(error) ? error : { message, type: "upstream_error" };

const SEARCH_FIELD = /search|^plugins$|^data_sources$/;

/** What both formats call by the same names. `format` is where each describes the reply that it wants. */
export function commonFields(request: JsonObject, format: JsonObject, definitions: unknown[]) {
  const { model, stream, tool_choice: choice } = request;
  return {
    model: asText(model),
    stream: stream === true,
    tools: definitions.flatMap((definition) => (definition ? JSON.stringify(definition) : [])).join("\n"),
    structured: asText(format.type).startsWith("json") || choice === "required" || isObject(choice),
    hinted: "context_management" in request,
    setsStore: "store" in request,
    searches: Object.keys(request).some((name) => SEARCH_FIELD.test(name) && request[name]),
    routing: routingIn(request),
    reasoning: reasoningIn(request),
  };
}

export function compactionHint(threshold: number): JsonObject {
  return { context_management: [{ type: "compaction", compact_threshold: threshold }] };
}

export function blameIn(text: string): "hint" | "server" | undefined {
  // A failed response repeats the request's fields beside its error.
  const body = asObject(parseJson(text));
  const { error } = asObject(body.response ?? body);
  const said = error ? JSON.stringify(error) : text;
  if (/context_management|compact_threshold/.test(said)) return "hint";
  return /server_error|internal|overloaded/i.test(said) ? "server" : undefined;
}
