import type { Dialect, Fields } from "../dialects/dialect.js";
import { isCacheMark } from "../dialects/parts.js";
import { readByModel } from "../dialects/routing.js";
import type { Presented } from "../history/audience.js";
import type { Command } from "../history/commands.js";
import { shortHash } from "../history/identity.js";
import type { CountedHistory, History, Message } from "../history/message.js";
import type { EstimatedTokens } from "../history/tokens.js";
import { parseBytes } from "../json/bytes.js";
import { asObject } from "../json/values.js";

/** Why a request is relayed with its history unread. */
export type Unread =
  "no-messages" | "not-a-message" | "repeated-key" | "long-model" | "provider-history" | "encoding" | "route";

/** A request that Pleat has read. */
export interface ParsedRequest {
  dialect: Dialect;
  fields: Fields;
  /** The bytes before the first item and after the last. */
  envelope: readonly [Buffer, Buffer];
  /** The leading ones, which stay outside the history. */
  systemMessages: readonly Buffer[];
  /** The bytes that the history's offsets count from. */
  items: Buffer;
  history: History;
  /** Not empty after `/new` or `/reset`. */
  seed: string;
  /** The last message, where it is for Pleat. */
  command: Command | undefined;
  /** The history is all that was sent, with nothing left out. */
  whole: boolean;
  systemTokens: EstimatedTokens;
  toolTokens: EstimatedTokens;
  /** Of the system text as it is stored. Empty where there is none. */
  systemHash: string;
  /** It holds keys beside its messages, which are never stored. */
  hasSecrets: boolean;
  /** The history with each message's tokens, once the new ones have been counted. */
  counted(): Promise<CountedHistory>;
  /** The same at once, with each new message's bytes for its tokens, which no count exceeds. */
  overcounted: CountedHistory;
}

/** For each body, the item that was split last. Its messages are asked for in turn, and there may be thousands. */
const lastSplit = new WeakMap<Buffer, { from: number; pieces: Buffer[] | undefined }>();

/** An item that holds this message alone. */
export function bytesOf({ items, dialect }: ParsedRequest, { from, to, piece, pieces }: Message): Buffer {
  const item = items.subarray(from, to);
  if (pieces === 1) return item;
  if (lastSplit.get(items)?.from !== from) lastSplit.set(items, { from, pieces: dialect.packing?.split(item) });
  return lastSplit.get(items)?.pieces?.[piece] ?? item;
}

/** Its leading system messages, also where the format has their text beside the list. */
export function systemItemsOf(request: Pick<ParsedRequest, "dialect" | "envelope" | "systemMessages">) {
  const { dialect, envelope, systemMessages } = request;
  return dialect.system ? [...dialect.system.items(Buffer.concat(envelope)), ...systemMessages] : systemMessages;
}

/** Names what the model reads beside the history: the system text, the tools and all else in the prompt, but for cache marks. */
export function preambleHash({ dialect, fields, envelope, systemMessages }: ParsedRequest): string {
  const texts = systemMessages.map((item) => dialect.content(parseBytes(item))?.text);
  const { [dialect.listKey]: _list, system, ...members } = readByModel(asObject(parseBytes(Buffer.concat(envelope))));
  // A format with system text of its own may have more there than the model reads.
  const all = [dialect.system ? fields.instructions : system, ...texts, ...Object.entries(members)];
  return all.some(Boolean) ? shortHash(JSON.stringify(all, (name, own) => (isCacheMark(name) ? undefined : own))) : "";
}

/** Few turns need the preamble, so it is worked out when it is asked for. */
export function presentedBy(request: ParsedRequest, history = request.history): Presented {
  let preamble: string | undefined;
  return {
    history,
    get preamble() {
      preamble ??= preambleHash(request);
      return preamble;
    },
  };
}

/** A message as an item that stands by itself: with its edits, and spelt out where the client sent a reference. */
export function wholeItem(request: ParsedRequest, message: Message): Buffer {
  const item = message.resolved === undefined ? bytesOf(request, message) : Buffer.from(message.resolved);
  return message.edited ? request.dialect.edit(item, message) : item;
}
