import { encode, joinList, listBytes, memberBytes, withMembers } from "../../json/bytes.js";
import { asCount, asList, asObject, asText, isObject, type JsonObject, parseJson } from "../../json/values.js";
import { hasLongNumber } from "../arguments.js";
import { blankCause, holdsNothing } from "../blank.js";
import type { Fields, Reply, StreamReader } from "../dialect.js";
import { ndjson } from "../ndjson.js";
import { noticeWriter } from "../parts.js";

const speaks = ({ role: _role, ...said }: JsonObject) => !holdsNothing(said);

/** `last` is the line that has `done`. */
function replyOf(message: JsonObject, last: JsonObject): Reply {
  const [reason, output] = [asText(last.done_reason), asCount(last.eval_count)];
  return {
    items: [{ role: "assistant", ...message }],
    usage: { input: asCount(last.prompt_eval_count), output },
    cutOff: reason === "length",
    blank: speaks(message) ? undefined : blankCause(reason, output ?? 0),
  };
}

/** The calls in a line, as it has them. */
const callsIn = (line: string) =>
  listBytes(memberBytes(Buffer.from(line), "message") ?? encode({}), "tool_calls") ?? [];

function withExactCalls(reply: Reply, lines: readonly string[]): Reply {
  if (!lines.some(hasLongNumber)) return reply;
  return { ...reply, written: [withMembers(encode(reply.items[0]), { tool_calls: joinList(lines.flatMap(callsIn)) })] };
}

export function ollamaReply(value: unknown, text: string): Reply | undefined {
  const body = asObject(value);
  if (!isObject(body.message) || body.error) return undefined;
  return withExactCalls(replyOf(body.message, body), asList(body.message.tool_calls).length > 0 ? [text] : []);
}

export function ollamaStream(): StreamReader {
  let [content, thinking] = ["", ""];
  const [calls, images]: [unknown[], unknown[]] = [[], []];
  const calling: string[] = [];
  let last: JsonObject | undefined;
  let [failed, spoke] = [false, false];

  return {
    read(data) {
      const line = asObject(parseJson(data));
      if (line.error) {
        failed = true;
        return "error";
      }
      const message = asObject(line.message);
      content += asText(message.content);
      thinking += asText(message.thinking);
      for (const call of asList(message.tool_calls)) calls.push(call);
      if (asList(message.tool_calls).length > 0) calling.push(data);
      for (const image of asList(message.images)) images.push(image);
      if (line.done === true) last = line;
      // A line of another shape may say anything.
      spoke ||= speaks(message) || !("done" in line);
      return spoke ? "content" : "preamble";
    },
    finished: () => failed || last !== undefined,
    closed: () => last !== undefined,
    reply() {
      const lists = { ...(calls.length > 0 && { tool_calls: calls }), ...(images.length > 0 && { images }) };
      const reply = replyOf({ content, ...(thinking && { thinking }), ...lists }, last ?? {});
      return failed ? { ...reply, items: [] } : withExactCalls(reply, calling);
    },
  };
}

/** Some clients show no text that comes with `done`. */
export function ollamaCompletion(text: string, { model, stream }: Fields): string {
  const line = (content: string, state: object) =>
    JSON.stringify({ model, created_at: new Date().toISOString(), message: { role: "assistant", content }, ...state });
  const done = { done: true, done_reason: "stop", total_duration: 0, prompt_eval_count: 0, eval_count: 0 };
  if (!stream) return line(text, done);
  return [line(text, { done: false }), line("", done)].map((data) => ndjson.frame({ data })).join("");
}

/** Clients take only a string for the error. */
export function ollamaErrorFrame(body: JsonObject, otherwise = ""): string {
  return ndjson.frame({ data: JSON.stringify(asText(body.error) ? body : { error: otherwise }) });
}

export const ollamaNoticeWriter = noticeWriter((data) => {
  const holder = asObject(data.message);
  return { holder, key: "content", calls: asList(holder.tool_calls).length > 0 };
});
