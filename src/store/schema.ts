import type { Kysely } from "kysely";

/** `codec.ts` says which field of a conversation each column holds. */
export type ConversationRow = Record<"key" | "tenant" | "id" | "dialect" | "model" | "seed" | "lead", string> &
  Record<"root" | "head" | "asked" | "prunedAt" | "viewChanges" | "routing" | "outline", string> &
  Record<"thinkingFrom", number> &
  Record<"opening" | "length" | "askedLength" | "generation" | "revision" | "received" | "sent" | "window", number> &
  Record<"spentInput" | "spentOutput" | "trimmed" | "cleared" | "textless" | "createdAt" | "updatedAt", number> &
  Record<"epoch", number> &
  Record<"restartedAs" | "branchedFrom" | "slide" | "mark" | "core" | "title", string | null>;

/** A message's place in a conversation. */
export interface Entry {
  conversation: string;
  tenant: string;
  hash: string;
  parent: string | null;
  position: number;
  /** The key of its text, where that is stored. */
  content: string | null;
  createdAt: number;
}

/** A message's JSON, once per tenant. Its key is a hash of it. */
export interface StoredContent {
  tenant: string;
  key: string;
  dialect: string;
  body: string;
}

export interface KeyRow {
  id: string;
  hash: string;
  tenant: string;
  createdAt: number;
  revokedAt: number | null;
}

export type UsageColumns = Record<"input" | "cached" | "cacheWritten" | "output", number | null>;

export interface Tables {
  meta: { name: string; value: string };
  conversations: ConversationRow;
  entries: Entry;
  contents: StoredContent;
  /** The latest leading system messages, as a JSON list. */
  leads: { conversation: string; dialect: string; body: string };
  /** Provider item ids in replies, which clients may send in place of the item. */
  items: { tenant: string; id: string; conversation: string; content: string | null };
  checkpoints: { id: string; tenant: string; hash: string; cut: number; body: string } & Record<
    "boundTo" | "core",
    string | null
  >;
  /** A text's embedding, a signed byte for each dimension. `key` is a hash of model and text. */
  vectors: { key: string; tenant: string; conversation: string; vector: Buffer };
  /** `record` is the request as it went upstream: see `records/format.ts`. Formats 1 to 4 filled no column that may be null. */
  turns: Record<"conversation" | "action", string> &
    Record<"at" | "length" | "generation" | "received" | "sent" | "window", number> &
    Record<"cacheable" | "cacheableUnchanged", number> &
    Record<"model" | "upstream" | "degraded" | "checkpoint" | "parts", string | null> &
    Record<"retries" | "observed", number | null> &
    UsageColumns & { record: Buffer | null };
  /** Pleat's own calls to models. */
  calls: Record<"conversation" | "purpose" | "model" | "upstream", string> &
    UsageColumns & { at: number; folded: string | null; failure: string | null };
  /** System text and tools that records copy from, once per tenant, and the conversations that hold each. */
  preambles: { tenant: string; key: string; body: Buffer };
  preamble_uses: { tenant: string; key: string; conversation: string };
  imports: { conversation: string; position: number; body: string; hash: string | null; mark: string | null };
  leases: { tenant: string; name: string; cut: number; holder: string; expiresAt: number };
  keys: KeyRow;
  /** Dashboard sessions that were ended before their cookie expires. */
  signouts: { id: string; expiresAt: number };
  /** Tells other processes whose data to drop, and turns under way not to write. `checkpoints` is a JSON list. */
  erasures: { id: string; tenant: string; conversation: string; at: number; checkpoints: string };
}

export type Database = Kysely<Tables>;
