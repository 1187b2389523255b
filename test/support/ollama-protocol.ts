// `/api/chat` as Ollama speaks it. Ollama itself pairs nothing, but the templates and cloud models behind it do.
import { alternationFault } from "./chat-protocol.js";
import { tokensIn } from "./tokens.js";

const IMAGE_TOKENS = 768;

const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
const unmarshal = (field: string) => `json: cannot unmarshal into Go struct field ChatRequest.${field}`;

function messageTokens({ content, thinking, images, tool_calls }): number {
  const calls = (tool_calls ?? []).map(
    ({ function: call }) => 3 + tokensIn((call.name ?? "") + JSON.stringify(call.arguments)),
  );
  const own = 3 + tokensIn(content ?? "") + tokensIn(thinking ?? "") + (images?.length ?? 0) * IMAGE_TOKENS;
  return calls.reduce((sum, tokens) => sum + tokens, own);
}

function messageFault({ role, content, thinking, images, tool_calls }): string | undefined {
  if (!["system", "user", "assistant", "tool"].includes(role)) return `invalid role: ${role}`;
  if (typeof (content ?? "") !== "string") return unmarshal("messages.content of type string");
  if (typeof (thinking ?? "") !== "string") return unmarshal("messages.thinking of type string");
  if (content && !content.isWellFormed()) return "a message is not valid Unicode";
  if (images?.some((image) => !/^[A-Za-z0-9+/]*={0,2}$/.test(image))) return "illegal base64 data";
  return tool_calls?.some((call) => !isObject(call.function?.arguments))
    ? unmarshal("messages.tool_calls.function.arguments of type api.ToolCallFunctionArguments")
    : undefined;
}

/** A result answers the first open call that its id and its name, where it has them, do not rule out. */
function pairingFault(messages): string | undefined {
  let open = [];
  for (const [index, { role, tool_calls, tool_name, tool_call_id }] of messages.entries()) {
    if (role === "tool") {
      const agrees = (given, own) => !given || !own || given === own;
      const at = open.findIndex((call) => agrees(tool_call_id, call.id) && agrees(tool_name, call.function.name));
      if (at < 0) return `messages[${index}] answers no preceding tool call`;
      open.splice(at, 1);
    } else if (open.length > 0) return `tool calls before messages[${index}] have no results`;
    else open = [...(tool_calls ?? [])];
  }
  return open.length > 0 ? "the last tool calls have no results" : undefined;
}

/** `said` is a Chat Completions message, so that one script serves every protocol. Its calls lose their ids. */
export const ollamaMessage = ({ content, reasoning_content, tool_calls }) => ({
  role: "assistant",
  content: content ?? "",
  ...(reasoning_content && { thinking: reasoning_content }),
  ...(tool_calls && {
    tool_calls: tool_calls.map(({ function: call }) => ({
      function: { name: call.name, arguments: JSON.parse(call.arguments) },
    })),
  }),
});

const pieces = (text = "") => text.match(/.{1,40}/gsu) ?? [];

export const ollamaProtocol = {
  streams: (body) => body.stream !== false,
  streamType: "application/x-ndjson",

  tokens: ({ messages, tools }) =>
    messages.reduce(
      (sum, message) => sum + messageTokens(message),
      3 + (tools?.length ? tokensIn(JSON.stringify(tools)) : 0),
    ),

  /** Ollama makes room for the reply as it goes, so `num_predict` takes none of the window. */
  outputCap: () => undefined,

  fault({ model, messages, stream, think, options }, script): string | undefined {
    if (!model) return "model is required";
    if (!Array.isArray(messages) || !messages.every(isObject)) return unmarshal("messages of type []api.Message");
    if (typeof (stream ?? true) !== "boolean") return unmarshal("stream of type bool");
    if (![true, false, "low", "medium", "high", "max"].includes(think ?? false)) return "invalid think value";
    const wrong = ["num_ctx", "num_predict"].find((name) => typeof (options?.[name] ?? 0) !== "number");
    if (wrong) return `option "${wrong}" must be of type integer`;
    return (
      messages.map(messageFault).find(Boolean) ??
      pairingFault(messages) ??
      (script.alternation ? alternationFault(messages) : undefined)
    );
  },

  error: (message: string) => ({ error: message }),

  overflow: () => "the input length exceeds the context length",

  whole: (said, { body }, usage) => ({
    model: body.model,
    created_at: "2026-01-01T00:00:00Z",
    message: ollamaMessage(said),
    done: true,
    done_reason: said.finish_reason === "length" ? "length" : "stop",
    total_duration: 3000,
    load_duration: 1000,
    prompt_eval_count: usage.input,
    prompt_eval_duration: 1000,
    eval_count: usage.output,
    eval_duration: 1000,
  }),

  frames(said, request, usage): string[] {
    const { message, ...last } = this.whole(said, request, usage);
    const blank = { role: "assistant", content: "" };
    const line = (part) => ({
      model: last.model,
      created_at: last.created_at,
      message: { ...blank, ...part },
      done: false,
    });
    return [
      ...pieces(message.thinking).map((thinking) => line({ thinking })),
      ...pieces(message.content).map((content) => line({ content })),
      ...(message.tool_calls ?? []).map((call) => line({ tool_calls: [call] })),
      { ...line({}), ...last },
    ].map((own) => `${JSON.stringify(own)}\n`);
  },

  refusalFrames: () => undefined,
};
