import type { Api } from "../../providers/apis.js";
import type { Content } from "../history/message.js";
import { callNamer } from "../history/pairs.js";
import type { StoredJson, TranscriptMessage, TreePlace } from "../history/transcript.js";
import { encode, joinBytes, listBytes, withMembers } from "../json/bytes.js";
import { parseJson } from "../json/values.js";
import { hasLongNumber } from "./arguments.js";
import { chat } from "./chat/index.js";
import type { Dialect, Reply } from "./dialect.js";
import { messages } from "./messages/index.js";
import { ollama } from "./ollama/index.js";
import { responses } from "./responses/index.js";

export const dialects: readonly Dialect[] = [chat, responses, messages, ollama];

export function dialectNamed(name: string | null): Dialect {
  return dialects.find((dialect) => dialect.name === name) ?? chat;
}

/** The dialect that every server of a family speaks. */
export const chiefDialect = (api: Api) => dialects.find((dialect) => dialect.api === api) ?? chat;

type Stored = Record<keyof StoredJson, string | null>;

/** What a stored message says, or `undefined` where its text was not stored. */
export function storedContent({ dialect, body }: Stored): Content | undefined {
  return body === null
    ? undefined
    : dialectNamed(dialect).content(parseJson(body), hasLongNumber(body) ? Buffer.from(body) : undefined);
}

/** The same with its JSON and its place. */
export function transcriptMessage(stored: Stored & TreePlace & { createdAt: number }): TranscriptMessage | undefined {
  const [{ dialect, body, hash, parent, position, createdAt }, content] = [stored, storedContent(stored)];
  if (!content || dialect === null || body === null) return undefined;
  return { ...content, dialect, body, hash, parent, position, createdAt };
}

/** Stored messages as items of `dialect`, not yet `packed`. What only another dialect can carry is left out. */
export function storedAs(dialect: Dialect, all: readonly Stored[]): Buffer[] {
  const [parts, named] = [[] as (Buffer | Content)[], callNamer()];
  for (const stored of all) {
    if (stored.dialect === dialect.name && stored.body !== null) {
      parts.push(Buffer.from(stored.body));
      continue;
    }
    const [own, last] = [storedContent(stored), parts.at(-1)];
    if (!own || own.opaque) continue;
    const content = dialectNamed(stored.dialect).callsByOrder ? named(own) : own;
    // Parallel calls are one item each in one dialect, and must share a message in the other.
    if (content.fragment && last && !Buffer.isBuffer(last) && last.fragment) {
      const text = [last.text, content.text].filter(Boolean).join("\n\n");
      parts[parts.length - 1] = { ...last, text, calls: [...last.calls, ...content.calls] };
    } else parts.push(content);
  }
  return parts.flatMap((part) => (Buffer.isBuffer(part) ? part : dialect.items(part).map(encode)));
}

/** Stored system messages, which are one JSON list, as items of `dialect`. */
export function systemMessagesAs(dialect: Dialect, stored: StoredJson | undefined): Buffer[] {
  const items = listBytes(Buffer.from(`{"list":${stored?.body ?? "[]"}}`), "list") ?? [];
  return storedAs(
    dialect,
    items.map((item) => ({ dialect: stored?.dialect ?? null, body: item.toString() })),
  );
}

/** A request's body from the bytes around its list, its system messages, and items of one message each. */
export function bodyOf(
  dialect: Dialect,
  [before, after]: readonly [Buffer, Buffer],
  system: readonly Buffer[],
  items: Buffer[],
) {
  if (!dialect.system) return joinBytes(before, [...system, ...packed(dialect, items)], after);
  return withMembers(joinBytes(before, packed(dialect, items), after), dialect.system.members(system));
}

export const packed = ({ packing }: Dialect, items: Buffer[]) => packing?.join(items) ?? items;

export type ReplyMessage = { content: Content; body: Buffer };

/** The messages in a reply's items, each with the JSON that stands for it alone. */
export function replyMessages(dialect: Dialect, reply: Reply | undefined): ReplyMessage[] {
  const items = reply?.items.length ? (reply.written ?? reply.items.map(encode)) : [];
  const bodies = items.flatMap((item) => dialect.packing?.split(item) ?? item);
  return bodies.flatMap((body) => {
    const content = dialect.content(parseJson(body.toString()), body);
    return content ? [{ content, body }] : [];
  });
}
