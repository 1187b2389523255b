import { Ollama } from "ollama";
import { apiKey, instructions, model, origin, questions, readPage, route, stream, tool } from "./plan.js";

// Unlike the Python package, this one does not read OLLAMA_HOST, and sends OLLAMA_API_KEY only to ollama.com.
const client = new Ollama({ host: origin, headers: { authorization: `Bearer ${apiKey}` } });
const messages = [{ role: "system", content: instructions }];

async function chat() {
  const answer = await client.chat({ model, messages, stream, tools: [{ type: "function", function: tool }] });
  const message = { role: "assistant", content: "", thinking: "", tool_calls: [] };
  for await (const { message: part } of stream ? answer : [answer]) {
    message.content += part.content;
    message.thinking += part.thinking ?? "";
    message.tool_calls.push(...(part.tool_calls ?? []));
  }
  messages.push(message);
  for (const { function: call } of message.tool_calls)
    messages.push({ role: "tool", tool_name: call.name, content: readPage(call.arguments) });
  return message.tool_calls.length > 0 ? chat() : message.content;
}

async function generate() {
  let text = "";
  for await (const part of await client.generate({ model, prompt: "Go.", stream: true })) text += part.response;
  return text;
}

/** On the route `call`, a question names one of these. */
const CALLS = {
  list: async () => (await client.list()).models[0].model,
  ps: async () => (await client.ps()).models[0].context_length,
  show: async () => (await client.show({ model })).details.family,
  embed: async () => (await client.embed({ model, input: "Go." })).embeddings[0].length,
  generate,
  load: async () => (await client.chat({ model, messages: [] })).done_reason,
  delete: async () => (await client.delete({ model })).status,
};

try {
  for (const content of questions) {
    messages.push({ role: "user", content });
    console.log(`${await (route === "call" ? CALLS[content] : chat)()}`);
  }
} catch (error) {
  // An error inside a stream is raised as a plain one.
  if (error.name !== "ResponseError" && error.name !== "Error") throw error;
  console.log(JSON.stringify({ status: error.status_code ?? 200, message: error.message }));
}
