// The stored texts that records copy from. Each stays for as long as the conversation does.

import { hash } from "node:crypto";
import { sql } from "kysely";
import type { Conversation } from "../../history/conversation.js";
import { batches } from "../batches.js";
import { decodeCheckpoint } from "../codec.js";
import { compiled } from "../compiled.js";
import type { Database } from "../schema.js";
import { checkpointBytes, SOURCES } from "./format.js";
import { respelt, type Spelling } from "./spelling.js";

export type Named = [name: string, bytes: Buffer];

/** Messages are read in batches, but for a larger one, which is read alone and has no other spelling. */
const MESSAGES_AT_ONCE = 50;
const LARGE_BYTES = 100_000;

export const preambleNamed = (bytes: Buffer): Named => [
  SOURCES.preamble + hash("sha256", bytes, "base64url").slice(0, 22),
  bytes,
];

export const messageNamed = (hash: string, json: string): Named => [SOURCES.message + hash, Buffer.from(json)];

const respeltNamed = (hash: string, spelling: Spelling, json: string): Named => [
  `${SOURCES.respelt}${hash}:${spelling}`,
  Buffer.from(json),
];

const keysIn = (names: readonly string[], kind: string) =>
  names.flatMap((name) => (name.startsWith(kind) ? name.slice(1) : []));

export class Sources {
  readonly #messages = compiled((...wanted: { key: string; hash: string; most: number }[]) =>
    this.db
      .selectFrom("entries")
      .innerJoin("contents", (join) =>
        join.onRef("contents.key", "=", "entries.content").onRef("contents.tenant", "=", "entries.tenant"),
      )
      .select(["hash", sql<string | null>`case when octet_length(body) <= ${wanted[0]?.most} then body end`.as("json")])
      .where(
        "hash",
        "in",
        wanted.map(({ hash }) => hash),
      )
      .where("conversation", "=", wanted[0]?.key ?? ""),
  );

  constructor(private readonly db: Database) {}

  /** Those of the messages that are stored with their text, each also in the `spellings` that change it. */
  async *messages(
    db: Database,
    { key }: Conversation,
    hashes: readonly string[],
    spellings: (hash: string) => Spelling[],
  ) {
    const read = async (some: readonly string[], most: number) =>
      (await this.#messages(db, ...some.map((hash) => ({ key, hash, most })))).rows;
    for (let from = 0; from < hashes.length; from += MESSAGES_AT_ONCE) {
      for (const { hash, json } of await read(hashes.slice(from, from + MESSAGES_AT_ONCE), LARGE_BYTES)) {
        const whole = json ?? (await read([hash], 2 ** 31 - 1))[0]?.json;
        if (whole) yield messageNamed(hash, whole);
        for (const spelling of spellings(hash)) {
          const other = json && respelt(json, spelling);
          if (other && other !== json) yield respeltNamed(hash, spelling, other);
        }
      }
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
    const spellings = new Map(keysIn(names, SOURCES.message).map((hash) => [hash, [] as Spelling[]]));
    for (const [hash = "", spelling = ""] of keysIn(names, SOURCES.respelt).map((key) => key.split(":")))
      spellings.set(hash, [...(spellings.get(hash) ?? []), spelling]);
    yield* this.messages(db, conversation, [...spellings.keys()], (hash) => spellings.get(hash) ?? []);
    for (const ids of batches(keysIn(names, SOURCES.checkpoint))) yield* await this.checkpoints(db, conversation, ids);
    for (const key of keysIn(names, SOURCES.preamble)) {
      const stored = db.selectFrom("preambles").select("body").where("tenant", "=", conversation.tenant);
      const row = await stored.where("key", "=", key).executeTakeFirst();
      if (row) yield [SOURCES.preamble + key, row.body];
    }
  }
}
