// A small client for each route. It sends a history, and gives the items to add to it, the prompt's size as the
// server counted it, and the response's headers.
import OpenAI from "openai";
import { framesIn } from "../support/client.js";
import { assistant } from "../support/histories.js";
import { MODEL, WINDOW } from "./servers.js";

export const CAP = 16;

const openAiAt = ({ url }, defaultHeaders) =>
  new OpenAI({ baseURL: url, apiKey: "sk-test", maxRetries: 0, defaultHeaders });

async function post({ url }, path: string, body, headers) {
  const response = await fetch(new URL(path, url), {
    method: "POST",
    headers: { "content-type": "application/json", ...headers },
    body: JSON.stringify({ model: MODEL, ...body }),
  });
  const text = await response.text();
  if (!response.ok) throw new Error(`${response.status} ${text}`);
  return { text, headers: response.headers };
}

async function chat(to, messages, { stream = false, headers = {} } = {}) {
  const request = { model: MODEL, messages, max_tokens: CAP, stream };
  const { data, response } = await openAiAt(to, headers)
    .chat.completions.create(stream ? { ...request, stream_options: { include_usage: true } } : request)
    .withResponse();
  let [content, usage] = ["", undefined];
  for await (const part of stream ? data : [data]) {
    content += (part.choices[0]?.delta ?? part.choices[0]?.message)?.content ?? "";
    usage = part.usage ?? usage;
  }
  return { items: [assistant(content)], tokens: usage.prompt_tokens, headers: response.headers };
}

async function responses(to, history, { stream = false, headers = {} } = {}) {
  // llama-server wants a type on every assistant message.
  const input = history.map((item) => ({ type: "message", ...item }));
  const request = { model: MODEL, input, max_output_tokens: CAP, stream };
  const { data, response } = await openAiAt(to, headers).responses.create(request).withResponse();
  let last = data;
  if (stream) for await (const event of data) last = event.response;
  // Ollama ends an empty stream with a null output.
  return { items: last.output ?? [], tokens: last.usage.input_tokens, headers: response.headers };
}

async function messages(to, history, { stream = false, headers = {} } = {}) {
  const system = history.find(({ role }) => role === "system")?.content;
  const request = { system, messages: history.filter(({ role }) => role !== "system"), max_tokens: CAP, stream };
  const own = { "x-api-key": "sk-test", "anthropic-version": "2023-06-01" };
  const answer = await post(to, "/v1/messages", request, { ...own, ...headers });
  const parts = stream ? framesIn(answer.text) : [JSON.parse(answer.text)];
  const blocks = parts.flatMap((part) => part.delta ?? part.content ?? []);
  // Ollama opens a stream with a guess, and gives its count at the end.
  const usage = Object.assign({}, ...parts.map((part) => (part.message ?? part).usage));
  return {
    items: [assistant(blocks.map(({ text }) => text ?? "").join(""))],
    tokens: usage.input_tokens + (usage.cache_read_input_tokens ?? 0),
    headers: answer.headers,
  };
}

const nativeWith =
  (options) =>
  async (to, messages, { stream = false, headers = {} } = {}) => {
    // It streams unless it is told not to.
    const request = { messages, options: { num_predict: CAP, ...options }, ...(!stream && { stream }) };
    const answer = await post(to, "/api/chat", request, headers);
    const parts = answer.text
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    const content = parts.map(({ message }) => message.content).join("");
    return { items: [assistant(content)], tokens: parts.at(-1).prompt_eval_count, headers: answer.headers };
  };

const native = (window: number, options = {}) => ({
  path: "/api/chat",
  window,
  only: "ollama",
  send: nativeWith(options),
});

/** `window` is the one that the route's requests run in. Summaries go to its `path`, or else to `summaryPath`. */
export const ROUTES = {
  chat: { path: "/v1/chat/completions", window: WINDOW, send: chat },
  responses: { path: "/v1/responses", summaryPath: "/v1/chat/completions", window: WINDOW, send: responses },
  messages: { path: "/v1/messages", window: WINDOW, send: messages },
  "/api/chat": native(WINDOW),
  "/api/chat with a smaller num_ctx": native(3072, { num_ctx: 3072 }),
  // A call that leaves out either of them makes Ollama load the model again.
  "/api/chat with a larger num_ctx and its own num_batch": native(6144, { num_ctx: 6144, num_batch: 256 }),
};

export const routesOf = (program: string) =>
  Object.keys(ROUTES).filter((name) => (ROUTES[name].only ?? program) === program);
