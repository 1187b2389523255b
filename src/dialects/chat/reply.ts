import { randomUUID } from "node:crypto";
import { asCount, asList, asObject, asText, isObject, type JsonObject, parseJson } from "../../json/values.js";
import type { Fields, Reply, StreamReader, Usage } from "../dialect.js";
import { takesNotice } from "../parts.js";
import { sse } from "../sse.js";
import { StreamedMessage } from "./deltas.js";

const CUT_OFF = new Set<unknown>("length model_length model_context_window_exceeded content_filter error".split(" "));

function usageOf(value: unknown): Usage {
  return { input: asCount(asObject(value).prompt_tokens), output: asCount(asObject(value).completion_tokens) };
}

/** With `n` above 1 the client's pick is unknown, so the first choice stands for the reply. */
function firstChoice(body: JsonObject): JsonObject {
  return asObject(asList(body.choices).find((choice) => !asObject(choice).index));
}

export function chatReply(value: unknown): Reply | undefined {
  const body = asObject(value);
  const choice = firstChoice(body);
  if (!isObject(choice.message) || choice.error) return undefined;
  const items = [{ role: "assistant", ...choice.message }];
  return { items, usage: usageOf(body.usage), cutOff: CUT_OFF.has(choice.finish_reason) };
}

export function chatStream(): StreamReader {
  const message = new StreamedMessage();
  let finish = "";
  let [closed, failed] = [false, false];
  let usage: unknown;

  return {
    read(data, event) {
      if (data === "[DONE]") closed = true;
      const frame = asObject(closed ? undefined : parseJson(data));
      const choice = firstChoice(frame);
      if (event === "error" || frame.error || frame.object === "error" || choice.error) {
        failed = true;
        return "error";
      }
      const delta = asObject(choice.delta);
      message.add(delta);
      finish ||= asText(choice.finish_reason);
      usage = frame.usage ?? usage;
      if (message.text !== "" || finish !== "" || closed || !Array.isArray(frame.choices)) return "content";
      return Object.entries(delta).some(([key, value]) => key !== "role" && value) ? "content" : "preamble";
    },
    finished: () => closed || failed || finish !== "",
    closed: () => closed,
    reply: () => ({ items: failed ? [] : [message.whole()], usage: usageOf(usage), cutOff: CUT_OFF.has(finish) }),
  };
}

/** Complete with role, index and finish reason: some clients resend a request that gets less. */
export function chatCompletion(text: string, { model, stream, streamUsage }: Fields): string {
  const head = { id: `chatcmpl-${randomUUID()}`, created: Math.floor(Date.now() / 1000), model };
  const usage = { prompt_tokens: 0, completion_tokens: 0, total_tokens: 0 };
  const choice = (body: object, finish: string | null) => [
    { index: 0, ...body, logprobs: null, finish_reason: finish },
  ];
  if (!stream) {
    const message = { role: "assistant", content: text, refusal: null };
    return JSON.stringify({ ...head, object: "chat.completion", choices: choice({ message }, "stop"), usage });
  }
  const frames = [
    { choices: choice({ delta: { role: "assistant", content: text } }, null) },
    { choices: choice({ delta: {} }, "stop") },
    ...(streamUsage ? [{ choices: [], usage }] : []),
  ].map((frame) => JSON.stringify({ ...head, object: "chat.completion.chunk", ...frame }));
  return [...frames, "[DONE]"].map((data) => sse.frame({ data })).join("");
}

export function chatNoticeWriter(notice: string): (data: JsonObject) => boolean {
  let settled = false;
  return (data) => {
    const choice = firstChoice(data);
    const message = asObject(choice.message ?? choice.delta);
    const text = asText(message.content);
    if (asList(message.tool_calls).length > 0 || message.function_call) settled = true;
    if (settled || text === "") return false;
    settled = true;
    // After leading blank space it is still unknown whether JSON follows.
    if (text.trim() === "" || !takesNotice(text)) return false;
    message.content = notice + text;
    return true;
  };
}
