import { readdirSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { filler } from "../support/histories.js";
import { summaryOf } from "../support/upstream.js";

/** Public conversations that belong to others, so they are read in place, beside the checkout. */
const FOLDER = fileURLToPath(new URL("../../../shared/data/conversations/", import.meta.url));

export const names = readdirSync(FOLDER).flatMap((file) => (file.endsWith(".json") ? [file.slice(0, -5)] : []));
export const pathOf = (name: string) => `${FOLDER}${name}.json`;
export const conversation = (name: string) => JSON.parse(readFileSync(pathOf(name), "utf8"));

/** Each request that the client made, with the reply that it got. */
export function* turnsOf(messages) {
  for (const [at, reply] of messages.entries()) {
    if (reply.role === "assistant" && at > 0) yield { history: messages.slice(0, at), reply };
  }
}

export const WINDOWS = [8192, 32_768, 131_072];

/** As long as it was asked to be, since each call reads the summary before it. */
export const fullSummary = ({ raw, ordinal }) => summaryOf(filler(Number(/at most (\d+) words/.exec(raw)[1]), ordinal));

/** The messages as Anthropic would have sent them: no id of a call repeats, and no text is only white space. */
export function asClaudeWrites(messages) {
  const newest = new Map();
  return messages.map((message, at) => {
    if (message.role === "tool") return { ...message, tool_call_id: newest.get(message.tool_call_id) };
    if (!message.tool_calls) return message;
    for (const { id } of message.tool_calls) newest.set(id, `${id}_${at}`);
    const tool_calls = message.tool_calls.map((call) => ({ ...call, id: newest.get(call.id) }));
    return { ...message, content: message.content?.trim() ? message.content : null, tool_calls };
  });
}
