import type { Api } from "../../providers/apis.js";
import type { Load } from "../../providers/provider.js";
import type { ApiError } from "../errors.js";
import type { Content } from "../history/message.js";
import type { ModelTokens } from "../history/tokens.js";
import type { Usage } from "../history/turn-record.js";
import type { JsonObject } from "../json/values.js";

/** What a request says about how its server is to run the model. */
export interface Loading extends Load {
  /** The members that say how long it stays loaded afterwards. */
  stay: JsonObject;
}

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
  /** The names of tools that are left out of that, until the model has searched for them. */
  deferredTools?: readonly string[];
  /** The reply is for a program: JSON or a forced tool call. */
  structured: boolean;
  /** The request's own `context_management` and `store`, where it has them. */
  hinted: boolean;
  setsStore: boolean;
  /** It has the provider search, and what that reads is counted as part of the prompt. */
  searches?: boolean;
  /** The members that may limit who sees, logs or keeps its text. */
  routing?: JsonObject;
  /** The effort that it asks for, which may be empty, and all its members about reasoning. */
  reasoning?: { effort: string; members: JsonObject };
  loading?: Loading;
  /** The cache mark that it has the provider put on its last message. */
  cacheMark?: JsonObject | undefined;
}

export interface Reply {
  /** As a client would send them back. */
  items: readonly unknown[];
  /** The same as JSON, where parsing may have rounded an integer in them. */
  written?: readonly Buffer[] | undefined;
  usage: Usage;
  /** It stopped at a limit, not at its end. */
  cutOff: boolean;
  /** Set where it holds nothing, and neither a filter nor a spent cap accounts for that: the cause that it gives. */
  blank?: "window" | "length" | "unexplained" | undefined;
}

export type Frame = { data: string; event?: string | undefined };

/** How a stream is cut into frames. A blank line must end any frame that is still open. */
export interface Framing {
  contentType: string;
  /** One JSON document is a stream of one frame, and some servers label their streams as JSON. */
  passesForJson?: true;
  parser(onFrame: (frame: Frame) => void, onComment?: (text: string) => void): { feed(text: string): void };
  frame(frame: Frame): string;
  /** Something that clients skip, and that keeps a connection alive. */
  comment(text: string): string;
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
  /** `undefined` sends no cap. */
  capField: string | undefined;
  stream: boolean;
  loading?: Loading | undefined;
}

/** One wire format. Items are edited as bytes, so that what Pleat does not know keeps its value. */
export interface Dialect {
  /** Stored with each message, so it never changes. */
  name: string;
  /** The family of routes that it belongs to, which decides its upstream and where a key goes. */
  api: Api;
  /** Below the base URL, or below that family's own root. */
  path: string;
  /** The route that takes a turn's body, and only counts its tokens. */
  countPath?: string;
  /** The request member that holds the messages. */
  listKey: string;
  /** The names that the output cap goes by, the usual one first. */
  capFields: readonly [string, ...string[]];
  /** The members that give `request` a lower output cap, where setting its field is not enough. */
  capped?(request: Buffer, cap: ModelTokens): JsonObject;
  /** Whether a bare string may stand for one user message. */
  takesString: boolean;

  /** `undefined` for a request whose history lives at the provider. */
  fields(request: JsonObject): Fields | undefined;
  /** For such a request, the refusal on which this client sends the whole history instead, if it is one that does. */
  historyWanted?(headers: Readonly<Record<string, unknown>>): ApiError | undefined;
  /**
   * For a format in which one item may hold several messages. `split` gives an item for each, and `join` packs such
   * items as the format demands. Every other method sees only items of one message.
   */
  packing?: { split(item: Buffer): Buffer[]; join(items: Buffer[]): Buffer[] };
  /** With the item's `bytes`, tool arguments that are JSON values keep their big integers. */
  content(item: unknown, bytes?: Buffer): Content | undefined;
  /** Its calls have no ids, so each is known by its tool's name and its place. */
  callsByOrder?: true;
  /** Whether a message is one of Pleat's own `completion`s, where the format lets that be told. */
  isOwnReply?(content: Content): boolean;

  /** The items that say `content`, from scratch. */
  items(content: Content): unknown[];
  /** The item with the text, calls and media of `content`. */
  edit(item: Buffer, content: Content): Buffer;
  /** The user item with `text` in front, and a message's `cacheMark` at the end of that text. */
  prepend(item: Buffer, text: string, cacheMark?: JsonObject): Buffer;
  /** The user item with the images and files of other user items in front. */
  attach(item: Buffer, sources: readonly Buffer[]): Buffer;
  /** Puts `text` before the system text: in the leading `messages`, or in `members` to set on the `request`. */
  prependSystem(
    text: string,
    messages: readonly Buffer[],
    request: Buffer,
  ): { messages: Buffer[]; members?: JsonObject };
  /** For a format whose system text stands beside the list: that text as items for the store, and the way back. */
  system?: { items(request: Buffer): Buffer[]; members(items: readonly Buffer[]): JsonObject };
  /** A history must open with a user's message, and a system message must stand between one and a reply. */
  strictOrder?: true;
  /** Nothing is cached without a mark. */
  cachesByMarks?: true;
  /** The item without its cache marks, where a request may have only a few, and in a certain order. */
  unmarked?(item: Buffer): Buffer;
  /** The item without the thinking and citations that are bound to its prefix, or `undefined` if nothing else is in it. */
  unbind(item: Buffer): Buffer | undefined;
  /** The members that turn thinking off for `request`, where the `refusal` misses the thinking that was taken out. */
  withoutThinking?(request: Buffer, refusal: string): JsonObject | undefined;

  /** Asks the provider to compact on its side. `blame` reads the cause off a refusal's body. */
  hint?: {
    onlyForGateways?: true;
    members(threshold: ModelTokens, fields: Fields): JsonObject;
    blame(body: string): "hint" | "server" | undefined;
  };
  /** How a client asks the provider to compact: on a route that takes a turn's body, or by a last item. */
  compaction?: { path: string; isTrigger(item: Buffer): boolean };
  ask(prompt: Prompt): JsonObject;
  /** The members that keep the provider from running any of this request's tools itself, and leave its prompt as it is. */
  withoutServerTools?(request: JsonObject): JsonObject;
  /** The members that ask for a reasoning effort, such as `none` or `high`. */
  effort?(effort: string): JsonObject;
  /** The reasoning that an item of a reply shows. */
  thinking?(item: unknown): string;
  /** `undefined` where a 200 holds no reply. */
  reply(body: unknown, text: string): Reply | undefined;
  framing: Framing;
  stream(): StreamReader;
  /** Found in every chunk that may hold the stream's last frame. */
  closingMarks: readonly string[];

  /** A reply of Pleat's own: JSON, or a whole stream. */
  completion(text: string, fields: Fields): string;
  errorBody(error: ApiError): JsonObject;
  /** The frame for an error's `body`, which says `otherwise` where the body has no error of this format. */
  errorFrame(body: JsonObject, otherwise?: string): string;
  /** Edits a reply's body, or each of its frames in turn, so that its text opens with `notice`. */
  noticeWriter(notice: string): (data: JsonObject) => boolean;
}
