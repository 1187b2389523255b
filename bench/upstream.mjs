// An upstream that costs next to nothing. It parses no request: the model's name says how to answer, and the
// header `x-bench-call` asks for a tool call.
import { createServer } from "node:http";

const SUMMARY = "## Decisions\n- Work goes on as planned, and nothing is settled yet.\n## Open TODOs\n- The rest.";
const head = { id: "chatcmpl-1", created: 1, model: "m" };
const frame = (delta, finish_reason = null) =>
  `data: ${JSON.stringify({ ...head, object: "chat.completion.chunk", choices: [{ index: 0, delta, finish_reason }] })}\n\n`;
const event = (type, data) => `event: ${type}\ndata: ${JSON.stringify({ type, ...data })}\n\n`;
const held = new Set();
let replies = 0;

const CHAT = {
  word: frame({ content: "word " }),
  end: () => `${frame({}, "stop")}data: [DONE]\n\n`,
  whole(content) {
    const choices = [{ index: 0, message: { role: "assistant", content }, finish_reason: "stop" }];
    return { ...head, object: "chat.completion", choices };
  },
  call(id, name, input) {
    const tool_calls = [{ id, type: "function", function: { name, arguments: JSON.stringify(input) } }];
    const message = { role: "assistant", content: null, tool_calls };
    return { ...head, object: "chat.completion", choices: [{ index: 0, message, finish_reason: "tool_calls" }] };
  },
};

const message = (block, stop_reason) => ({
  ...head,
  type: "message",
  role: "assistant",
  content: [block],
  stop_reason,
});
const MESSAGES = {
  whole: (text) => message({ type: "text", text }, "end_turn"),
  call: (id, name, input) => message({ type: "tool_use", id, name, input }, "tool_use"),
};

const RESPONSES = {
  word: event("response.output_text.delta", { delta: "word " }),
  end: (chunks) => event("response.completed", { response: RESPONSES.whole("word ".repeat(chunks)) }),
  whole(text) {
    const item = {
      id: `msg_${++replies}`,
      type: "message",
      role: "assistant",
      content: [{ type: "output_text", text }],
    };
    return { id: `resp_${replies}`, object: "response", status: "completed", output: [item] };
  },
};

const FORMATS = { responses: RESPONSES, messages: MESSAGES };

/** One write for each turn of the event loop, as a model's tokens come, or one every 10 ms where it is `slow`. */
async function stream(response, format, chunks, slow) {
  const pause = slow ? (next) => setTimeout(next, 10) : setImmediate;
  for (let sent = 0; sent < chunks; sent++) await new Promise((next) => response.write(format.word, () => pause(next)));
  response.end(format.end(chunks));
}

function answer({ method, url, headers }, response, opening) {
  if (method !== "POST") return response.writeHead(404).end();
  const [purpose, format] = [headers["x-pleat-purpose"], FORMATS[url.split("/").at(-1)] ?? CHAT];
  const [, manner, chunks] = (!purpose && /"(held|chunks|slow)-(\d+)"/.exec(opening)) || [];
  if (manner) response.writeHead(200, { "content-type": "text/event-stream" });
  if (manner === "held")
    return held.add(response.on("close", () => held.delete(response))) && response.write(CHAT.word);
  if (manner) return stream(response, format, Number(chunks), manner === "slow");
  const content = purpose
    ? purpose === "summary"
      ? SUMMARY
      : "NO_REPLY"
    : `This is reply ${++replies}, long enough to pass for a summary too.`;
  const call = !purpose && headers["x-bench-call"];
  const reply = call ? format.call(call, "tool_0", { path: `src/${call}.ts` }) : format.whole(content);
  const send = () => response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(reply));
  return purpose && opening.includes('"slow-') ? setTimeout(send, 300) : send();
}

setInterval(() => {
  for (const response of held) response.write(CHAT.word);
}, 250);

createServer({ keepAliveTimeout: 600_000 }, (request, response) => {
  let opening = "";
  request.on("data", (chunk) => {
    opening ||= chunk.toString("latin1", 0, 100);
  });
  request.on("end", () => answer(request, response, opening));
}).listen(Number(process.argv[2]), "127.0.0.1");
