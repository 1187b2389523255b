import { apis } from "../../providers/apis.js";
import { keyName, type Reporter } from "./error.js";
import { layerModels } from "./models.js";
import type { Config } from "./schema/index.js";
import type { Params } from "./schema/models.js";
import type { ModelRef, Routes, Settings, Upstream } from "./settings.js";
import { Upstreams, type UpstreamUrls } from "./upstreams.js";
import type { Variables } from "./variables.js";

/** A model as the file names it. With no provider it is on the default upstream, which may not be chosen yet. */
interface Named {
  provider: string | undefined;
  model: string;
  key: string;
}

interface Routing {
  routes: Routes;
  summaryModel: ModelRef | string | undefined;
  flushModel: ModelRef | string | undefined;
  embeddingModel: ModelRef | string | undefined;
}

export function resolveRouting(config: Config, urls: UpstreamUrls, variables: Variables, report: Reporter): Routing {
  const { model, compaction, params } = config.agents.defaults;
  const { entries, aliases, named } = readNames(config, report);
  const chain = typeof model === "string" ? { primary: model, fallbacks: [] } : model;
  const primaryKey = `agents.defaults.model${typeof model === "string" ? "" : ".primary"}`;
  const primary = chain?.primary ? named(chain.primary, primaryKey) : undefined;
  const provider = primary?.provider ? { id: primary.provider, key: primary.key } : undefined;
  const upstreams = new Upstreams(config.models.providers, { urls, provider }, variables, report);

  /** `instead` says what happens where the model's provider has no known host. */
  const resolve = ({ provider, model, key }: Named, instead: string): ModelRef | undefined => {
    const upstream = provider === undefined ? upstreams.default : upstreams.find(provider);
    if (!upstream) report.warn(key, `${upstreams.whyMissing(provider ?? "")} Until then, ${instead}`);
    return upstream && { upstream, model };
  };
  // Pleat calls these by itself, so a missing key would otherwise show only at the first compaction.
  const summariser = (name: Named, instead: string): ModelRef | undefined => {
    const ref = resolve(name, instead);
    if (!ref) return undefined;
    const { apiKey, baseUrl, provider } = ref.upstream;
    const keyless = apiKey === undefined && ref.upstream !== upstreams.default && !upstreams.blocks.has(ref.upstream);
    if (keyless && provider?.keyVariable && baseUrl.startsWith("https:")) {
      report.warn(name.key, `needs ${provider.keyVariable}, which is not set`);
    }
    return ref;
  };
  const exact = (text: string | undefined, key: string, instead = "the request's own model is used") =>
    text?.includes("/") ? summariser(named(text, key), instead) : text;

  const [aliased, hostless] = [new Map<string, ModelRef>(), new Set([...upstreams.hostless].map((id) => `${id}/`))];
  for (const [alias, name] of aliases) {
    const ref = resolve({ ...name, key: `${name.key}.alias` }, "requests for the alias are refused");
    if (ref) aliased.set(alias, ref);
    else hostless.add(alias);
  }
  const fallbacks = (chain?.fallbacks ?? []).flatMap(
    (text, i) => summariser(named(text, `agents.defaults.model.fallbacks[${i}]`), "it is left out") ?? [],
  );
  const summaryModel = exact(compaction.model, "agents.defaults.compaction.model");
  const routing: Routing = {
    routes: {
      homes: upstreams.homes,
      assumed: upstreams.assumed,
      default: upstreams.default,
      configured: upstreams.configured,
      aliases: aliased,
      primary: primary && resolve(primary, "it is left out"),
      // Who names one summariser has not agreed to others. The request's own model has seen the text already.
      fallbacks: compaction.model && !summaryModel ? [] : fallbacks,
      hostless,
    },
    summaryModel,
    flushModel: exact(compaction.memoryFlush.model, "agents.defaults.compaction.memoryFlush.model"),
    embeddingModel: exact(config.pleat.embeddingModel, "pleat.embeddingModel", "recall goes by words alone"),
  };

  const byUpstream = groupParams(entries, upstreams, report);
  for (const upstream of upstreams.all) {
    Object.assign(upstream, layerModels(upstreams.blocks.get(upstream), params, byUpstream.get(upstream) ?? new Map()));
  }
  for (const { name, params } of entries) {
    const upstream = name.provider ? upstreams.find(name.provider) : upstreams.default;
    const hinted = (upstream?.models.get(name.model) ?? upstream?.modelDefaults)?.serverCompaction;
    if (params?.responsesCompactThreshold && params.responsesServerCompaction === undefined && !hinted) {
      report.warn(`${name.key}.params.responsesCompactThreshold`, "has no effect without responsesServerCompaction");
    }
  }
  return routing;
}

function readNames(config: Config, report: Reporter) {
  const aliases = new Map<string, Named>();

  function literal(text: string, key: string): Named {
    const slash = text.indexOf("/");
    // With either half missing it is no provider's name, and finds no upstream.
    if (slash === 0 || slash === text.length - 1) return { provider: text, model: text, key };
    if (slash > 0) return { provider: text.slice(0, slash), model: text.slice(slash + 1), key };
    const owners = Object.entries(config.models.providers).filter(([, { models }]) =>
      models?.some(({ id }) => id === text),
    );
    return { provider: owners.length === 1 && text !== "*" ? owners[0]?.[0] : undefined, model: text, key };
  }

  const entries = Object.entries(config.agents.defaults.models).map(([text, { alias, params }]) => {
    const name = literal(text, keyName(["agents", "defaults", "models", text]));
    const taken = alias && aliases.get(alias.toLowerCase());
    if (taken) report.warn(`${name.key}.alias`, `has no effect: ${taken.key} has the same alias`);
    else if (alias && name.model === "*") report.warn(`${name.key}.alias`, "has no effect: an alias names one model");
    else if (alias) aliases.set(alias.toLowerCase(), name);
    return { name, params };
  });

  function named(text: string, key: string): Named {
    const alias = text.includes("/") ? undefined : aliases.get(text.toLowerCase());
    return alias ? { ...alias, key } : literal(text, key);
  }

  return { entries, aliases, named };
}

function groupParams(entries: { name: Named; params: Params }[], upstreams: Upstreams, report: Reporter) {
  const groups = new Map<Upstream, Map<string, Params>>();
  const add = (upstream: Upstream, model: string, params: Params) => {
    const group = groups.get(upstream) ?? new Map<string, Params>();
    groups.set(upstream, group.set(model, { ...group.get(model), ...params }));
  };
  for (const { name, params } of entries) {
    const { provider, model, key } = name;
    const upstream = provider ? upstreams.find(provider) : upstreams.default;
    if (upstream) add(upstream, model, params);
    if (!provider || upstreams.block(provider)) continue;
    // A request for this model goes to the bare upstream, under either name.
    if (upstreams.bare && params) {
      add(upstreams.default, model, params);
      if (model !== "*") add(upstreams.default, `${provider}/${model}`, params);
    } else if (!upstream) {
      report.warn(key, `${upstreams.whyMissing(provider)} Until then, it is left out`);
    }
  }
  return groups;
}

/** Every upstream that the settings name, with the models that they name on it. */
export function configuredModels({ routes, compaction }: Settings, ...more: ModelRef[]): Map<Upstream, Set<string>> {
  const { primary, fallbacks, aliases, configured } = routes;
  const chosen = apis.flatMap(({ id }) => (routes.assumed.includes(id) ? [] : routes.homes[id]));
  const named = [routes.default, ...chosen, ...configured.values()];
  const found = new Map(named.map((one) => [one, new Set(one.models.keys())]));
  for (const ref of [
    ...more,
    primary,
    ...fallbacks,
    ...aliases.values(),
    compaction.model,
    compaction.memoryFlush?.model,
  ])
    if (typeof ref === "object") found.set(ref.upstream, (found.get(ref.upstream) ?? new Set<string>()).add(ref.model));
  return found;
}
