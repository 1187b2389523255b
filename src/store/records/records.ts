// What each turn sent upstream. A record holds only what is neither in an earlier one nor stored anyway, and it is of
// bytes, so it gives the same request whatever a later release would make of the same history.

import type { Conversation } from "../../history/conversation.js";
import type { Anchor } from "../../history/turn-record.js";
import { pacer } from "../../pace.js";
import { batches } from "../batches.js";
import { compiled } from "../compiled.js";
import type { Database } from "../schema.js";
import { Assembly } from "./assembly.js";
import { BASE, delta, lengthOf, type Piece, totalOf } from "./delta.js";
import { decodeRecord, encodeRecord, SOURCES } from "./format.js";
import { preambleNamed, Sources } from "./sources.js";
import { type Spelling, spellingOf } from "./spelling.js";

/** A recorded request. `view` is JSON, and empty where the history went as it came. */
export interface Recorded {
  at: number;
  view: Buffer;
  body: Buffer;
}

/** A request to record, with what it was made from. */
export interface Sent extends Omit<Recorded, "at"> {
  /** An earlier one of its conversation, where one is at hand. */
  base: Recorded | undefined;
  /** The places in the history of the messages that the base is likely to lack, and whether it draws on the one at a place. */
  recent: readonly number[];
  drawsOn(at: number): boolean;
  checkpoint: string | undefined;
  /** Its system text, its tools, and whatever else stands around its history. */
  preambles(): readonly Buffer[];
}

/** How the transcript has a request's messages: their hashes by place, and those just `added`, by their names as sources. */
export interface Written {
  anchor: Anchor;
  dialect: string;
  chain: readonly { hash: string }[];
  added: ReadonlyMap<string, Buffer>;
}

/** A record that is larger than this is worth reading the last few messages for, and all that its request drew on. */
const WORTH_READING = { recent: 300, all: 700 };
const COPY_BYTES = 30;
const SAMPLE_BYTES = 64 * 1024;
const SHORTEST_PREAMBLE = 200;
const RECORDS_AT_ONCE = 100;

/** What these pieces take that more sources might spare. */
function wasteIn(pieces: readonly Piece[], sources?: ReadonlyMap<string, Buffer>): number {
  const waste = (piece: Piece) =>
    Buffer.isBuffer(piece) ? piece.length : sources?.get(piece[0])?.length === piece[2] ? 0 : COPY_BYTES;
  return pieces.reduce((sum, piece) => sum + waste(piece), 0);
}

/** The client's, by the start of what is new in the body, and that of the messages which Pleat has edited. */
function spellingsIn(body: Buffer, [first]: readonly Piece[]): Spelling[] {
  const from = first?.[0] === BASE ? lengthOf(first) : 0;
  return [...new Set([spellingOf(body.toString("latin1", from, from + SAMPLE_BYTES)), ""])];
}

export class Records {
  readonly #sources: Sources;
  readonly #turnAt = compiled(({ key, at }: { key: string; at: number }) =>
    this.db.selectFrom("turns").select("at").where("conversation", "=", key).where("at", "=", at),
  );

  constructor(private readonly db: Database) {
    this.#sources = new Sources(db);
  }

  /** Gives the record to store with the turn, in the transaction that has stored its messages. */
  async encode(db: Database, conversation: Conversation, sent: Sent, { anchor, dialect, chain, added }: Written) {
    // A store that has gone back in time, as after a failover, may have lost that turn.
    const isKept = sent.base && (await this.#turnAt(db, { key: conversation.key, at: sent.base.at })).rows.length > 0;
    const base = isKept ? sent.base : undefined;
    const [view, sources] = [delta(sent.view, base?.view), new Map(added)];
    let body = delta(sent.body, base?.body, sources);
    // Quotes and what a plugin wrote are in no source, and they are what is new in the view.
    const excess = () => wasteIn(body, sources) - wasteIn(view);
    const readMessages = async (places: readonly number[]) => {
      const [hashes, spellings] = [places.flatMap((at) => chain[at]?.hash ?? []), spellingsIn(sent.body, body)];
      for await (const named of this.#sources.messages(db, conversation, hashes, () => spellings))
        sources.set(...named);
    };

    if (excess() > WORTH_READING.recent) {
      await readMessages(sent.recent);
      // Looking for what is in no source is slow, and the lock is held. So they are tried only if they may be enough.
      const mayBeEnough = excess() - totalOf([...sources.values()]) <= WORTH_READING.all;
      if (mayBeEnough) body = delta(sent.body, base?.body, sources);
    }
    if (excess() > WORTH_READING.all) {
      const preambles = sent
        .preambles()
        .filter(({ length }) => length >= SHORTEST_PREAMBLE)
        .map(preambleNamed);
      const checkpoints = await this.#sources.checkpoints(db, conversation, sent.checkpoint ? [sent.checkpoint] : []);
      const unread = [...chain.keys()].filter(
        (at) => sent.drawsOn(at) && !added.has(SOURCES.message + chain[at]?.hash),
      );
      for (const named of [...preambles, ...checkpoints]) sources.set(...named);
      await readMessages([...new Set([...unread, ...sent.recent])]);
      body = delta(sent.body, base?.body, sources);
      const used = new Set(body.map((piece) => piece[0]));
      // In one order, so that two writers never wait for each other's rows.
      for (const named of preambles.sort(([a], [b]) => (a < b ? -1 : 1)))
        if (used.has(named[0])) await this.#sources.keepPreamble(db, conversation, named);
    }
    return encodeRecord({ ...anchor, dialect, base: base?.at, view, body });
  }

  /**
   * The request of the turn at this time, or else of the latest that has a record. There is none where that is damaged,
   * or where `admits` refuses its size.
   */
  async read(conversation: Conversation, turnAt: number | undefined, admits = (_bytes: number) => true) {
    const records = this.#from(conversation, turnAt);
    const { value: newest } = await records.next();
    if (!newest || (turnAt !== undefined && newest.at !== turnAt) || !admits(totalOf(newest.body))) return undefined;
    const [view, body] = [new Assembly(newest.view), new Assembly(newest.body)];
    while (view.lacksBase || body.lacksBase) {
      const { value: earlier } = await records.next();
      if (!earlier || !view.fillFromBase(earlier.view) || !body.fillFromBase(earlier.body)) return undefined;
    }
    const pause = pacer();
    for await (const [name, bytes] of this.#sources.named(conversation, body.lacking)) {
      body.fill(name, bytes);
      await pause();
    }
    return body.lacking.length > 0 ? undefined : { ...newest, view: view.bytes, body: body.bytes };
  }

  /** Those of the turns at these times, by time. */
  async anchors({ key }: Conversation, times: readonly number[]): Promise<Map<number, Anchor>> {
    const found = new Map<number, Anchor>();
    for (const batch of batches(times)) {
      const own = this.db.selectFrom("turns").select(["at", "record"]).where("conversation", "=", key);
      for (const { at, record } of await own.where("at", "in", batch).execute()) {
        const anchor = record && decodeRecord(record);
        if (anchor) found.set(at, anchor);
      }
    }
    return found;
  }

  /** The latest record up to a time, then its base, and so on. */
  async *#from({ key }: Conversation, latest = Number.MAX_SAFE_INTEGER) {
    const pause = pacer();
    for (let [wanted, first] = [latest, true]; ; await pause()) {
      const rows = await this.db
        .selectFrom("turns")
        .select(["at", "record"])
        .where("conversation", "=", key)
        .where("at", "<=", wanted)
        .where("record", "is not", null)
        .orderBy("at", "desc")
        .limit(RECORDS_AT_ONCE)
        .execute();
      if (!rows[0] || (!first && rows[0].at !== wanted)) return;
      for (const { at, record } of rows) {
        if (!record || (!first && at !== wanted)) continue;
        const decoded = decodeRecord(record);
        if (!decoded) return;
        yield { at, ...decoded };
        if (decoded.base === undefined || decoded.base >= at) return;
        [wanted, first] = [decoded.base, false];
      }
    }
  }
}
