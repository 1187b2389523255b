import { randomUUID } from "node:crypto";
import { asCount, asList, asObject, asText, isObject, type JsonObject, parseJson } from "../../json/values.js";
import { blankCause, generatedTokens, holdsNothing } from "../blank.js";
import type { Fields, Reply, StreamReader } from "../dialect.js";
import { noticeWriter } from "../parts.js";
import { sse } from "../sse.js";
import { cacheUsage } from "../usage.js";
import { StreamedMessage } from "./deltas.js";

const CUT_OFF = new Set<unknown>("length model_length model_context_window_exceeded content_filter".split(" "));

const hasFailed = (choice: JsonObject) => Boolean(choice.error) || choice.finish_reason === "error";

/** Whether a choice has text, thinking, a call, a refusal or anything else beside its speaker. */
function speaks(choice: unknown): boolean {
  const { message, delta } = asObject(choice);
  const { role: _role, name: _name, ...said } = asObject(message ?? delta);
  return !holdsNothing(said);
}

function replyOf(items: unknown[], finish: string, reported: unknown, spoke: boolean): Reply {
  const usage = asObject(reported);
  const [input, output] = [asCount(usage.prompt_tokens), asCount(usage.completion_tokens)];
  const blank = spoke ? undefined : blankCause(finish, generatedTokens(usage, input, "completion_tokens"));
  return { items, usage: { input, output, ...cacheUsage(usage) }, cutOff: CUT_OFF.has(finish), blank };
}

/** A gateway may put its own word in `finish_reason`, and the provider's beside it. */
function finishOf({ finish_reason, native_finish_reason }: JsonObject): string {
  return blankCause(asText(native_finish_reason), 0) === "window" ? "model_length" : asText(finish_reason);
}

/** With `n` above 1 the client's pick is unknown, so the first choice stands for the reply. */
function firstChoice(body: JsonObject): JsonObject {
  return asObject(asList(body.choices).find((choice) => !asObject(choice).index));
}

export function chatReply(value: unknown): Reply | undefined {
  const body = asObject(value);
  const choice = firstChoice(body);
  const billed = !body.error && asCount(asObject(body.usage).prompt_tokens);
  if (billed && Array.isArray(body.choices) && body.choices.length === 0) return replyOf([], "", body.usage, false);
  if (!isObject(choice.message) || hasFailed(choice)) return undefined;
  const items = [{ role: "assistant", ...choice.message }];
  return replyOf(items, finishOf(choice), body.usage, asList(body.choices).some(speaks));
}

export function chatStream(): StreamReader {
  const message = new StreamedMessage();
  let finish = "";
  let [closed, failed, spoke] = [false, false, false];
  let usage: unknown;

  return {
    read(data, event) {
      if (data === "[DONE]") closed = true;
      const frame = asObject(closed ? undefined : parseJson(data));
      const choice = firstChoice(frame);
      if (event === "error" || frame.error || frame.object === "error" || hasFailed(choice)) {
        failed = true;
        return "error";
      }
      message.add(asObject(choice.delta));
      finish ||= finishOf(choice);
      usage = frame.usage ?? usage;
      // A frame of another shape may say anything.
      spoke ||= Array.isArray(frame.choices) ? frame.choices.some(speaks) : !closed && !frame.usage;
      return spoke ? "content" : "preamble";
    },
    finished: () => closed || failed || finish !== "",
    closed: () => closed,
    reply: () => replyOf(failed ? [] : [message.whole()], finish, usage, spoke),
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

export const chatNoticeWriter = noticeWriter((data) => {
  const choice = firstChoice(data);
  const holder = asObject(choice.message ?? choice.delta);
  return { holder, key: "content", calls: asList(holder.tool_calls).length > 0 || Boolean(holder.function_call) };
});
