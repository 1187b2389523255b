import { LRUCache } from "lru-cache";

/** The conversation whose data an entry holds. `Conversation` explains the fields. */
export interface Owner {
  key: string;
  familyKey?: string | undefined;
  epoch: number;
}

/** The erasure, by any process, of what went by `key` until `at`. */
export interface Erasure {
  key: string;
  at: number;
  /** The ids of the checkpoints that went with it. */
  checkpoints: readonly string[];
}

/** Owns what is not known to be anyone's, which goes with any erasure. */
export const ANYONE: Owner = { key: "", epoch: 0 };

const covers = ({ key, at }: Erasure, owner: Owner) =>
  at > owner.epoch && [owner.key, owner.familyKey].some((name) => name === key || name === ANYONE.key);

type Entry<V> = Owner & { value: V };

export type Bounds<V> = ({ max: number } | { maxSize: number; sizeCalculation(value: V): number }) & { ttl?: number };

/** A cache whose entries each go with their owner, and which takes none from an owner that has been erased. */
export class OwnedCache<V> {
  constructor(
    private readonly entries: LRUCache<string, Entry<V>>,
    private readonly isErased: (owner: Owner) => boolean,
  ) {}

  get size(): number {
    return this.entries.size;
  }

  get(key: string): V | undefined {
    return this.entries.get(key)?.value;
  }

  set(key: string, value: V, owner: Owner): void {
    if (this.isErased(owner)) return;
    this.entries.set(key, { value, key: owner.key, familyKey: owner.familyKey, epoch: owner.epoch });
  }

  delete(key: string): void {
    this.entries.delete(key);
  }

  deleteWhere(unwanted: (value: V, owner: Owner) => boolean): void {
    const keys: string[] = [];
    this.entries.forEach((entry, key) => {
      if (unwanted(entry.value, entry)) keys.push(key);
    });
    for (const key of keys) this.entries.delete(key);
  }
}

/** An erasure is remembered for the sake of the turns and jobs that were under way, so only the latest matter. */
const REMEMBERED_ERASURES = 20_000;

/** Makes every in-memory cache that holds conversation data, so that one call can erase a conversation from all. */
export class Caches {
  readonly #erasedAt = new LRUCache<string, number>({ maxSize: REMEMBERED_ERASURES, sizeCalculation: () => 1 });
  readonly #listeners: ((erasure: Erasure) => unknown)[] = [];
  readonly #bodyOwners = new WeakMap<Buffer, Owner>();

  /** Each `max` and `maxSize` is multiplied by `scale`. */
  constructor(private readonly scale = 1) {}

  /** A key that is not a conversation's own must come from `tenantKey`. */
  create<V>(bounds: Bounds<V>): OwnedCache<V> {
    const entries = new LRUCache<string, Entry<V>>(
      "max" in bounds
        ? { ...bounds, max: Math.ceil(bounds.max * this.scale) }
        : {
            ...bounds,
            maxSize: Math.ceil(bounds.maxSize * this.scale),
            sizeCalculation: ({ value }) => bounds.sizeCalculation(value),
          },
    );
    const cache = new OwnedCache(entries, (owner) => this.isErased(owner));
    this.onErasure((erasure) => cache.deleteWhere((_, owner) => covers(erasure, owner)));
    return cache;
  }

  /** A body is read before it is known whose it is. */
  assignBody(bytes: Buffer, owner: Owner): void {
    this.#bodyOwners.set(bytes, owner);
  }

  ownerOfBody(bytes: Buffer): Owner {
    return this.#bodyOwners.get(bytes) ?? ANYONE;
  }

  /** Whether the conversation has been erased since it was read, as far as this process has heard. */
  isErased({ key, familyKey, epoch }: Owner): boolean {
    const erased = (name: string) => (this.#erasedAt.get(name) ?? 0) > epoch;
    return erased(key) || (familyKey !== undefined && erased(familyKey));
  }

  /** For whatever else holds conversation data. `forget` waits for what the listener returns. */
  onErasure(listener: (erasure: Erasure) => unknown): void {
    this.#listeners.push(listener);
  }

  async forget(erasure: Erasure): Promise<void> {
    this.#erasedAt.set(erasure.key, Math.max(erasure.at, this.#erasedAt.get(erasure.key) ?? 0));
    await Promise.all(this.#listeners.map((listener) => listener(erasure)));
  }
}

/** A tenant never holds a line break, so no two tenants share a key. */
export function tenantKey(tenant: string, key: string): string {
  return `${tenant}\n${key}`;
}
