import { setImmediate } from "node:timers/promises";
import type { Conversation } from "../history/conversation.js";
import { chain as chainOn, shortHash } from "../history/identity.js";
import type { Fingerprinted, Overlap } from "../history/slide.js";
import type { StoredJson } from "../history/transcript.js";
import type { TurnFigures } from "../history/turn-record.js";
import { encodeConversation } from "./codec.js";
import { compiled } from "./compiled.js";
import { lastErasure } from "./erasures.js";
import { Placement } from "./placement.js";
import type { Recorded, Records, Sent } from "./records/records.js";
import { messageNamed } from "./records/sources.js";
import type { ConversationRow, Database, Entry, StoredContent } from "./schema.js";
import type { Transact } from "./transactions.js";
import type { Turns } from "./turns.js";

export interface Link {
  hash: string;
  fingerprint?: string;
  /** When it was said, where that is not now. */
  at?: number | undefined;
}

export interface Recording {
  /** As it was read, or blank, and what changes in it. */
  conversation: Conversation;
  changes: Partial<Conversation>;
  chain: readonly Link[];
  /** The request's part of the chain, where it may be stored as a slide. Each link then has its fingerprint. */
  slidable?: Fingerprinted | undefined;
  dialect: string;
  /** A message's JSON. Absent where transcripts are off. */
  textOf?: ((index: number) => StoredJson | undefined) | undefined;
  /** The leading system messages, where they changed. */
  systemMessages?: string | undefined;
  items?: readonly { id: string; hash: string }[];
  /** Gives the turn's figures, once it is known how much of the chain was stored before. */
  turn?: ((stored: number) => TurnFigures) | undefined;
  /** The turn's request. Absent where transcripts are off. */
  sent?: Sent | undefined;
}

/** The transcript has `dropped` more messages than the chain, after its first `front`. */
type Grafted = { dropped?: number; front?: number };
type Placed = Recording & Grafted & { figures?: TurnFigures | undefined };

/** Where the next step starts, or else the request that was recorded, if one was. */
type Progress = number | Recorded | undefined;

/** A long history is written in steps, so that other requests get the connection in between. */
const STEP = 500;
const LARGEST_BASE = 4;

/** Writes conversations. */
export class Recorder {
  readonly placement: Placement;
  readonly #update = compiled(({ key, epoch, ...row }: Partial<ConversationRow> & { key: string }) => {
    const query = this.db.updateTable("conversations").set(row).where("key", "=", key);
    return epoch === undefined ? query : query.where("epoch", "=", epoch);
  });
  readonly #addEntries = compiled((...entries: Entry[]) =>
    this.db
      .insertInto("entries")
      .values(entries)
      .onConflict((conflict) =>
        conflict
          .columns(["hash", "conversation"])
          .doUpdateSet((row) => ({ content: row.ref("excluded.content") }))
          .where("entries.content", "is", null),
      )
      .returning("hash"),
  );
  readonly #addContents = compiled((...contents: StoredContent[]) =>
    this.db
      .insertInto("contents")
      .values(contents)
      .onConflict((conflict) => conflict.doNothing()),
  );
  readonly #lastErasure: ReturnType<typeof lastErasure>;

  constructor(
    private readonly db: Database,
    private readonly transact: Transact,
    private readonly turns: Turns,
    private readonly records: Records,
  ) {
    this.placement = new Placement(db);
    this.#lastErasure = lastErasure(db);
  }

  /** Stores what is new in a chain, unless its conversation was erased since it was read. A usual turn is one transaction. */
  async record(asked: Recording): Promise<Recorded | undefined> {
    const given = await this.#withBase(asked);
    const { conversation, chain, textOf, slidable } = given;
    const whole = textOf && conversation.lacksText;
    const stored = whole ? 0 : await this.placement.storedLength(conversation, chain);
    const diverges = !whole && (conversation.slide || stored < conversation.head.length);
    const overlap = slidable && diverges ? await this.placement.overlap(conversation, slidable, stored) : undefined;
    const recording = { figures: given.turn?.(stored), ...(overlap ? grafted(given, stored, overlap) : given) };
    const added = new Map<string, Buffer>();
    let progress: Progress = overlap?.end ?? stored;
    for (;;) {
      const start: number = progress;
      progress = await this.transact(conversation.tenant, "adding", (db) => this.#step(db, recording, start, added));
      if (typeof progress !== "number") return progress;
      await setImmediate();
    }
  }

  /** After a restart, or on another replica, the request to go on from is read back. */
  async #withBase(recording: Recording): Promise<Recording> {
    const { conversation, sent } = recording;
    if (!sent || sent.base || conversation.firstMessageHash === "") return recording;
    // No memory was claimed for one that is far larger than this request.
    const base = await this.records.read(conversation, undefined, (bytes) => bytes <= sent.body.length * LARGEST_BASE);
    return { ...recording, sent: { ...sent, base } };
  }

  /** `added` gathers the messages that the steps have stored, as far as the request draws on them. */
  async #step(db: Database, recording: Recording, start: number, added: Map<string, Buffer>): Promise<Progress> {
    const { conversation, changes, chain, textOf } = recording;
    const { key, epoch } = conversation;
    const wasStored = conversation.firstMessageHash !== "";
    // A stored one needs no such query: once it is erased, no row has its epoch.
    if (!wasStored && (await this.#lastErasure(db, conversation)) > epoch) return undefined;
    const last = chain.length - start <= STEP;
    // Set by a write with transcripts off, and cleared once the whole active branch is stored with its text.
    const lacksText = textOf
      ? conversation.lacksText && !(last && changes.head?.hash)
      : conversation.lacksText || chain.length > 0;
    const row = encodeConversation({ updatedAt: Date.now(), lacksText, ...(last && changes) });
    let from = start;
    if (!(await this.#update(db, { key, ...row, ...(wasStored && { epoch }) })).numAffectedRows) {
      if (wasStored) return undefined;
      await db
        .insertInto("conversations")
        .values({
          ...encodeConversation({ ...conversation, firstMessageHash: chain[0]?.hash ?? "", systemHash: "" }),
          ...row,
        })
        .onConflict((conflict) => conflict.column("key").doUpdateSet(row))
        .execute();
      from = 0;
    }
    const to = Math.min(chain.length, from + STEP);
    if (to > from) for (const named of await this.#addMessages(db, recording, from, to)) added.set(...named);
    if (!last || to < chain.length) return to;
    await this.#addExtras(db, recording);
    return this.#addTurn(db, recording, added);
  }

  /** Gives those that it has stored, and that the request draws on. */
  async #addMessages(
    db: Database,
    { conversation: { key, tenant }, chain, textOf, sent, dropped = 0 }: Recording & Grafted,
    from: number,
    to: number,
  ) {
    const now = Date.now();
    const contents = new Map<string, StoredContent>();
    const entries = chain.slice(from, to).map(({ hash, at = now }, offset): Entry => {
      const position = from + offset;
      const text = textOf?.(position);
      const content = text ? shortHash(text.dialect + text.body) : null;
      if (text && content) contents.set(hash, { tenant, key: content, dialect: text.dialect, body: text.body });
      const parent = chain[position - 1]?.hash ?? null;
      return { conversation: key, tenant, hash, parent, position: position + dropped, content, createdAt: at };
    });
    // Only the text of added entries is stored, since erasure finds text through its entries.
    const { rows } = await this.#addEntries(db, ...entries);
    const added = rows.flatMap(({ hash }) => contents.get(hash) ?? []);
    if (added.length > 0) await this.#addContents(db, ...added);
    const isNew = new Set(rows.map(({ hash }) => hash));
    return entries.flatMap(({ hash }, offset) => {
      const json = isNew.has(hash) && sent?.drawsOn(from + offset) && contents.get(hash)?.body;
      return json ? [messageNamed(hash, json)] : [];
    });
  }

  async #addExtras(db: Database, { conversation: { key, tenant }, dialect, systemMessages, items }: Recording) {
    if (systemMessages !== undefined) {
      const row = { dialect, body: systemMessages };
      await db
        .insertInto("leads")
        .values({ conversation: key, ...row })
        .onConflict((conflict) => conflict.column("conversation").doUpdateSet(row))
        .execute();
    }
    if (items?.length) {
      // A regenerated reply with the same text has no entry of its own, so its id points at the earlier one's.
      const entries = db.selectFrom("entries").select("content").where("conversation", "=", key);
      await db
        .insertInto("items")
        .values(
          items.map(({ id, hash }) => ({ id, tenant, conversation: key, content: entries.where("hash", "=", hash) })),
        )
        .onConflict((conflict) => conflict.doNothing())
        .execute();
    }
  }

  async #addTurn(db: Database, recording: Placed, added: ReadonlyMap<string, Buffer>) {
    const { conversation, chain, dialect, figures: turn, sent, front } = recording;
    if (!turn) return undefined;
    const reply = chain.length > turn.length ? chain.at(-1)?.hash : undefined;
    const anchor = { end: chain[turn.length - 1]?.hash ?? "", reply, front };
    const record = sent && (await this.records.encode(db, conversation, sent, { anchor, dialect, chain, added }));
    const at = await this.turns.add(db, conversation, turn, record);
    return sent && { at, view: sent.view, body: sent.body };
  }
}

/** The recording with its new messages chained on from where the transcript has the ones before them. */
function grafted(recording: Recording, stored: number, { end, onto }: Overlap): Recording & Grafted {
  const { changes, items = [] } = recording;
  const renamed = new Map<string, string>();
  let hash = onto.hash;
  const links = recording.chain.map((link, at): Link => {
    if (at < end - 1) return link;
    if (at >= end) hash = chainOn(hash, link.fingerprint ?? "");
    renamed.set(link.hash, hash);
    return { hash };
  });
  const dropped = onto.length - end;
  const slide = { tip: { hash, length: links.length + dropped }, kept: links[stored - 1]?.hash ?? "" };
  const ownItems = items.map((item) => ({ ...item, hash: renamed.get(item.hash) ?? item.hash }));
  return { ...recording, chain: links, items: ownItems, changes: { ...changes, slide }, dropped, front: stored };
}
