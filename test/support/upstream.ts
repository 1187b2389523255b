import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { unzipSync } from "node:zlib";
import { onTestFinished } from "vitest";
import { chatProtocol } from "./chat-protocol.js";
import { messagesProtocol } from "./messages-protocol.js";
import { ollamaProtocol } from "./ollama-protocol.js";
import { ollamaServer, tokensAfterCut } from "./ollama-server.js";
import { responsesProtocol } from "./responses-protocol.js";
import { tokensIn } from "./tokens.js";

/** A summary that says nothing, so that whatever survives was kept by code. */
export const EMPTY_HEADINGS = ["Decisions", "Open TODOs", "Constraints/Rules", "Pending user asks", "Exact identifiers"]
  .map((heading) => `## ${heading}`)
  .join("\n");

export const summaryOf = (text: string) => EMPTY_HEADINGS.replace("\n", `\n- ${text}\n`);

const PROTOCOLS = {
  "/chat/completions": chatProtocol,
  "/responses": responsesProtocol,
  "/messages": messagesProtocol,
  "/messages/count_tokens": messagesProtocol,
  "/api/chat": ollamaProtocol,
};
export const protocolOf = ({ path }) => Object.entries(PROTOCOLS).find(([route]) => path.endsWith(route))?.[1];

/** Posts that only ask about a model or a prompt. */
const QUESTIONS = /\/(?:api\/show|api\/generate|count_tokens)$/;

/** How the upstream behaves. A test may change `upstream.script` at any time. */
const USUAL_SCRIPT = {
  window: Number.POSITIVE_INFINITY,
  /** The model's tokens per o200k token. */
  ratio: 1,
  alternation: false,
  /** The output cap must fit in the window beside the prompt. */
  countsOutput: true,
  takesHints: false,
  /** On Messages: whether a last message of the assistant's is continued, and whether thinking must be the mock's own. */
  takesPrefill: false,
  checksSignatures: true,
  /** An Ollama server has its own routes, takes `window` as its default, and cuts a prompt where others refuse it. */
  ollama: false,
  trainedWindow: 262_144,
  /** Each gives a text or an assistant message, or a promise of one. */
  reply: (_request) => "OK.",
  summary: (request) => summaryOf(`Summary number ${request.ordinal}.`),
  "memory-flush": (_request) => "NO_REPLY",
  /** The status and body that refuse an oversized request. */
  overflow: ({ tokens, path = "" }, window, cap) => {
    const protocol = protocolOf({ path });
    if (protocol?.overflow) return [400, protocol.error(protocol.overflow(tokens, window, cap))];
    const size = cap
      ? `you requested ${tokens + cap} tokens (${tokens} in the messages, ${cap} in the completion)`
      : `your messages resulted in ${tokens} tokens`;
    const message = `This model's maximum context length is ${window} tokens. However, ${size}.`;
    return [400, { error: { message, type: "invalid_request_error", code: "context_length_exceeded" } }];
  },
  /** Sees every request first. It gives something truthy where it has taken the response over. */
  intercept: (_request, _response) => false,
};

export function sendJson(response, status: number, body, headers = {}) {
  response.writeHead(status, { "content-type": "application/json", ...headers });
  response.end(typeof body === "string" ? body : JSON.stringify(body));
  return true;
}

export function sendFrames(response, frames: string[], type = "text/event-stream") {
  response.writeHead(200, { "content-type": type });
  for (const frame of frames) response.write(frame);
  response.end();
  return true;
}

const errorIn = (protocol, message: string) =>
  protocol.error?.(message) ?? { error: { message, type: "invalid_request_error" } };

async function answer(request, response, script, ollama) {
  const own = script.ollama && ollama.answer(request, script);
  if (own) return sendJson(response, 200, own);
  const { path, body } = request;
  const [protocol, counting] = [protocolOf(request), path.endsWith("/count_tokens")];
  if (!protocol || !body || (counting && script.ollama))
    return sendJson(response, 404, { error: { message: "No such route." } });
  request.fault = protocol.fault(body, script, request);
  if (request.fault) return sendJson(response, 400, errorIn(protocol, request.fault));

  request.tokens = Math.ceil(protocol.tokens(body, request) * script.ratio);
  if (counting) return sendJson(response, 200, { input_tokens: request.tokens });
  const streams = protocol.streams?.(body) ?? body.stream;
  const window = script.ollama ? ollama.load(request, script) : script.window;
  const cap = script.countsOutput && !script.ollama ? (protocol.outputCap(body) ?? 0) : 0;
  if (request.tokens + cap > window) {
    if (script.ollama && !(protocol === ollamaProtocol && body.truncate === false)) request.truncated = true;
    else {
      request.overflowed = true;
      const [status, refusal] = script.overflow(request, window, cap);
      const frames = streams && protocol.refusalFrames(refusal, request);
      return frames ? sendFrames(response, frames) : sendJson(response, status, refusal);
    }
  }

  const given = await script[request.purpose ?? "reply"](request);
  const said = typeof given === "string" ? { content: given } : given;
  const input = request.truncated ? tokensAfterCut(request, window, script.ratio) : request.tokens;
  const usage = { input, output: tokensIn(said.content ?? "") };
  request.answered = true;
  return streams
    ? sendFrames(response, protocol.frames(said, request, usage), protocol.streamType)
    : sendJson(response, 200, protocol.whole(said, request, usage));
}

function parsed(raw: Buffer, headers) {
  try {
    return JSON.parse((headers["content-encoding"] === "gzip" ? unzipSync(raw) : raw).toString());
  } catch {
    return undefined;
  }
}

/** A provider on loopback that enforces a real token limit and tool pairing. It stops with the test. */
export async function startUpstream(script = {}) {
  const requests = [];
  const storedItems = new Map();
  const cachedPrefixes = new Set();
  const ollama = ollamaServer();
  const posts = (purpose) =>
    requests.filter((own) => own.method === "POST" && own.purpose === purpose && !QUESTIONS.test(own.path));
  const server = createServer({ keepAliveTimeout: 600_000 }, async (incoming, response) => {
    const { method, url, headers } = incoming;
    const raw = await buffer(incoming).catch(() => undefined);
    if (!raw) return;
    const purpose = headers["x-pleat-purpose"];
    const request = { method, url, path: url.split("?")[0], headers, raw, body: parsed(raw, headers), purpose };
    // Not enumerable, so that a failed assertion does not print all of it.
    Object.defineProperties(request, {
      storedItems: { value: storedItems },
      cachedPrefixes: { value: cachedPrefixes },
    });
    requests.push(request);
    request.ordinal = posts(purpose).length;
    if (!(await upstream.script.intercept(request, response))) await answer(request, response, upstream.script, ollama);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const origin = `http://127.0.0.1:${server.address().port}`;
  const upstream = {
    origin,
    url: `${origin}/v1`,
    script: { ...USUAL_SCRIPT, ...script },
    requests,
    /** The clients' requests, refused ones included, and Pleat's own of each purpose. */
    turns: () => posts(undefined),
    summaries: () => posts("summary"),
    flushes: () => posts("memory-flush"),
    /** The latest request of a client's, as text. */
    seen: () => posts(undefined).at(-1).raw.toString(),
    faults: () => requests.flatMap(({ fault }) => fault ?? []),
    /** On an Ollama server: the requests whose prompt was cut, and how often a model was loaded again. */
    truncations: () => requests.filter(({ truncated }) => truncated),
    reloads: () => requests.filter(({ reloaded }) => reloaded).length,
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
  onTestFinished(upstream.close);
  return upstream;
}

const WRITTEN_BY_PLEAT = /<(conversation-record|recalled|previous-summary|(?:user|turn|earlier)-request)>.*?<\/\1>/gs;

/** The JSON of what a summary call reads of the history, in a transcript or in a view. */
export const stretchIn = ({ body }) => JSON.stringify(body).replace(WRITTEN_BY_PLEAT, "");
