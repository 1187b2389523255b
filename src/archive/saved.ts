import type { Dialect } from "../dialects/dialect.js";
import { chain, fingerprintOf } from "../history/identity.js";
import type { Content } from "../history/message.js";
import { parseJson } from "../json/values.js";

/** A message in a file, at its place in the tree. */
export interface SavedMessage extends Content {
  dialect: string;
  body: string;
  hash: string;
  parent: string | null;
  position: number;
  at: number | undefined;
}

export interface SavedCompaction {
  /** The last message that it replaces, and the last before its own line. */
  folded: SavedMessage;
  newest: SavedMessage;
  text: string;
  tokensBefore: number;
  at: number | undefined;
  /** What Pleat's own export says about it. */
  own: unknown;
}

/** A line of a session: the message that it follows or is, and what it stands for itself. */
export interface SavedLine {
  body: string;
  tip: SavedMessage | undefined;
  subject: SavedMessage | SavedCompaction | undefined;
}

/** A conversation as a file holds it. */
export interface Saved {
  id: string | undefined;
  model: string;
  seed: string;
  createdAt: number | undefined;
  /** The leading system messages, as a JSON list. */
  lead: { dialect: string; body: string } | undefined;
  tools: unknown;
  /** Each after its parent. */
  messages: SavedMessage[];
  head: string;
  lines: SavedLine[];
}

/** `undefined` where `body` is no message of the dialect. */
export function savedMessage(
  dialect: Dialect,
  body: string,
  parent: SavedMessage | undefined,
  seed = "",
  at?: number,
): SavedMessage | undefined {
  const content = dialect.content(parseJson(body));
  if (!content) return undefined;
  const place = { hash: chain(parent?.hash ?? seed, fingerprintOf(content)), parent: parent?.hash ?? null };
  return { ...content, dialect: dialect.name, body, ...place, position: (parent?.position ?? -1) + 1, at };
}
