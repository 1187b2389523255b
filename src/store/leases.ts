import { randomUUID } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { tenantKey } from "../caches.js";
import { hasPrefix } from "../history/identity.js";
import type { History } from "../history/message.js";
import type { Database, Tables } from "./schema.js";

export type Lease = Tables["leases"];

export class Leases {
  constructor(private readonly db: Database) {}

  /** Takes or renews a lease, and says whether it is now the holder's. */
  async take(lease: Lease): Promise<boolean> {
    const taken = await this.db
      .insertInto("leases")
      .values(lease)
      .onConflict((conflict) =>
        conflict
          .columns(["tenant", "name"])
          .doUpdateSet({ holder: lease.holder, expiresAt: lease.expiresAt })
          .where((where) =>
            where.or([where("leases.holder", "=", lease.holder), where("leases.expiresAt", "<", Date.now())]),
          ),
      )
      .returning("holder")
      .executeTakeFirst();
    return taken !== undefined;
  }

  live(tenant: string): Promise<Lease[]> {
    return this.db
      .selectFrom("leases")
      .selectAll()
      .where("tenant", "=", tenant)
      .where("expiresAt", ">=", Date.now())
      .execute();
  }

  /** Also clears away what dead holders left. */
  async release({ tenant, holder }: Lease): Promise<void> {
    await this.db
      .deleteFrom("leases")
      .where("tenant", "=", tenant)
      .where((where) => where.or([where("holder", "=", holder), where("expiresAt", "<", Date.now())]))
      .execute();
  }
}

export type Release = () => Promise<void>;

/** A dead holder keeps others waiting this long. */
const LEASE_MS = 5000;
const POLL_MS = 50;

/** Lets one process at a time do a thing. With the store down, everyone goes ahead. */
export class Leaser {
  readonly #process = randomUUID();
  readonly #held = new Set<string>();
  readonly #released = new EventEmitter<Record<string, []>>().setMaxListeners(0);

  constructor(
    private readonly leases: Leases,
    private readonly guard: { attempt<T>(operation: () => Promise<T>): Promise<{ value: T } | undefined> },
  ) {}

  /** Waits until no other process is summarising any prefix of this history. */
  leaseStretch(tenant: string, history: History, cut: number, signal: AbortSignal): Promise<Release> {
    const blocks = (other: Lease) =>
      !other.holder.startsWith(this.#process) && hasPrefix(history, other.cut, other.name);
    return this.#lease({ tenant, name: history[cut - 1]?.hash ?? "", cut }, signal, blocks);
  }

  lease(tenant: string, name: string, signal: AbortSignal): Promise<Release> {
    return this.#lease({ tenant, name, cut: 0 }, signal, () => false);
  }

  async #lease(
    subject: Pick<Lease, "tenant" | "name" | "cut">,
    signal: AbortSignal,
    blocks: (other: Lease) => boolean,
  ): Promise<Release> {
    const { leases, guard } = this;
    const key = tenantKey(subject.tenant, subject.name);
    const holder = `${this.#process}/${randomUUID()}`;
    const lease = () => ({ ...subject, holder, expiresAt: Date.now() + LEASE_MS });
    for (;;) {
      const taken = await guard.attempt(
        async () => !(await leases.live(subject.tenant)).some(blocks) && leases.take(lease()),
      );
      if (taken?.value !== false) break;
      // Only another process has to be polled.
      await (this.#held.has(key) ? once(this.#released, key, { signal }) : sleep(POLL_MS, undefined, { signal }));
    }
    this.#held.add(key);
    let renewing: Promise<unknown> | undefined;
    const renewal = setInterval(() => {
      renewing = guard.attempt(() => leases.take(lease()));
    }, LEASE_MS / 4);
    return async () => {
      clearInterval(renewal);
      await renewing;
      await guard.attempt(() => leases.release(lease()));
      this.#held.delete(key);
      this.#released.emit(key);
    };
  }
}
