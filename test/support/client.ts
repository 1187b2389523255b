/** The data of each frame of an event stream, parsed. */
export function framesIn(text: string) {
  return [...text.matchAll(/^data: (\{.*)$/gm)].map(([, data]) => JSON.parse(data));
}

function streamedMessage(frames) {
  const deltas = frames.flatMap((frame) => frame.choices?.[0]?.delta ?? []);
  const calls = [];
  for (const { index, function: part, ...call } of deltas.flatMap((delta) => delta.tool_calls ?? [])) {
    calls[index] ??= { ...call, function: { name: part.name, arguments: "" } };
    calls[index].function.arguments += part.arguments;
  }
  const content = deltas.map((delta) => delta.content ?? "").join("");
  return { role: "assistant", content, ...(calls.length > 0 && { tool_calls: calls }) };
}

/** A client for the Pleat at `origin`. It sends the key `sk-test` unless the headers say otherwise. */
export function clientOf(origin: string) {
  async function request(method: string, path: string, body?, headers = {}) {
    const all = { authorization: "Bearer sk-test", ...(body && { "content-type": "application/json" }), ...headers };
    const response = await fetch(origin + path, {
      method,
      redirect: "manual",
      headers: Object.entries(all).filter(([, value]) => value !== undefined),
      body: typeof body === "string" || body instanceof Uint8Array ? body : JSON.stringify(body),
    });
    const text = await response.text();
    const type = response.headers.get("content-type") ?? "";
    const json = /\/json\b/.test(type) ? JSON.parse(text) : undefined;
    const lines = type.includes("ndjson") ? text.match(/[^\n]+/g)?.map((line) => JSON.parse(line)) : undefined;
    const frames = type.includes("event-stream") ? framesIn(text) : lines;
    return {
      status: response.status,
      headers: Object.fromEntries(response.headers),
      text,
      json,
      frames,
      message: frames ? streamedMessage(frames) : json?.choices?.[0]?.message,
      action: response.headers.get("x-pleat-action"),
      id: response.headers.get("x-conversation-id"),
    };
  }

  /** Takes a list of messages, or the fields of a request. */
  const chat = (body, headers = {}) =>
    request(
      "POST",
      "/v1/chat/completions",
      { model: "m", ...(Array.isArray(body) ? { messages: body } : body) },
      headers,
    );

  return {
    origin,
    url: `${origin}/v1`,
    request,
    chat,
    get: (path: string, headers = {}) => request("GET", path, undefined, headers),
    /** A stateless client that resends its whole history. A failed turn is taken back. */
    conversation({ headers = {}, messages = [], ...fields } = {}) {
      const say = async (content, extraHeaders = {}) => {
        const asked = { role: "user", content };
        const answer = await chat({ ...fields, messages: [...messages, asked] }, { ...headers, ...extraHeaders });
        if (answer.status === 200) messages.push(asked, answer.message);
        return answer;
      };
      return { messages, say };
    },
  };
}
