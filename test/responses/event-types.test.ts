import { fileURLToPath } from "node:url";
import ts from "typescript";
import { expect, test } from "vitest";
import { responses } from "../../src/dialects/responses/index.js";
import { clientOf, framesIn } from "../support/client.js";
import { exchanges, filler, toolCall, user } from "../support/histories.js";
import { configWith, rig } from "../support/pleat.js";
import { respond } from "./client.js";

// Two known gaps between the SDK's types and the wire: the SDK computes `output_text` itself, and its
// list of error codes lacks the overflow's. An `error` event may also repeat its fields in a nested object.
const PRELUDE = `
import type { Response, ResponseError, ResponseErrorEvent, ResponseStreamEvent } from "openai/resources/responses/responses";
type Failure = ResponseError | { code: "context_length_exceeded"; message: string };
type Body = Omit<Response, "output_text" | "error"> & { error: Failure | null };
type OnWire<E> = E extends { response: Response } ? Omit<E, "response"> & { response: Body }
  : E extends ResponseErrorEvent ? E & { error?: object } : E;
type Frame = OnWire<ResponseStreamEvent>;
`;

/** The SDK's and the compiler's own files, parsed once. */
const sources = new Map();

/** The compiler's complaints about these events and bodies, by their place in the list. */
function typeErrors(values) {
  const lines = values.map((value, n) => `const v${n}: ${value.type ? "Frame" : "Body"} = ${JSON.stringify(value)};`);
  const [name, text] = [fileURLToPath(new URL("emitted.ts", import.meta.url)), lines.join("\n") + PRELUDE];
  const options = {
    strict: true,
    skipLibCheck: true,
    module: ts.ModuleKind.NodeNext,
    types: [],
    lib: ["lib.es2022.d.ts"],
  };
  const host = ts.createCompilerHost(options);
  const { getSourceFile, readFile } = host;
  host.getSourceFile = (path, ...rest) => {
    if (path === name || !sources.has(path)) sources.set(path, getSourceFile(path, ...rest));
    return sources.get(path);
  };
  host.readFile = (path) => (path === name ? text : readFile(path));
  const program = ts.createProgram([name], options, host);
  const file = program.getSourceFile(name);
  return program.getSemanticDiagnostics(file).map(({ start, messageText }) => ({
    at: file.getLineAndCharacterOfPosition(start).line,
    message: ts.flattenDiagnosticMessageText(messageText, "\n"),
  }));
}

async function emitted(client, body) {
  const [whole, streamed] = [await respond(client, body), await respond(client, { ...body, stream: true })];
  return [...(whole.status === 200 ? [whole.json] : []), ...streamed.frames];
}

test("the test upstream's events and bodies have the official SDK's types", async () => {
  const reply = () => ({ reasoning_content: "Hm.", content: "Looking.", tool_calls: [toolCall("c", "run")] });
  const { upstream } = await rig({ window: 4000, script: { reply, takesHints: true } });
  const direct = clientOf(new URL(upstream.url).origin);
  const context_management = [{ type: "compaction", compact_threshold: 1000 }];
  const values = [
    ...(await emitted(direct, { input: filler(1500), context_management, include: ["reasoning.encrypted_content"] })),
    ...(await emitted(direct, { input: filler(5000) })),
  ];
  upstream.script.reply = () => ({ content: "Cut", finish_reason: "length" });
  values.push(...(await emitted(direct, { input: "Hi." })));

  expect(values[0].output.map(({ type }) => type)).toEqual(["compaction", "reasoning", "message", "function_call"]);
  expect(values.map(({ type }) => type)).toEqual(
    expect.arrayContaining(["error", "response.failed", "response.incomplete", "response.completed"]),
  );
  expect(typeErrors(values)).toEqual([]);
});

test("Pleat's own replies, notices and error frames have the official SDK's types", async () => {
  const { pleat } = await rig({ window: 4000, config: configWith({ notifyUser: true }) });
  const noted = await respond(pleat, { input: [...exchanges(40), user("And now?")], stream: true });
  expect(noted.said).toContain("Compaction complete");
  const errors = framesIn(responses.errorFrame({ message: "Down.", type: "upstream_error" }));
  expect(typeErrors([...(await emitted(pleat, { input: "/status" })), ...noted.frames, ...errors])).toEqual([]);
});

test("the check refuses a missing field, an unknown field and an unknown event", () => {
  const place = { item_id: "msg_1", output_index: 0, content_index: 0, sequence_number: 0 };
  const good = { type: "response.output_text.delta", ...place, delta: "a", logprobs: [] };
  const values = [good, { ...good, logprobs: undefined }, { ...good, extra: 1 }, { ...good, type: "response.text" }];
  expect(typeErrors(values).map(({ at }) => at)).toEqual([1, 2, 3]);
});
