import { randomUUID } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { tenantKey } from "../caches.js";
import { reaches } from "../history/core.js";
import { hasPrefix } from "../history/identity.js";
import type { History } from "../history/message.js";
import type { Database, Tables } from "./schema.js";
import { refuseProvisional } from "./transactions.js";

export type Lease = Tables["leases"];

export class Leases {
  constructor(private readonly db: Database) {}

  /** Takes or renews a lease, and says whether it is now the holder's. */
  async take(lease: Lease): Promise<boolean> {
    refuseProvisional(lease.tenant);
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
  async release({ tenant, name, holder }: Lease): Promise<void> {
    await this.db
      .deleteFrom("leases")
      .where("tenant", "=", tenant)
      .where((where) => where.or([where.and({ name, holder }), where("expiresAt", "<", Date.now())]))
      .execute();
  }
}

export type Release = () => Promise<void>;

/** A dead holder keeps others waiting this long. */
const LEASE_MS = 5000;
const POLL_MS = 50;

interface Guard {
  attempt<T>(operation: () => Promise<T>): Promise<{ value: T } | undefined>;
  require<T>(operation: () => Promise<T>): Promise<T>;
}

/** Lets one caller at a time do a thing, among all processes. */
export class Leaser {
  readonly #holder = randomUUID();
  readonly #held = new Set<string>();
  readonly #released = new EventEmitter<Record<string, []>>().setMaxListeners(0);

  constructor(
    private readonly leases: Leases,
    private readonly guard: Guard,
  ) {}

  /** Waits until no other process is summarising any prefix of this history. With the store down, each goes ahead. */
  leaseStretch(tenant: string, history: History, cut: number, signal: AbortSignal): Promise<Release> {
    const { leases, guard } = this;
    const blocks = (other: Lease) =>
      other.holder !== this.#holder && (hasPrefix(history, other.cut, other.name) || reaches(history, other.name));
    const last = history[cut - 1];
    return this.#lease({ tenant, name: last?.core || (last?.hash ?? ""), cut }, signal, async (lease) => {
      const taken = await guard.attempt(async () => !(await leases.live(tenant)).some(blocks) && leases.take(lease()));
      return taken?.value ?? true;
    });
  }

  /** Fails where the store does. */
  lease(tenant: string, name: string, signal: AbortSignal): Promise<Release> {
    return this.#lease({ tenant, name, cut: 0 }, signal, (lease) =>
      this.guard.require(() => this.leases.take(lease())),
    );
  }

  /** With the store down, each goes ahead. */
  leaseIfPossible(tenant: string, name: string, signal: AbortSignal): Promise<Release> {
    return this.#lease({ tenant, name, cut: 0 }, signal, async (lease) => {
      return (await this.guard.attempt(() => this.leases.take(lease())))?.value ?? true;
    });
  }

  async #lease(
    subject: Pick<Lease, "tenant" | "name" | "cut">,
    signal: AbortSignal,
    take: (lease: () => Lease) => Promise<boolean>,
  ): Promise<Release> {
    const { leases, guard } = this;
    const key = tenantKey(subject.tenant, subject.name);
    const lease = () => ({ ...subject, holder: this.#holder, expiresAt: Date.now() + LEASE_MS });
    const letNextIn = () => {
      this.#held.delete(key);
      this.#released.emit(key);
    };
    // Within a process the order is kept in memory, so it holds while the store fails and the lease lapses.
    while (this.#held.has(key)) await once(this.#released, key, { signal });
    this.#held.add(key);
    try {
      while (!(await take(lease))) await sleep(POLL_MS, undefined, { signal });
    } catch (error) {
      letNextIn();
      throw error;
    }
    let renewing: Promise<unknown> | undefined;
    const renewal = setInterval(() => {
      renewing = guard.attempt(() => leases.take(lease()));
    }, LEASE_MS / 4);
    return async () => {
      clearInterval(renewal);
      await renewing;
      await guard.attempt(() => leases.release(lease()));
      letNextIn();
    };
  }
}
