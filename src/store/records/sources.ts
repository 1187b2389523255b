// The stored texts that records copy from. Each stays for as long as the conversation does.
import { hash } from "node:crypto";
import type { Conversation } from "../../history/conversation.js";
import { batches } from "../batches.js";
import { decodeCheckpoint } from "../codec.js";
import { compiled } from "../compiled.js";
import type { Database } from "../schema.js";
import { checkpointBytes, respelt, SOURCES } from "./format.js";

export type Named = [name: string, bytes: Buffer];

/** Few enough that large ones need little of the heap, and that each count's query is built only once. */
const MESSAGES_AT_ONCE = 24;

export const preambleNamed = (bytes: Buffer): Named => [
  SOURCES.preamble + hash("sha256", bytes, "base64url").slice(0, 22),
  bytes,
];

/** A stored message under its name, and `twice` also in its other spelling where it has one. */
export function spellingsOf(hash: string, json: string, twice: boolean): Named[] {
  const other = twice ? respelt(json) : json;
  const own: Named = [SOURCES.message + hash, Buffer.from(json)];
  return other === json ? [own] : [own, [SOURCES.respelt + hash, Buffer.from(other)]];
}

const keysIn = (names: readonly string[], ...kinds: string[]) => [
  ...new Set(names.flatMap((name) => (kinds.includes(name.charAt(0)) ? name.slice(1) : []))),
];

export class Sources {
  readonly #messages = compiled((...wanted: { key: string; hash: string }[]) =>
    this.db
      .selectFrom("entries")
      .innerJoin("contents", (join) =>
        join.onRef("contents.key", "=", "entries.content").onRef("contents.tenant", "=", "entries.tenant"),
      )
      .select(["hash", "body"])
      .where(
        "hash",
        "in",
        wanted.map(({ hash }) => hash),
      )
      .where("conversation", "=", wanted[0]?.key ?? ""),
  );

  constructor(private readonly db: Database) {}

  /** Those of the messages that are stored with their text. */
  async *messages(db: Database, { key }: Conversation, hashes: readonly string[], twice: (hash: string) => boolean) {
    for (let from = 0; from < hashes.length; from += MESSAGES_AT_ONCE) {
      const wanted = hashes.slice(from, from + MESSAGES_AT_ONCE).map((hash) => ({ key, hash }));
      for (const { hash, body } of (await this.#messages(db, ...wanted)).rows)
        yield* spellingsOf(hash, body, twice(hash));
    }
  }

  /** Those of the checkpoints that are stored, and that no other conversation's erasure would take along. */
  async checkpoints(db: Database, { key, tenant }: Conversation, ids: readonly string[]): Promise<Named[]> {
    if (ids.length === 0) return [];
    const rows = await db
      .selectFrom("checkpoints")
      .innerJoin("entries", "entries.hash", "checkpoints.hash")
      .select("checkpoints.body")
      .where("checkpoints.id", "in", ids)
      .where("checkpoints.tenant", "=", tenant)
      .where("entries.conversation", "=", key)
      .execute();
    const own = rows.map(decodeCheckpoint).filter(({ readFor = key }) => readFor === key);
    return own.map(({ id, text }) => [SOURCES.checkpoint + id, checkpointBytes(text)]);
  }

  /** Stores system text or tools once for the tenant, and has the conversation hold them. */
  async keepPreamble(db: Database, { key: conversation, tenant }: Conversation, [name, body]: Named): Promise<void> {
    const key = name.slice(1);
    await db
      .insertInto("preambles")
      .values({ key, tenant, body })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    await db
      .insertInto("preamble_uses")
      .values({ conversation, key, tenant })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }

  /** Those of the sources with these names that there are. */
  async *named(conversation: Conversation, names: readonly string[]): AsyncGenerator<Named> {
    const { db } = this;
    const twice = new Set(keysIn(names, SOURCES.respelt));
    yield* this.messages(db, conversation, keysIn(names, SOURCES.message, SOURCES.respelt), (one) => twice.has(one));
    for (const ids of batches(keysIn(names, SOURCES.checkpoint))) yield* await this.checkpoints(db, conversation, ids);
    for (const key of keysIn(names, SOURCES.preamble)) {
      const stored = db.selectFrom("preambles").select("body").where("tenant", "=", conversation.tenant);
      const row = await stored.where("key", "=", key).executeTakeFirst();
      if (row) yield [SOURCES.preamble + key, row.body];
    }
  }
}
