import { type Caches, type OwnedCache, tenantKey } from "../../caches.js";
import { isOwn, type Presented, presentsAll } from "../../history/audience.js";
import type { Checkpoint } from "../../history/checkpoint.js";
import type { Conversation } from "../../history/conversation.js";
import { fittedTo, hashesOf } from "../../history/core.js";
import type { History, Message } from "../../history/message.js";
import type { StoreGuard } from "../../store/guard.js";

interface Listing {
  revision: number;
  /** The newest reply of the history that it was read for. */
  tip: string | undefined;
  checkpoints: readonly Checkpoint[];
}

type ByHash = OwnedCache<Checkpoint[]>;

const CACHE_BYTES = 24 * 1024 * 1024;
const weigh = (checkpoints: readonly Checkpoint[]) =>
  checkpoints.reduce((sum, { text, summary }) => sum + (text.length + summary.length) * 2 + 1000, 200);
const RANK = { summary: 0, digest: 1, draft: 2 };

function newestFirst(a: Checkpoint, b: Checkpoint): number {
  return b.cut - a.cut || RANK[a.kind] - RANK[b.kind] || b.createdAt - a.createdAt;
}

/** Checkpoints by the history that they fit: from the store, and from memory when that fails. */
export class CheckpointCache {
  /** By conversation. The store raises a conversation's revision with each new checkpoint. */
  readonly #listings: OwnedCache<Listing>;
  /** By chain hash and by core: those that the store has, and those that it does not. */
  readonly #stored: ByHash;
  readonly #unstored: ByHash;
  /** Those of a turn whose conversation has been erased. It is still to be answered, and they end with it. */
  readonly #ofErased = new WeakMap<Conversation, Checkpoint[]>();
  readonly #heldFor = new WeakMap<Checkpoint, Conversation>();
  readonly #toSave = new WeakSet<Checkpoint>();

  constructor(
    private readonly caches: Caches,
    private readonly guard: StoreGuard,
    /** What a tenant was called before the store opened. */
    private readonly formerName: (tenant: string) => string | undefined,
  ) {
    this.#listings = caches.create<Listing>({
      maxSize: CACHE_BYTES,
      sizeCalculation: ({ checkpoints }) => weigh(checkpoints),
    });
    this.#stored = caches.create<Checkpoint[]>({ maxSize: CACHE_BYTES, sizeCalculation: weigh });
    this.#unstored = caches.create<Checkpoint[]>({ maxSize: CACHE_BYTES, sizeCalculation: weigh, ttl: 86_400_000 });
    // Conversations share checkpoints, so an entry that is another's may hold one that has to go.
    caches.onErasure((erasure) => {
      const erased = new Set(erasure.checkpoints);
      const holdsErased = (checkpoints: readonly Checkpoint[]) => checkpoints.some(({ id }) => erased.has(id));
      this.#listings.deleteWhere(({ checkpoints }) => holdsErased(checkpoints));
      this.#stored.deleteWhere(holdsErased);
      this.#unstored.deleteWhere((held) => held.some((checkpoint) => this.#isOrphan(checkpoint)));
    });
  }

  /** The newest checkpoints whose prefix the history contains, newest first. `fresh` asks the store whatever is cached. */
  async find(conversation: Conversation, presented: Presented, fresh = false): Promise<Checkpoint[]> {
    const { history } = presented;
    const { tenant, id, key, revision } = conversation;
    const applied = (checkpoint: Checkpoint) => {
      const fitted = (checkpoint.boundTo ?? id) === id ? fittedTo(history, checkpoint) : undefined;
      return fitted && (isOwn(key, history, fitted) || presentsAll(presented, fitted)) ? fitted : undefined;
    };
    const isOpen = (checkpoint: Checkpoint) => checkpoint.readFor === undefined || applied(checkpoint) !== undefined;
    let listing = this.#listings.get(key);
    // A cached listing serves this history and its next turn, but not another branch.
    const tips = latestReplies(history);
    if (fresh || listing?.revision !== revision || !tips.includes(listing.tip) || !listing.checkpoints.every(applied)) {
      const read = await this.guard.attempt((store) => store.checkpoints.matching(conversation, history, isOpen));
      listing = { revision, tip: undefined, checkpoints: read?.value ?? inMemory(this.#stored, tenant, history) };
      if (read) this.#listings.set(key, listing, conversation);
      for (const checkpoint of read?.value ?? []) remember(this.#stored, conversation, checkpoint);
    }
    listing.tip = tips[0];
    if (this.#unstored.size > 0) this.#adopt(conversation, history);
    const unstored = this.#unstored.size > 0 ? inMemory(this.#unstored, tenant, history).filter(applied) : [];
    for (const checkpoint of unstored)
      if (this.#toSave.delete(checkpoint)) await this.#saveHeld(conversation, checkpoint);
    const own = this.#ofErased.get(conversation) ?? [];
    return [...listing.checkpoints, ...own, ...unstored].flatMap((one) => applied(one) ?? []).sort(newestFirst);
  }

  /** Stores it, or holds it while the store is down. Gives false where its conversation has been erased. */
  async save(conversation: Conversation, checkpoint: Checkpoint): Promise<boolean> {
    const saved = await this.#store(conversation, checkpoint);
    if (saved === undefined) this.hold(conversation, checkpoint, true);
    if (saved === false) this.#lend(conversation, checkpoint);
    return saved ?? !this.caches.isErased(conversation);
  }

  /** Keeps a checkpoint in memory only. With `saveLater` it goes to the store once that is back. */
  hold(conversation: Conversation, checkpoint: Checkpoint, saveLater: boolean): void {
    if (this.caches.isErased(conversation)) this.#lend(conversation, checkpoint);
    remember(this.#unstored, conversation, checkpoint);
    this.#heldFor.set(checkpoint, conversation);
    if (saveLater) this.#toSave.add(checkpoint);
  }

  /** Takes over what was made for this history before the store opened. */
  #adopt(conversation: Conversation, history: History): void {
    const former = this.formerName(conversation.tenant);
    if (former === undefined) return;
    for (const checkpoint of inMemory(this.#unstored, former, history)) {
      for (const key of keysOf(former, checkpoint)) this.#unstored.delete(key);
      this.hold(conversation, checkpoint, !checkpoint.fleeting);
    }
  }

  /** It stays held until the store has its messages too. */
  async #saveHeld(conversation: Conversation, checkpoint: Checkpoint): Promise<void> {
    if (await this.#store(conversation, checkpoint)) forget(this.#unstored, conversation, checkpoint);
    else this.#toSave.add(checkpoint);
  }

  /** Whether the store took it, or `undefined` where the store is down. */
  async #store(conversation: Conversation, checkpoint: Checkpoint): Promise<boolean | undefined> {
    const saved = await this.guard.attempt((store) => store.checkpoints.save(conversation, checkpoint));
    this.#listings.delete(conversation.key);
    if (saved?.value) remember(this.#stored, conversation, checkpoint);
    return saved?.value;
  }

  #isOrphan(checkpoint: Checkpoint): boolean {
    const conversation = this.#heldFor.get(checkpoint);
    return conversation !== undefined && this.caches.isErased(conversation);
  }

  #lend(conversation: Conversation, checkpoint: Checkpoint): void {
    this.#ofErased.set(conversation, [checkpoint, ...(this.#ofErased.get(conversation) ?? [])]);
  }
}

/** The hashes at which the last two replies end, newest first. The first message stands in for a missing one. */
function latestReplies(history: History): (string | undefined)[] {
  const ends: string[] = [];
  for (let index = history.length - 1; index > 0 && ends.length < 2; index--) {
    const message = history[index];
    if (message?.role === "assistant" && history[index + 1]?.role !== "assistant") ends.push(message.hash);
  }
  return [ends[0] ?? history[0]?.hash, ends[1] ?? history[0]?.hash];
}

function keysOf(tenant: string, chained: Message | Checkpoint): string[] {
  return hashesOf(chained).map((hash) => tenantKey(tenant, hash));
}

function inMemory(cache: ByHash, tenant: string, history: History): Checkpoint[] {
  return [...new Set(history.flatMap((message) => keysOf(tenant, message).flatMap((key) => cache.get(key) ?? [])))];
}

function remember(cache: ByHash, owner: Conversation, checkpoint: Checkpoint): void {
  for (const key of keysOf(owner.tenant, checkpoint))
    cache.set(key, [checkpoint, ...(cache.get(key) ?? []).filter(({ id }) => id !== checkpoint.id)], owner);
}

function forget(cache: ByHash, owner: Conversation, checkpoint: Checkpoint): void {
  for (const key of keysOf(owner.tenant, checkpoint)) {
    const others = cache.get(key)?.filter(({ id }) => id !== checkpoint.id);
    if (others?.length) cache.set(key, others, owner);
    else cache.delete(key);
  }
}
