// What each turn sent upstream. A record holds only what is neither in an earlier one nor stored anyway, and it is of
// bytes, so it gives the same request whatever a later release would make of the same history.

import type { Conversation } from "../../history/conversation.js";
import { pacer } from "../../pace.js";
import { batches } from "../batches.js";
import type { Database } from "../schema.js";
import { Assembly } from "./assembly.js";
import { delta, type Piece } from "./delta.js";
import { type Anchor, decodeRecord, encodeRecord } from "./format.js";
import { type Named, preambleNamed, Sources, spellingsOf } from "./sources.js";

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
  /** The places in the history of the messages that the base is likely to lack, and of all that it draws on. */
  recent: readonly number[];
  drawnOn(): readonly number[];
  checkpoint: string | undefined;
  /** Its system text, its tools, and whatever else stands around its history. */
  preambles(): readonly Buffer[];
}

/** How the transcript has a request's messages: their hashes by place, and the JSON of those just `added`. */
export interface Written {
  anchor: Anchor;
  dialect: string;
  chain: readonly { hash: string }[];
  added: ReadonlyMap<string, string>;
}

/** A record that is larger than this is worth reading the last few messages for, and all that its request drew on. */
const WORTH_READING = { recent: 300, all: 700 };
const COPY_BYTES = 30;
const SHORTEST_PREAMBLE = 200;
const RECORDS_AT_ONCE = 100;

/** What these pieces take that more sources might spare. */
function wasteIn(pieces: readonly Piece[], sources?: ReadonlyMap<string, Buffer>): number {
  const waste = (piece: Piece) =>
    Buffer.isBuffer(piece) ? piece.length : sources?.get(piece[0])?.length === piece[2] ? 0 : COPY_BYTES;
  return pieces.reduce((sum, piece) => sum + waste(piece), 0);
}

export class Records {
  readonly #sources: Sources;

  constructor(private readonly db: Database) {
    this.#sources = new Sources(db);
  }

  /** Gives the record to store with the turn, in the transaction that has stored its messages. */
  async encode(db: Database, conversation: Conversation, sent: Sent, { anchor, dialect, chain, added }: Written) {
    const { base } = sent;
    const view = delta(sent.view, base?.view);
    const sources = new Map<string, Buffer>();
    const addAll = (named: Iterable<Named>) => {
      for (const [name, bytes] of named) sources.set(name, bytes);
    };
    const tried = new Set<string>();
    const addStored = async (places: readonly number[]) => {
      const hashes = places.flatMap((at) => chain[at]?.hash ?? []).filter((hash) => !tried.has(hash));
      for (const hash of hashes) tried.add(hash);
      // Only a body with escapes can have respelt a reply, and only Pleat's edits a message that came with them.
      const twice = sent.view.length > 0 || sent.body.includes("\\u");
      for await (const named of this.#sources.messages(db, conversation, hashes, () => twice)) addAll([named]);
    };
    // Quotes and what a plugin wrote are in no source, and they are what is new in the view.
    const excess = (body: readonly Piece[]) => wasteIn(body, sources) - wasteIn(view);

    for (const [hash, json] of added) addAll(spellingsOf(hash, json, false));
    let body = delta(sent.body, base?.body, sources);
    if (excess(body) > WORTH_READING.recent) {
      await addStored(sent.recent);
      body = delta(sent.body, base?.body, sources);
    }
    if (excess(body) > WORTH_READING.all) {
      const preambles = sent
        .preambles()
        .filter(({ length }) => length >= SHORTEST_PREAMBLE)
        .map(preambleNamed);
      addAll(preambles);
      addAll(await this.#sources.checkpoints(db, conversation, sent.checkpoint ? [sent.checkpoint] : []));
      await addStored(sent.drawnOn());
      body = delta(sent.body, base?.body, sources);
      const used = new Set(body.map((piece) => piece[0]));
      // In one order, so that two writers never wait for each other's rows.
      for (const named of preambles.sort())
        if (used.has(named[0])) await this.#sources.keepPreamble(db, conversation, named);
    }
    return encodeRecord({ ...anchor, dialect, base: base?.at, view, body });
  }

  /** The request of the turn at this time, or else of the latest that has a record. */
  async read(conversation: Conversation, turnAt?: number) {
    const records = this.#from(conversation, turnAt);
    const { value: newest } = await records.next();
    if (!newest || (turnAt !== undefined && newest.at !== turnAt)) return undefined;
    const [view, body] = [new Assembly(newest.view), new Assembly(newest.body)];
    while (view.lacksBase || body.lacksBase) {
      const { value: earlier } = await records.next();
      if (!earlier) return undefined;
      view.fillFromBase(earlier.view);
      body.fillFromBase(earlier.body);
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
      for (const { at, record } of await own.where("at", "in", batch).execute())
        if (record) found.set(at, decodeRecord(record));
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
        yield { at, ...decoded };
        if (decoded.base === undefined || decoded.base >= at) return;
        [wanted, first] = [decoded.base, false];
      }
    }
  }
}
