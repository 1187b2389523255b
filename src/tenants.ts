// A tenant is `name:…`, `key:…`, `admin` or `anonymous`, followed by `/…` where the app gave a scope.
import { hash } from "node:crypto";
import { unescape as unescapeQuery } from "node:querystring";

export const ANONYMOUS = "anonymous";
export const ADMIN = "admin";
export const KEY_PREFIX = "pleat_";

/** A key is 256 random bits, so a plain hash cannot be guessed back. */
export const hashOfKey = (key: string) => hash("sha256", key, "base64url");

export const namedTenant = (name: string) => `name:${encodeURIComponent(name)}`;

/** Stands in for a `key:…` tenant until the store has given the secret for its hash. Nothing is stored under it. */
export const provisionalTenant = (tag: string) => `provisional:${tag}`;
export const isProvisional = (tenant: string) => tenant.startsWith(provisionalTenant(""));

/** A tenant as an operator writes it: as listed, or by its bare name. */
export function tenantWritten(text: string): string {
  const asListed = /^(?:name:|key:|(?:anonymous|admin)(?:\/|$))/.test(text);
  return asListed ? text.replace(/[ \u0080-\uffff]+/g, encodeURIComponent) : namedTenant(text);
}

/** A tenant as the command lists it, with its spaces and its letters past ASCII as they are. */
export const tenantListed = (tenant: string) => tenant.replace(/(?:%20|%[89A-F]\w)+/g, (run) => unescapeQuery(run));

/** A tenant as a person reads it. A scope is stored only as a hash. */
export function tenantShown(tenant: string): string {
  const [account = "", scope] = tenant.split("/");
  const name = account.startsWith("name:")
    ? unescapeQuery(account.slice(5))
    : account.replace(/^key:(.{8}).*/, "provider key $1");
  return scope ? `${name}, scope ${scope.slice(0, 8)}` : name;
}

/** The tenant without its scope. */
export const accountOf = (tenant: string) => tenant.replace(/\/.*/, "");
