import Anthropic from "@anthropic-ai/sdk";
import { betaTool } from "@anthropic-ai/sdk/helpers/beta/json-schema";
import { instructions, model, origin, questions, readPage, route, stream, tool } from "./plan.js";

// It finds Pleat through the environment alone. Its default is a public host.
const client = new Anthropic({ maxRetries: 0 });
if (client.baseURL !== origin) throw new Error("ANTHROPIC_BASE_URL was not read.");

const { name, description, parameters } = tool;
const messages = [];
const prompt = { model, system: instructions, messages, tools: [{ name, description, input_schema: parameters }] };
const request = { ...prompt, max_tokens: 400, thinking: { type: "adaptive" }, cache_control: { type: "ephemeral" } };
const tools = [betaTool({ name, description, inputSchema: parameters, run: readPage })];
const textOf = ({ content }) => content.map(({ text }) => text ?? "").join("");

async function create() {
  const message = await (stream ? client.messages.stream(request).finalMessage() : client.messages.create(request));
  messages.push({ role: "assistant", content: message.content });
  const results = message.content
    .filter(({ type }) => type === "tool_use")
    .map(({ id, input }) => ({ type: "tool_result", tool_use_id: id, content: readPage(input) }));
  if (results.length === 0) return textOf(message);
  messages.push({ role: "user", content: results });
  return create();
}

async function toolRunner() {
  const runner = client.beta.messages.toolRunner({ ...request, tools, stream });
  const message = await runner.runUntilDone();
  messages.splice(0, messages.length, ...runner.params.messages);
  return textOf(message);
}

async function thread() {
  const runner = client.beta.messages.thread({ ...request, tools }).toolRunner({ stream });
  return textOf(await runner.runUntilDone());
}

async function count() {
  const { input_tokens } = await client.messages.countTokens(prompt);
  await create();
  return input_tokens;
}

try {
  for (const content of questions) {
    messages.push({ role: "user", content });
    console.log(`${await { create, toolRunner, thread, count }[route]()}`);
  }
} catch (error) {
  if (!(error instanceof Anthropic.APIError)) throw error;
  console.log(JSON.stringify({ status: error.status ?? 200, ...error.error.error }));
}
