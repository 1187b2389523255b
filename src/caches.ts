import { LRUCache } from "lru-cache";

/** Makes every in-memory cache that holds conversation data, so that one call can erase a tenant from all. */
export class Caches {
  readonly #all: { keys(): Iterable<string>; delete(key: string): boolean }[] = [];

  /** Each `maxSize` is multiplied by `scale`. */
  constructor(private readonly scale = 1) {}

  /** Keys must come from `tenantKey`. */
  create<V extends object>(options: LRUCache.Options<string, V, unknown>): LRUCache<string, V> {
    const cache = new LRUCache<string, V>(
      options.maxSize ? { ...options, maxSize: Math.ceil(options.maxSize * this.scale) } : options,
    );
    this.#all.push(cache);
    return cache;
  }

  forget(tenant: string): void {
    const prefix = tenantKey(tenant, "");
    for (const cache of this.#all) {
      for (const key of [...cache.keys()]) if (key.startsWith(prefix)) cache.delete(key);
    }
  }
}

/** A tenant never holds a line break, so no two tenants share a key. */
export function tenantKey(tenant: string, key: string): string {
  return `${tenant}\n${key}`;
}
