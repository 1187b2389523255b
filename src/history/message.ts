import type { Frame, Origin } from "../clients/client.js";
import { mayHold, type Tally } from "./tally.js";
import type { EstimatedTokens } from "./tokens.js";

export interface ToolCall {
  id: string;
  name: string;
  arguments: string;
}

/** An image, audio clip or file. The data stays in the request's bytes. */
export interface Media {
  kind: string;
  /** A file's name, for people. */
  name?: string;
  fingerprint: string;
  /** Rough, until `withMediaCosts` has worked it out for one model from the `picture` or the `pages`. */
  tokens: number;
  picture?: { size: { width: number; height: number } | undefined; detail: string };
  pages?: number;
  /** The provider refuses its message without it, so it stays when that is clipped. */
  fixed?: true;
}

/** A stretch of a message's text that has one origin. */
export interface Span {
  origin: Origin;
  from: number;
  to: number;
  /** It is no part of the history's core, so no checkpoint may hold its text. */
  apart?: boolean | undefined;
  /** After a fold, the newest span of each kind stays in the view. */
  kind?: string | undefined;
  use?: Frame["use"];
  /** It is apart on a guess, until more spans with this doubt show that they stay. */
  doubt?: string | undefined;
}

/** What follows for a message from the history up to it. */
export interface Traced {
  /** Empty where all of it is its role's. */
  spans: readonly Span[];
  /** Like `hash`, but without what is apart. The two are equal for as long as nothing is. */
  core: string;
}

/** What one message says, whichever dialect carried it. */
export interface Content {
  role: "system" | "user" | "assistant" | "tool";
  text: string;
  calls: readonly ToolCall[];
  media: readonly Media[];
  /** Where in `text` each content part but the first starts. */
  seams?: readonly number[];
  spans?: Traced["spans"];
  /** The call that a tool result answers. */
  callId?: string;
  /** The result leaves its call open, and more may follow in any later message. */
  running?: boolean;
  /** The speaker, in a chat of several. */
  name?: string;
  /** Counted, but no part of identity, so nothing may be derived from it. */
  reasoning?: string;
  /** Carries thinking or citations that the provider accepts only after the prefix that it was made with. */
  bound?: boolean;
  /** One of several items that together are one model output. */
  fragment?: boolean;
  /** It goes on with a call that the provider is running itself, so no cut may part it from the reply before. */
  continues?: boolean;
  /** Identifies an item whose meaning Pleat cannot read. Such an item is never edited. */
  opaque?: string;
  /** The size of what such an item holds. */
  unreadTokens?: number;
  /** Never folded: an `unread` item, or the provider's own `compaction` of what precedes it, or `replacement` for all that. */
  pin?: "unread" | "compaction" | "replacement";
  /** What it puts into effect from here on, such as a setting or a tool. The newest to set each is never folded. */
  sets?: readonly string[];
  /** The members with which the client asks for the prompt to be cached up to here. */
  cacheMark?: Record<string, unknown>;
  /** The provider's id for this item. */
  itemId?: string;
  /** The wire holds only `itemId`. */
  reference?: boolean;
  /** The JSON of the item that such a reference stands for, where it is known. */
  resolved?: string;
}

export interface Message extends Content, Pick<Traced, "core"> {
  /** Of this message's normal form alone. */
  fingerprint: string;
  /** Of this message and all before it. */
  hash: string;
  /** Its place among the messages as sent, counted after the leading system messages. */
  ordinal: number;
  /** The bytes of its wire item, counted from the first such message. */
  from: number;
  to: number;
  /** That item holds `pieces` messages, of which this is number `piece`, from 0. */
  piece: number;
  pieces: number;
  /** It differs from its bytes. */
  edited?: boolean;
  /** Of this message and all before it, as a request brought them. */
  tally?: Tally;
}

export type CountedMessage = Message & { readonly tokens: EstimatedTokens };
export type History = readonly Message[];
export type CountedHistory = readonly CountedMessage[];

/** Spelt out, since objects made by spreading share no shape, and a loop over those is a hundred times slower. */
export function messageOf(
  content: Content,
  place: Omit<Message, keyof Content>,
  tokens: number,
  spans = content.spans,
): CountedMessage {
  const { role, text, calls, media, callId, name, reasoning, bound, fragment, opaque } = content;
  const { unreadTokens, pin, sets, cacheMark, itemId, reference, resolved, seams, continues, running } = content;
  const { fingerprint, hash, core, ordinal, from, to, piece, pieces, edited, tally } = place;
  // biome-ignore format: a list of fields reads better in rows
  return {
    role, text, calls, media, callId, name, reasoning, bound, fragment, opaque, unreadTokens, pin, itemId, reference,
    sets, cacheMark, resolved, seams, continues, spans, fingerprint, hash, core, tokens, ordinal, from, to, piece,
    pieces, edited, running, tally,
  } satisfies Record<keyof CountedMessage, unknown>;
}

export const textContent = (role: Content["role"], text: string): Content => ({ role, text, calls: [], media: [] });
export const mediaTokens = ({ media }: Content) => media.reduce((sum, { tokens }) => sum + tokens, 0);

/** Role and separator tokens around each message. */
const FRAMING_TOKENS = 4;

/** Everything in a message that the model reads as text. */
export function countedText(content: Content): string {
  let text = content.text;
  for (const call of content.calls) text += `\n${call.name}\n${call.arguments}`;
  return content.reasoning ? `${text}\n${content.reasoning}` : text;
}

/** A message's size, given the tokens of its `countedText`. */
export function sizeOf(content: Content, textTokens: EstimatedTokens): EstimatedTokens {
  return textTokens + FRAMING_TOKENS * (1 + content.calls.length) + (content.unreadTokens ?? 0) + mediaTokens(content);
}

export function tokensBetween(history: CountedHistory, from: number, to = history.length): EstimatedTokens {
  let sum = 0;
  for (let index = from; index < to; index++) sum += history[index]?.tokens ?? 0;
  return sum;
}

/** The index of the newest user message before `end`, or -1. */
export function lastUserIndex(history: History, end = history.length): number {
  for (let index = end - 1; index >= 0; index--) if (history[index]?.role === "user") return index;
  return -1;
}

/**
 * Where the model's reading starts: at the provider's newest compaction item. One with no output of the model's before
 * it came from a request to compact, and what stands there is what the provider retained for the model to read.
 */
export function readingStart(history: History): number {
  if (!mayHold(history, "pin")) return 0;
  const index = history.findLastIndex(({ pin }) => pin === "compaction" || pin === "replacement");
  if (history[index]?.pin === "replacement") return index;
  return index > 0 && history.some(({ role, sets }, at) => at < index && role === "assistant" && !sets) ? index : 0;
}
