import { setTimeout as sleep } from "node:timers/promises";
import { assistant, filler, seeded, system, toolRound, user } from "../test/support/histories.js";

let seeds = 0;

/** A text that no request has held before: prose with numbers, a line of code and some Chinese. */
export function newText(bytes: number): string {
  const random = seeded(++seeds);
  const id = () => Math.floor(random() * 2 ** 32).toString(36);
  let text = "";
  while (text.length < bytes)
    text += `${filler(40, ++seeds)} const v_${id()} = await load("src/${id()}.ts", ${seeds});\n今天的会议改到下午。 `;
  return text.slice(0, bytes);
}

/** Messages of about this many bytes in all: questions, tool rounds and answers of about 1 KB each. */
export function newHistory(bytes: number) {
  const each = Math.min(1400, bytes / 6);
  const turn = () => [
    user(newText(each / 2)),
    ...toolRound(`call_${++seeds}`, "read", { path: `src/${seeds}.ts` }, newText(each * 2)),
    assistant(newText(each)),
  ];
  const messages = [system("You are a careful engineer.")];
  for (let size = 0; size < bytes * 0.95 - each * 2; size += Buffer.byteLength(JSON.stringify(messages.slice(-4))))
    messages.push(...turn());
  return messages;
}

/** Short messages by turns, as in a chat between people. */
export const newChat = (messages: number) =>
  Array.from({ length: messages }, (_, n) => (n % 2 ? assistant : user)(newText(100)));

/** Tools of about this many bytes in all, each with a long description and a few described parameters. */
export function newTools(bytes: number) {
  const parameter = (_, n) => [`option_${n}`, { type: n % 2 ? "string" : "number", description: filler(16, ++seeds) }];
  return Array.from({ length: Math.round(bytes / 2000) }, (_, n) => ({
    name: `tool_${n}`,
    description: newText(1000),
    parameters: { type: "object", properties: Object.fromEntries(Array.from({ length: 5 }, parameter)) },
  }));
}

/** Chat Completions. `members` gives a request's members for its system text and tools, in the order of most SDKs. */
export const CHAT = {
  path: "/v1/chat/completions",
  members: (text, tools, messages) => ({
    messages: [system(text), ...messages],
    tools: tools.map((tool) => ({ type: "function", function: tool })),
  }),
  result: (id, content) => ({ role: "tool", tool_call_id: id, content }),
  reply: ({ choices }) => choices[0].message,
};

/** Anthropic's Messages. */
export const MESSAGES = {
  path: "/v1/messages",
  members: (text, tools, messages) => ({
    max_tokens: 8000,
    messages: messages.map(({ role, content, tool_calls: [call] = [], tool_call_id: id }) => {
      if (!call) return id ? MESSAGES.result(id, content) : { role, content };
      const { name, arguments: input } = call.function;
      return assistant([{ type: "tool_use", id: call.id, name, input: JSON.parse(input) }]);
    }),
    system: [{ type: "text", text, cache_control: { type: "ephemeral" } }],
    tools: tools.map(({ parameters, ...tool }) => ({ ...tool, input_schema: parameters })),
  }),
  result: (id, content) => user([{ type: "tool_result", tool_use_id: id, content }]),
  reply: ({ content }) => assistant(content),
};

/** A stateless client's conversation with one target. It holds its history as bytes, so that sending costs it little. */
export class Client {
  /** The request's members up to the end of its messages, and from there on. */
  #history: Buffer;
  readonly #rest: Buffer;
  #openCall: string | undefined;

  /** `opening` is the messages, or all members of the request. */
  constructor(
    readonly target,
    opening,
    readonly format = CHAT,
  ) {
    const members = Array.isArray(opening) ? { messages: opening } : opening;
    const [before, after] = JSON.stringify({ ...members, messages: [...members.messages, "NEXT"] }).split('"NEXT"');
    [this.#history, this.#rest] = [Buffer.from(before.slice(1)), Buffer.from(after)];
  }

  /** The text goes as the person's, or as the result where the last reply was a call. */
  request(text: string, model = "m", call?: string) {
    const asked = JSON.stringify(this.#openCall ? this.format.result(this.#openCall, text) : user(text));
    const start = Buffer.from(`{"model":"${model}","stream":${model !== "m"},`);
    const body = Buffer.concat([start, this.#history, Buffer.from(asked), this.#rest]);
    const headers = { ...this.target.headers, ...(call && { "x-bench-call": call }) };
    return { asked, options: { method: "POST", path: this.format.path, headers, body } };
  }

  /** One more turn, whose reply is a tool call where `call` gives its id. The time runs from the first byte to the last. */
  async say(text: string, model = "m", call?: string) {
    const { asked, options } = this.request(text, model, call);
    const started = performance.now();
    const response = await this.target.pool.request(options);
    const reply = await response.body.text();
    const ms = performance.now() - started;
    if (response.statusCode !== 200) throw new Error(`${this.target.name} answered ${response.statusCode}`);
    const chunks = reply.match(/word /g)?.length;
    const message = chunks ? assistant("word ".repeat(chunks)) : this.format.reply(JSON.parse(reply));
    this.#history = Buffer.concat([this.#history, Buffer.from(`${asked},${JSON.stringify(message)},`)]);
    this.#openCall = call;
    return { ms, chunks, action: response.headers["x-pleat-action"] };
  }
}

/** Runs `work` while a small conversation goes on, and gives its result and that conversation's slowest turn. */
export async function beside(pleat, work) {
  const bystander = new Client(pleat, newHistory(1700));
  await bystander.say("Hello.");
  let [slowest, over] = [0, false];
  const going = (async () => {
    for (let turn = 0; !over; await sleep(10)) slowest = Math.max(slowest, (await bystander.say(`Turn ${turn++}.`)).ms);
  })();
  const ms = await work();
  over = true;
  await going;
  return [ms, slowest];
}

export const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1];

export function printTable(title: string, rows: unknown[][]): void {
  const lines = rows.map(
    (row) => `| ${row.map((cell) => (typeof cell === "number" ? Number(cell.toPrecision(3)) : cell)).join(" | ")} |`,
  );
  console.log([`\n### ${title}\n`, lines[0], `|${" --- |".repeat(rows[0].length)}`, ...lines.slice(1)].join("\n"));
}
