import type { Dialect } from "../dialects/dialect.js";
import { chain, fingerprintOf } from "../history/identity.js";
import type { Content } from "../history/message.js";
import { parseJson } from "../json/values.js";

/** A message in a file, at its place in the tree. */
export interface ImportedMessage extends Content {
  dialect: string;
  body: string;
  hash: string;
  parent: string | null;
  position: number;
  at: number | undefined;
}

export interface ImportedCompaction {
  /** The last message that it replaces, and the last before its own line. */
  folded: ImportedMessage;
  newest: ImportedMessage;
  text: string;
  tokensBefore: number;
  at: number | undefined;
  /** What Pleat's own export says about it. */
  own: unknown;
}

/** A line of a session: the message that it follows or is, and what it stands for itself. */
export interface ImportedEntry {
  body: string;
  tip: ImportedMessage | undefined;
  subject: ImportedMessage | ImportedCompaction | undefined;
}

/** A conversation as a file holds it. */
export interface ImportedConversation {
  id: string | undefined;
  model: string;
  seed: string;
  createdAt: number | undefined;
  /** The leading system messages, as a JSON list. */
  systemMessages: { dialect: string; body: string } | undefined;
  tools: unknown;
  /** Each after its parent. */
  messages: ImportedMessage[];
  head: string;
  lines: ImportedEntry[];
}

/** `undefined` where `body` is no message of the dialect. */
export function importedMessage(
  dialect: Dialect,
  body: string,
  parent: ImportedMessage | undefined,
  seed = "",
  at?: number,
): ImportedMessage | undefined {
  const content = dialect.content(parseJson(body));
  if (!content) return undefined;
  const place = { hash: chain(parent?.hash ?? seed, fingerprintOf(content)), parent: parent?.hash ?? null };
  return { ...content, dialect: dialect.name, body, ...place, position: (parent?.position ?? -1) + 1, at };
}
