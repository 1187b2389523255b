import type { Dialect, Fields } from "../dialects/dialect.js";
import type { Command } from "../history/commands.js";
import type { Content, History, Message } from "../history/message.js";
import { encode, joinBytes } from "../json/bytes.js";

/** A request that Pleat has read. */
export interface ParsedRequest {
  dialect: Dialect;
  fields: Fields;
  /** The bytes before the first item and after the last. */
  frame: readonly [Buffer, Buffer];
  /** The leading system messages, which stay outside the history. */
  systemMessages: readonly { bytes: Buffer; content: Content }[];
  /** The bytes that the history's offsets count from. */
  items: Buffer;
  history: History;
  /** Not empty after `/new` or `/reset`. */
  seed: string;
  /** The last message, where it is for Pleat. */
  command: Command | undefined;
  /** The history is all that was sent, with nothing left out. */
  whole: boolean;
  systemTokens: number;
  toolTokens: number;
  /** Until this is called and has resolved, the tokens of new messages are only upper bounds. */
  counted(): Promise<void>;
}

/** What the model gets. */
export interface View {
  /** Messages that come before the checkpoint. */
  pinned: readonly Message[];
  checkpoint: string | undefined;
  /** Messages of the history, or new ones from a context engine. */
  tail: readonly (Message | Content)[];
  /** Quotes to put in front of one of the tail's messages, or else after the checkpoint. */
  recall?: { text: string; message: Message };
  /** Text to put in front of the system messages. */
  systemAddition?: string | undefined;
}

export function bytesOf(request: ParsedRequest, message: Message): Buffer {
  return request.items.subarray(message.from, message.to);
}

/** A message as an item that stands by itself: with its edits, and spelt out where the client sent a reference. */
export function wholeItem(request: ParsedRequest, message: Message): Buffer {
  const item = message.resolved === undefined ? bytesOf(request, message) : Buffer.from(message.resolved);
  return message.edited ? request.dialect.edit(item, message) : item;
}

export function textContent(role: Content["role"], text: string): Content {
  return { role, text, calls: [], media: [] };
}

/** The request's body with `view` for its messages, or `undefined` where that changes nothing. */
export function encodeView(request: ParsedRequest, view: View): Buffer | undefined {
  const { dialect, history } = request;
  const { checkpoint, tail, recall, systemAddition } = view;
  const sameMessages = tail.length === history.length && history.every((own, at) => own === tail[at]);
  const samePrefix = sameMessages && checkpoint === undefined && !systemAddition;
  if (samePrefix && request.whole && !history.some((message) => message.edited)) return undefined;

  const fresh = (content: Content) => dialect.items(content).map(encode);
  const recalledInTail = tail.some((message) => "hash" in message && message.hash === recall?.message.hash);
  const opening = [checkpoint, recalledInTail ? undefined : recall?.text].filter(Boolean).join("\n\n");
  // Strict templates demand alternation, so the checkpoint joins a user message that follows it.
  const first = tail.find((message) => message.role !== "system");
  const joined = first?.role === "user" && !first.reference ? first : undefined;

  const itemsOf = (message: Message | Content): Buffer[] => {
    const quotes = "hash" in message && message.hash === recall?.message.hash ? recall.text : "";
    const prefix = [message === joined ? opening : "", quotes].filter(Boolean).join("\n\n");
    const items = "hash" in message ? keptItems(request, message, samePrefix) : fresh(message);
    return prefix ? items.map((item) => dialect.prepend(item, prefix)) : items;
  };
  const items = [
    ...leadItems(request, systemAddition),
    ...view.pinned.flatMap(itemsOf),
    ...(opening && !joined ? fresh(textContent("user", opening)) : []),
    ...spliced(request, tail, (message) => message !== joined && message.hash !== recall?.message.hash, itemsOf),
  ];
  return joinBytes(request.frame[0], items, request.frame[1]);
}

/** A run of messages that go as they came is one slice of the body, which spares a long tail hundreds of copies. */
function spliced(
  { items }: ParsedRequest,
  tail: View["tail"],
  plain: (message: Message) => boolean,
  itemsOf: (message: Message | Content) => Buffer[],
): Buffer[] {
  const parts: ({ from: number; last: Message } | Buffer)[] = [];
  for (const message of tail) {
    const run = parts.at(-1);
    if (!("hash" in message) || message.edited || message.bound || !plain(message)) parts.push(...itemsOf(message));
    else if (run && "last" in run && run.last.item + 1 === message.item) run.last = message;
    else parts.push({ from: message.from, last: message });
  }
  return parts.map((part) => ("last" in part ? items.subarray(part.from, part.last.to) : part));
}

function keptItems(request: ParsedRequest, message: Message, samePrefix: boolean): Buffer[] {
  const { dialect } = request;
  const item = message.edited ? wholeItem(request, message) : bytesOf(request, message);
  const kept = message.bound && !samePrefix ? dialect.unbind(item) : item;
  return kept ? [kept] : [];
}

function leadItems({ dialect, systemMessages }: ParsedRequest, addition: string | undefined): Buffer[] {
  const [first, ...rest] = systemMessages.map(({ bytes }) => bytes);
  if (!first) return addition ? dialect.items(textContent("system", addition)).map(encode) : [];
  return [addition ? dialect.prepend(first, addition) : first, ...rest];
}
