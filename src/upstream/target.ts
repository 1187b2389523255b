import type { ModelRef, Routes, Upstream } from "../config/settings.js";
import { type HeaderMap, requestHeaders } from "./headers.js";

/** Who is calling, as far as an upstream is concerned. */
export interface Sender {
  /** The tenant without its scope. */
  account: string;
  headers: HeaderMap;
  /** Its credential is a provider's, not Pleat's. */
  bringsKey: boolean;
}

/** Where below an upstream a request goes. */
export interface UrlParts {
  /** What comes before the route, such as a deployment's path. Empty, or ends with a slash. */
  prefix: string;
  query: string;
}

/** One model on one upstream, for one caller. */
export interface Target extends ModelRef, UrlParts {
  account: string;
  headers: HeaderMap;
}

/** The upstream and model that a request's `model` means. */
export function routeModel(routes: Routes, model: string): ModelRef {
  const slash = model.indexOf("/");
  const upstream = slash > 0 ? routes.configured.get(model.slice(0, slash).toLowerCase()) : undefined;
  if (upstream) return { upstream, model: model.slice(slash + 1) };
  return routes.aliases.get(model.toLowerCase()) ?? { upstream: routes.default, model };
}

/** A model named in the config. A bare name is a configured id before it is an alias, and else stays on `active`. */
export function configuredModel(routes: Routes, active: Upstream, name: ModelRef | string): ModelRef {
  if (typeof name !== "string") return name;
  const offering = active.models.has(name)
    ? [active]
    : [...routes.configured.values()].filter(({ models }) => models.has(name));
  const [only] = offering;
  if (only && offering.length === 1) return { upstream: only, model: name };
  return routes.aliases.get(name.toLowerCase()) ?? { upstream: active, model: name };
}

/** Whether calling this upstream spends a credential of the operator's. */
export function holdsSecret({ apiKey, headers }: Upstream): boolean {
  return (
    Boolean(apiKey) ||
    Object.keys(requestHeaders(headers, false)).length < Object.keys(requestHeaders(headers, true)).length
  );
}

/** The caller's credential goes only to the default upstream, and only where that has no key of its own. */
export function targetFor(routes: Routes, { upstream, model }: ModelRef, sender: Sender, place: UrlParts): Target {
  const forwardsKey = sender.bringsKey && upstream === routes.default && upstream.apiKey === undefined;
  const headers = requestHeaders(sender.headers, forwardsKey);
  const keyHeader = upstream.provider?.keyHeader;
  if (upstream.apiKey)
    headers[keyHeader ?? "authorization"] = keyHeader ? upstream.apiKey : `Bearer ${upstream.apiKey}`;
  const query = forwardsKey ? place.query : place.query.replace(/(?<=[?&])(?:api[-_]?)?key=[^&]*&?/gi, "");
  return {
    upstream,
    model,
    account: sender.account,
    headers: Object.assign(headers, upstream.headers),
    prefix: place.prefix,
    query,
  };
}

/** A prefix that starts with `/` replaces the version at the end of the base URL, as deployment paths do. */
export function urlOf({ upstream, prefix, query }: Target, path: string): string {
  const base = prefix.startsWith("/")
    ? upstream.baseUrl.replace(/(?:\/openai)?(?:\/v1)?$/, "")
    : `${upstream.baseUrl}/`;
  return base + prefix + path + query;
}
