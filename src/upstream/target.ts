import { type Api, maySpeak, openAiApi } from "../../providers/apis.js";
import { providers } from "../../providers/index.js";
import type { ModelRef, Routes, Settings, Upstream } from "../config/settings.js";
import { sameUrl } from "../config/urls.js";
import type { Dialect, Loading } from "../dialects/dialect.js";
import { ApiError } from "../errors.js";
import { type HeaderMap, requestHeaders } from "./headers.js";
import { refuseMisdirected } from "./misdirected.js";

export interface Caller {
  tenant: string;
  /** The tenant without its scope. */
  account: string;
  headers: HeaderMap;
  /** Its credential is a provider's, not Pleat's. */
  bringsKey: boolean;
  /** It may spend the provider keys in the config, and read what is stored for its tenant. */
  trusted: boolean;
  /** It is one named tenant among others who may spend the same provider keys. */
  sharesKeys: boolean;
}

/** Where below an upstream a request goes. */
export interface UrlParts {
  /** What comes before the route, where a provider or a dialect has its own layout. Empty, or ends with a slash. */
  prefix: string;
  query: string;
}

/** Where a family's routes are, for a request that says nothing else. */
export const usualPlace = ({ own }: Api): UrlParts => ({ prefix: own ? `/${own.root}/` : "", query: "" });

/** A request to the proxy, before its body is read. It has a `dialect` where it is a turn. */
export type Arrival = Destination & { caller: Caller; method: string; signal: AbortSignal };
export type Destination = { api: Api; place: UrlParts; path: string; dialect: Dialect | undefined };

/** One model on one upstream, for one caller. */
export interface Target extends ModelRef, UrlParts {
  api: Api;
  account: string;
  headers: HeaderMap;
  /** How the turn has its server load this model. Any call of Pleat's that said otherwise would reload it. */
  loading?: Loading | undefined;
}

/** The upstream and model that a request's `model` means. */
export function routeModel(routes: Routes, model: string, api = openAiApi): ModelRef {
  const slash = model.indexOf("/");
  const upstream = slash > 0 ? routes.configured.get(model.slice(0, slash).toLowerCase()) : undefined;
  const named = upstream ? { upstream, model: model.slice(slash + 1) } : routes.aliases.get(model.toLowerCase());
  // A local model may well be called `openai/…`.
  return named && maySpeak(named.upstream.baseUrl, api) ? named : { upstream: routes.homes[api.id], model };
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

function keyHeaders({ apiKey, provider }: Upstream, { keyHeader, usual }: Api): HeaderMap {
  if (!apiKey) return {};
  if (provider?.keyHeader) return { [provider.keyHeader]: apiKey };
  // Servers that imitate a provider's routes often take only a bearer token on them.
  const bearer = !(keyHeader && provider === usual) && { authorization: `Bearer ${apiKey}` };
  return { ...bearer, ...(keyHeader && { [keyHeader]: apiKey }) };
}

/** The caller's credential goes only to the home of the routes that it came by, and only where that has no key of its own. */
export function targetFor(
  routes: Routes,
  { upstream, model }: ModelRef,
  sender: Pick<Caller, "account" | "headers" | "bringsKey">,
  api = openAiApi,
  place = usualPlace(api),
): Target {
  const forwardsKey = sender.bringsKey && upstream === routes.homes[api.id] && upstream.apiKey === undefined;
  const query = forwardsKey ? place.query : place.query.replace(/(?<=[?&])(?:api[-_]?)?key=[^&]*&?/gi, "");
  return {
    upstream,
    model,
    api,
    account: sender.account,
    headers: Object.assign(requestHeaders(sender.headers, forwardsKey), keyHeaders(upstream, api), upstream.headers),
    prefix: place.prefix,
    query,
  };
}

/** Where a request for `model` goes, if its caller may send it there. */
export function permittedTarget(routes: Routes, model: string, { caller, place, api, dialect }: Arrival) {
  const name = model.toLowerCase();
  if (routes.hostless?.has(name) || routes.hostless?.has(name.slice(0, name.indexOf("/") + 1))) {
    const message = "Pleat's config names this model's provider, but not its address. Give the provider a baseUrl.";
    throw new ApiError(400, "provider_without_url", message);
  }
  const ref = routeModel(routes, model, api);
  if ((dialect || api.own) && !maySpeak(ref.upstream.baseUrl, api)) {
    const message = `The upstream ${ref.upstream.baseUrl} does not have this route, and Pleat does not translate. Name one that does in pleat.upstreams.${api.id}.`;
    throw new ApiError(404, "format_not_supported", message);
  }
  const assumed = routes.assumed.includes(api.id) && ref.upstream === routes.homes[api.id];
  // A server on the operator's machine is not open to strangers unless the operator has named it.
  const spends = holdsSecret(ref.upstream) ? "provider key" : assumed && api.usual.selfHosted && "own machine";
  if (spends && !caller.trusted) {
    const message = `This model runs on the operator's ${spends}, so it needs a Pleat key. Ask the operator for one.`;
    throw new ApiError(401, "invalid_api_key", message);
  }
  const target = targetFor(routes, ref, caller, api, place);
  if (!ref.upstream.apiKey) refuseMisdirected(target.headers, ref.upstream, api, assumed);
  return target;
}

/** Where a call of Pleat's own to a model of the config goes, for a turn that goes to `target`, if its caller may spend that. */
export function ownTarget(
  routes: Routes,
  caller: Caller,
  target: Target,
  name: ModelRef | string | undefined,
): Target | undefined {
  const ref = name === undefined ? undefined : configuredModel(routes, target.upstream, name);
  if (!ref || (!caller.trusted && holdsSecret(ref.upstream))) return undefined;
  const nameOf = target.api.usual.fullName ?? String;
  const loading = nameOf(ref.model) === nameOf(target.model) ? target.loading : undefined;
  if (ref.upstream !== target.upstream) {
    const speaksAlike =
      ref.upstream === routes.homes[target.api.id] || sameUrl(ref.upstream.baseUrl, target.upstream.baseUrl);
    if (speaksAlike) return { ...targetFor(routes, ref, caller, target.api), loading };
    // The credential is for the routes that it came by, even where this is the home of OpenAI's.
    return targetFor(routes, ref, { ...caller, bringsKey: false });
  }
  const prefix = providers.reduce((own, { paths }) => paths?.withModel(own, ref.model) ?? own, target.prefix);
  return ref.model === target.model ? target : { ...target, model: ref.model, prefix, loading };
}

/** The models for the summary of a turn that goes to `target`, in order, and for its memory flush. */
export function compactionTargets({ routes, compaction }: Settings, caller: Caller, target: Target) {
  const permitted = (name: ModelRef | string | undefined) => ownTarget(routes, caller, target, name);
  const exact = permitted(compaction.model);
  const chain = compaction.model === undefined ? routes.fallbacks.flatMap((name) => permitted(name) ?? []) : [];
  const summarisers = exact ? [exact] : [...new Set([target, ...chain])];
  return { summarisers, flusher: permitted(compaction.memoryFlush?.model) ?? target };
}

/** A prefix that starts with `/` replaces the version at the end of the base URL. */
export function urlOf({ upstream, prefix, query }: Target, path: string): string {
  if (!prefix.startsWith("/")) return `${upstream.baseUrl}/${prefix}${path}${query}`;
  const root = prefix.slice(0, prefix.indexOf("/", 1));
  return upstream.baseUrl.replace(new RegExp(`(?:${root})?(?:/v1)?$`), "") + prefix + path + query;
}
