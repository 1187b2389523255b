import type { Content } from "../history/message.js";
import type { ModelTokens } from "../history/tokens.js";
import type { JsonObject } from "../json/values.js";

/** What a request says beside its messages. */
export interface Fields {
  model: string;
  stream: boolean;
  /** A streaming client asked for a usage frame. */
  streamUsage: boolean;
  outputCap: { field: string; tokens: ModelTokens } | undefined;
  /** System text outside the list of messages. */
  instructions: string;
  /** Tool definitions and the output schema, as text to count. */
  tools: string;
  /** The reply is for a program: JSON or a forced tool call. */
  structured: boolean;
  /** The request's own `context_management` and `store`, where it has them. */
  hinted: boolean;
  setsStore: boolean;
}

export interface Usage {
  input: ModelTokens | undefined;
  output: ModelTokens | undefined;
}

export interface Reply {
  /** As a client would send them back. */
  items: readonly unknown[];
  usage: Usage;
  /** It stopped at a limit, not at its end. */
  cutOff: boolean;
}

/** Follows one streamed reply. */
export interface StreamReader {
  /** Takes a frame's data. A `preamble` frame may still be followed by a refusal of the request. */
  read(data: string, event: string | undefined): "preamble" | "content" | "error";
  /** The upstream has said how the reply ends. */
  finished(): boolean;
  /** The stream's last frame has come. */
  closed(): boolean;
  reply(): Reply;
}

/** A question of Pleat's own to a model. */
export interface Prompt {
  model: string;
  system: string;
  user: string;
  cap: ModelTokens;
  capField: string;
}

/** One wire format. Items are edited as bytes, so that what Pleat does not know keeps its value. */
export interface Dialect {
  name: "chat" | "responses";
  /** Below the base URL. */
  path: string;
  /** The request member that holds the messages. */
  listKey: string;
  /** The names that the output cap goes by, the usual one first. */
  capFields: readonly [string, ...string[]];
  /** Whether a bare string may stand for one user message. */
  takesString: boolean;

  /** `undefined` for a request whose history Pleat cannot see or read. */
  fields(request: JsonObject): Fields | undefined;
  content(item: unknown): Content | undefined;

  /** The items that say `content`, from scratch. */
  items(content: Content): unknown[];
  /** The item with the text, calls and media of `content`. */
  edit(item: Buffer, content: Content): Buffer;
  /** The user item with `text` in front. */
  prepend(item: Buffer, text: string): Buffer;
  /** The item without thinking that is bound to its prefix, or `undefined` if nothing else is in it. */
  unbind(item: Buffer): Buffer | undefined;

  /** The members that ask the provider to compact on its side, at `threshold` tokens. */
  hint(threshold: ModelTokens, fields: Fields): JsonObject;
  ask(prompt: Prompt): JsonObject;
  /** `undefined` where a 200 holds no reply. */
  reply(body: unknown): Reply | undefined;
  stream(): StreamReader;
  /** Found in every chunk that may hold the stream's last frame. */
  closingMarks: readonly string[];

  /** A reply of Pleat's own: JSON, or a whole event stream. */
  completion(text: string, fields: Fields): string;
  errorFrame(error: JsonObject): string;
  /** Edits a reply's body, or each of its frames in turn, so that its text opens with `notice`. */
  noticeWriter(notice: string): (data: JsonObject) => boolean;
}
