import { randomBytes } from "node:crypto";
import { assistant, filler, seeded, toolCall, user } from "../test/support/histories.js";
import { newHistory } from "./load.js";

const random = seeded(11);
const han = () => String.fromCodePoint(0x4e00 + Math.floor(random() * 6000));
const word = () => Math.floor(random() * 2 ** 32).toString(36);
const run = (count: number, make, separator = "") => Array.from({ length: count }, make).join(separator);
const image = (bytes: number) => ({
  type: "image_url",
  image_url: { url: `data:image/png;base64,${randomBytes(bytes * 0.75).toString("base64")}` },
});

/** As many values as take this many bytes of JSON. */
function fill(bytes: number, make) {
  const values = [];
  for (let size = 0; size < bytes; size += Buffer.byteLength(JSON.stringify(values.at(-1))) + 1)
    values.push(make(values.length));
  return values;
}

const talk = (text) => (bytes: number) => ({ messages: fill(bytes, (n) => (n % 2 ? assistant : user)(text(n))) });
const alone = (content) => (bytes: number) => ({ messages: [user(content(bytes))] });
const beside = (fields) => (bytes: number) => ({ messages: [user("Hello.")], ...fields(bytes) });

/** Requests of about `bytes`, each as costly as it can be in one way. */
export const SHAPES = {
  "A coding session": (bytes) => ({ messages: newHistory(bytes) }),
  Prose: talk((n) => filler(200, n)),
  "Prose with a curly quote": talk((n) => `${filler(200, n)} That’s it.`),
  "Chinese that never repeats": talk(() => run(20, () => run(20, han), "。")),
  "Identifiers that never repeat": talk(() => run(150, word, " ")),
  "Short rules that never repeat": talk(() => run(80, () => `Never ${word()}.`, " ")),
  "Tiny messages": talk((n) => `m${n}`),
  "Tiny Responses items": (bytes) => ({ input: talk((n) => `m${n}`)(bytes).messages }),
  "One text": alone((bytes) => `${filler(bytes / 6.4)}’`),
  "One text of short lines": alone((bytes) => "a\n".repeat(bytes / 3)),
  "One text of quoted lines": alone((bytes) => ">\n".repeat(bytes / 3)),
  "One text of code blocks": alone((bytes) => "``````a".repeat(bytes / 7)),
  "One image": alone((bytes) => [image(bytes)]),
  "One file": alone((bytes) => [{ type: "file", file: { file_data: image(bytes).image_url.url } }]),
  "Images of 200 KB": (bytes) => ({ messages: fill(bytes, (n) => (n % 2 ? assistant("Seen.") : user([image(2e5)]))) }),
  "Tiny text parts": alone((bytes) => fill(bytes, (n) => ({ type: "text", text: `${n}` }))),
  "Empty parts": alone((bytes) => fill(bytes, () => ({}))),
  "Tiny calls": (bytes) => ({
    messages: [user("Go."), { role: "assistant", tool_calls: fill(bytes, (n) => toolCall(`c${n}`, "f")) }],
  }),
  "Arguments of empty lists": (bytes) => ({
    messages: [user("Go."), { role: "assistant", tool_calls: [toolCall("c", "f", { a: fill(bytes, () => []) })] }],
  }),
  "Arguments of short lines": (bytes) => ({
    messages: [user("Go."), { role: "assistant", tool_calls: [toolCall("c", "f", { a: "a\n".repeat(bytes / 4) })] }],
  }),
  "A shell's output of short words": (bytes) => ({
    input: [user("Go."), { type: "shell_call_output", call_id: "c", output: "ab ".repeat(bytes / 3) }],
  }),
  "Tiny tools": beside((bytes) => ({ tools: fill(bytes, (n) => ({ type: "function", function: { name: `f${n}` } })) })),
  "Empty objects beside the messages": beside((bytes) => ({ metadata: fill(bytes, () => ({})) })),
  "Members beside the messages": beside((bytes) => Object.fromEntries(fill(bytes, (n) => [`k${n}`, 0]))),
};

/** The request for a shape, after these further messages. */
export function requestOf({ messages, input, ...fields }, ...more) {
  const list = input ? { input: [...input, ...more] } : { messages: [...messages, ...more] };
  const body = Buffer.from(JSON.stringify({ model: "m", ...list, ...fields }));
  return { method: "POST", path: input ? "/v1/responses" : "/v1/chat/completions", body };
}
