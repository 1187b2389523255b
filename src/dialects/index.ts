import type { Content } from "../history/message.js";
import type { StoredJson } from "../history/transcript.js";
import { encode, listBytes } from "../json/bytes.js";
import { parseJson } from "../json/values.js";
import { chat } from "./chat/index.js";
import type { Dialect } from "./dialect.js";
import { responses } from "./responses/index.js";

export const dialects: readonly Dialect[] = [chat, responses];

export function dialectNamed(name: string | null): Dialect {
  return dialects.find((dialect) => dialect.name === name) ?? chat;
}

type Stored = Record<keyof StoredJson, string | null>;

/** What a stored message says, or `undefined` where its text was not stored. */
export function storedContent({ dialect, body }: Stored): Content | undefined {
  return body === null ? undefined : dialectNamed(dialect).content(parseJson(body));
}

/** Stored messages as items of `dialect`, not yet `packed`. What only another dialect can carry is left out. */
export function storedAs(dialect: Dialect, messages: readonly Stored[]): Buffer[] {
  const parts: (Buffer | Content)[] = [];
  for (const stored of messages) {
    if (stored.dialect === dialect.name && stored.body !== null) {
      parts.push(Buffer.from(stored.body));
      continue;
    }
    const [content, last] = [storedContent(stored), parts.at(-1)];
    if (!content || content.opaque) continue;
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
  const messages = items.map((item) => ({ dialect: stored?.dialect ?? null, body: item.toString() }));
  return storedAs(dialect, messages);
}

export const packed = ({ packing }: Dialect, items: Buffer[]) => packing?.join(items) ?? items;

export type ReplyMessage = { content: Content; body: Buffer };

/** The messages in a reply's items, each with the JSON that stands for it alone. */
export function replyMessages(dialect: Dialect, items: readonly unknown[]): ReplyMessage[] {
  const bodies = items.map(encode).flatMap((item) => dialect.packing?.split(item) ?? item);
  return bodies.flatMap((body) => {
    const content = dialect.content(parseJson(body.toString()));
    return content ? [{ content, body }] : [];
  });
}
