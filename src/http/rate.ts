import { LRUCache } from "lru-cache";
import { ApiError } from "../errors.js";
import { hashOfKey } from "../tenants.js";
import type { Access, Identity } from "./access.js";

const MINUTE_MS = 60_000;

/** Requests per minute for each key, on this replica. A key's allowance refills evenly. */
export class RateLimit {
  readonly #buckets = new LRUCache<string, { left: number; at: number }>({ max: 100_000 });

  constructor(private readonly perMinute: number) {}

  spend(key: string): void {
    const now = performance.now();
    const bucket = this.#buckets.get(key) ?? { left: this.perMinute, at: now };
    const left = Math.min(this.perMinute, bucket.left + ((now - bucket.at) * this.perMinute) / MINUTE_MS);
    this.#buckets.set(key, { left: left >= 1 ? left - 1 : left, at: now });
    if (left >= 1) return;
    const seconds = Math.ceil(((1 - left) * 60) / this.perMinute);
    const message = `This key is limited to ${this.perMinute} requests a minute. Try again in ${seconds} s.`;
    throw new ApiError(429, "rate_limit_exceeded", message, seconds);
  }
}

/** Takes one request from its caller's allowance, where there is a limit. */
export function limitPerKey(perMinute: number | undefined, access: Access): (caller: Identity) => void {
  const rate = perMinute === undefined ? undefined : new RateLimit(perMinute);
  return ({ account, headers }) => rate?.spend(hashOfKey(account + access.credentialIn(headers)));
}
