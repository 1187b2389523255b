import type { LRUCache } from "lru-cache";
import { type Caches, tenantKey } from "../../caches.js";
import type { Checkpoint } from "../../history/checkpoint.js";
import type { Conversation } from "../../history/conversation.js";
import { hasPrefix } from "../../history/identity.js";
import type { History } from "../../history/message.js";
import type { StoreGuard } from "../../store/guard.js";

interface Listing {
  revision: number;
  /** The newest reply of the history that it was read for. */
  tip: string | undefined;
  checkpoints: readonly Checkpoint[];
}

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
  readonly #listings: LRUCache<string, Listing>;
  /** By chain hash: those that the store has, and those that it does not. */
  readonly #stored: LRUCache<string, Checkpoint[]>;
  readonly #unstored: LRUCache<string, Checkpoint[]>;
  readonly #toSave = new WeakSet<Checkpoint>();

  constructor(
    caches: Caches,
    private readonly guard: StoreGuard,
  ) {
    this.#listings = caches.create<Listing>({
      maxSize: CACHE_BYTES,
      sizeCalculation: ({ checkpoints }) => weigh(checkpoints),
    });
    this.#stored = caches.create<Checkpoint[]>({ maxSize: CACHE_BYTES, sizeCalculation: weigh });
    this.#unstored = caches.create<Checkpoint[]>({ maxSize: CACHE_BYTES, sizeCalculation: weigh, ttl: 86_400_000 });
  }

  /** The newest checkpoints whose prefix the history contains, newest first. `fresh` asks the store whatever is cached. */
  async find(conversation: Conversation, history: History, fresh = false): Promise<Checkpoint[]> {
    const { tenant, id, key, revision } = conversation;
    const applies = (checkpoint: Checkpoint) =>
      hasPrefix(history, checkpoint.cut, checkpoint.hash) && (checkpoint.boundTo ?? id) === id;
    let listing = this.#listings.get(tenantKey(tenant, key));
    // A cached listing serves this history and its next turn, but not another branch.
    const tips = latestReplies(history);
    if (fresh || listing?.revision !== revision || !tips.includes(listing.tip) || !listing.checkpoints.every(applies)) {
      const read = await this.guard.attempt((store) => store.checkpoints.matching(conversation, history));
      listing = { revision, tip: undefined, checkpoints: read?.value ?? inMemory(this.#stored, tenant, history) };
      if (read) this.#listings.set(tenantKey(tenant, key), listing);
      for (const checkpoint of read?.value ?? []) remember(this.#stored, tenant, checkpoint);
    }
    listing.tip = tips[0];
    const unstored = this.#unstored.size > 0 ? inMemory(this.#unstored, tenant, history).filter(applies) : [];
    for (const checkpoint of unstored) if (this.#toSave.delete(checkpoint)) await this.save(conversation, checkpoint);
    return [...listing.checkpoints.filter(applies), ...unstored].sort(newestFirst);
  }

  /** Stores it, or holds it while the store is down. Gives false where its conversation has been erased. */
  async save(conversation: Conversation, checkpoint: Checkpoint): Promise<boolean> {
    const { tenant } = conversation;
    const saved = await this.guard.attempt((store) => store.checkpoints.save(conversation, checkpoint));
    this.#listings.delete(tenantKey(tenant, conversation.key));
    if (saved?.value) {
      remember(this.#stored, tenant, checkpoint);
      forget(this.#unstored, tenant, checkpoint);
    } else if (!saved || this.#unstored.has(tenantKey(tenant, checkpoint.hash)))
      this.hold(conversation, checkpoint, true);
    return saved?.value ?? true;
  }

  /** Keeps a checkpoint in memory only. With `saveLater` it goes to the store once that is back. */
  hold({ tenant }: Conversation, checkpoint: Checkpoint, saveLater: boolean): void {
    remember(this.#unstored, tenant, checkpoint);
    if (saveLater) this.#toSave.add(checkpoint);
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

function inMemory(cache: LRUCache<string, Checkpoint[]>, tenant: string, history: History): Checkpoint[] {
  return history.flatMap(({ hash }) => cache.get(tenantKey(tenant, hash)) ?? []);
}

function remember(cache: LRUCache<string, Checkpoint[]>, tenant: string, checkpoint: Checkpoint): void {
  const key = tenantKey(tenant, checkpoint.hash);
  cache.set(key, [checkpoint, ...(cache.get(key) ?? []).filter(({ id }) => id !== checkpoint.id)]);
}

function forget(cache: LRUCache<string, Checkpoint[]>, tenant: string, checkpoint: Checkpoint): void {
  const key = tenantKey(tenant, checkpoint.hash);
  const others = cache.get(key)?.filter(({ id }) => id !== checkpoint.id);
  if (others?.length) cache.set(key, others);
  else cache.delete(key);
}
