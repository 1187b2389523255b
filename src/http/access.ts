import { createHmac, randomUUID, timingSafeEqual } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { LRUCache } from "lru-cache";
import { providers } from "../../providers/index.js";
import type { Archive } from "../archive/archive.js";
import type { Settings } from "../config/settings.js";
import { isLoopback } from "../config/urls.js";
import { dialects } from "../dialects/index.js";
import { ApiError, storeUnavailable } from "../errors.js";
import { shortHash } from "../history/identity.js";
import {
  ADMIN,
  ANONYMOUS,
  accountOf,
  hashOfKey,
  isProvisional,
  KEY_PREFIX,
  namedTenant,
  provisionalTenant,
} from "../tenants.js";
import { type HeaderMap, single } from "../upstream/headers.js";
import type { Caller } from "../upstream/target.js";

export interface Identity extends Caller {
  /** It showed the admin token, which opens every tenant's data, and does not speak for one tenant as a gateway. */
  admin: boolean;
}

export function hostnameIn({ headers }: IncomingMessage): string {
  return (headers.host ?? "localhost").replace(/:\d*$/, "").toLowerCase();
}

/** Who a request is from, and what they may do. */
export class Access {
  /** Keys that were in force when the store last answered. */
  readonly #lastKnown = new LRUCache<string, string>({ max: 10_000 });
  readonly #hashed = new LRUCache<string, string>({ max: 10_000 });
  /** What accounts were called before the store opened. */
  readonly #provisional = new LRUCache<string, string>({ max: 10_000 });
  /** In the order in which they count. Gateways take `x-api-key` on any format. */
  readonly #credentialHeaders = [
    "authorization",
    ...[...providers, ...dialects.map(({ api }) => api)].flatMap(({ keyHeader }) => keyHeader ?? []),
  ];

  constructor(
    private readonly settings: Settings,
    private readonly archive: Archive,
    private readonly owner?: string,
  ) {}

  credentialIn(headers: HeaderMap): string {
    const given = headers[this.#credentialHeaders.find((name) => headers[name] !== undefined) ?? ""];
    return (single(given) ?? "").replace(/^Bearer(?:\s+|$)/i, "").trim();
  }

  /** Whether strangers can reach this request's way in: by the listener, or through a reverse proxy. */
  exposed(incoming: IncomingMessage): boolean {
    return (
      !isLoopback(this.settings.host) ||
      !isLoopback(incoming.socket.localAddress ?? "::1") ||
      !isLoopback(hostnameIn(incoming))
    );
  }

  async identify(incoming: IncomingMessage, credential = this.credentialIn(incoming.headers)): Promise<Identity> {
    const { adminToken, tenantHeader, requireKey } = this.settings.access;
    const { headers } = incoming;
    const credentialHash = hashOfKey(credential);
    const admin =
      adminToken !== undefined && timingSafeEqual(Buffer.from(credentialHash), Buffer.from(hashOfKey(adminToken)));
    const keyTenant = !admin && credential.startsWith(KEY_PREFIX) ? await this.#tenantOfKey(credentialHash) : undefined;
    const keyed = admin || keyTenant !== undefined;
    if (requireKey && !keyed)
      throw new ApiError(401, "invalid_api_key", "This server needs a Pleat key. Ask its operator for one.");

    // A key's own tenant comes first, or its holder could name any other.
    const name = keyTenant ?? (tenantHeader && single(headers[tenantHeader])) ?? "";
    const account = name ? namedTenant(name) : admin ? ADMIN : (this.owner ?? this.#hashOf(credential, credentialHash));
    const scope = single(headers["x-pleat-scope"]);
    const tenant = scope ? `${account}/${shortHash(scope)}` : account;
    const forwarded = tenantHeader && tenantHeader in headers ? { ...headers, [tenantHeader]: undefined } : headers;
    const trusted = keyed || !this.exposed(incoming);
    return {
      tenant,
      account,
      headers: forwarded,
      admin: admin && !name,
      bringsKey: !keyed,
      trusted,
      sharesKeys: name !== "",
    };
  }

  /** What a tenant was called before the store opened, if it made a request by then. */
  formerName(tenant: string): string | undefined {
    const account = accountOf(tenant);
    return this.#provisional.get(account)?.concat(tenant.slice(account.length));
  }

  #hashOf(credential: string, credentialHash: string): string {
    if (credential === "") return ANONYMOUS;
    const [known, { secret }] = [this.#hashed.get(credentialHash), this.archive];
    if (known && !(secret && isProvisional(known))) return known;
    const account = secret
      ? `key:${createHmac("sha256", secret).update(credential).digest("hex").slice(0, 32)}`
      : provisionalTenant(randomUUID());
    if (known) this.#provisional.set(account, known);
    this.#hashed.set(credentialHash, account);
    return account;
  }

  /** Asked anew each time, so that a revocation holds at once on every replica. */
  async #tenantOfKey(keyHash: string): Promise<string> {
    const found = await this.archive.tenantOfKey(keyHash);
    const tenant = found ? found.value : this.#lastKnown.get(keyHash);
    this.#lastKnown.set(keyHash, tenant);
    if (tenant !== undefined) return tenant;
    if (!found) throw storeUnavailable("Pleat cannot check this key while its store is down. Try again shortly.");
    throw new ApiError(401, "invalid_api_key", "This Pleat key is unknown or has been revoked.");
  }
}
