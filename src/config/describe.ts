import { configuredModels } from "./routes.js";
import type { ModelRef, Settings, Upstream } from "./settings.js";

const MASK = "***";

/** The effective settings as plain JSON, safe to paste into a bug report. Unset values are `null`. */
export function describeSettings(settings: Settings): Record<string, unknown> {
  const { raw: _, routes, compaction, plugins, access, databaseUrl, ...plain } = settings;
  const { model, memoryFlush } = compaction;
  const described = {
    ...plain,
    databaseUrl: databaseUrl && maskPassword(databaseUrl),
    routes: {
      default: routes.default.id,
      homes: mapValues(routes.homes, ({ baseUrl }) => baseUrl),
      primary: modelName(routes.primary),
      fallbacks: routes.fallbacks.map(modelName),
      aliases: mapValues(Object.fromEntries(routes.aliases), modelName),
      refused: [...(routes.hostless ?? [])],
      upstreams: [...configuredModels(settings).keys()].map(describeUpstream),
    },
    compaction: {
      ...compaction,
      model: modelName(model),
      memoryFlush: memoryFlush && { ...memoryFlush, model: modelName(memoryFlush.model) },
    },
    embeddingModel: modelName(settings.embeddingModel),
    // Only a plugin knows which of its settings are secret.
    plugins: {
      ...plugins,
      entries: mapValues(plugins.entries, ({ enabled, config }) => ({
        enabled,
        config: mapValues(config, () => MASK),
      })),
    },
    access: { ...access, adminToken: access.adminToken && MASK },
  };
  return JSON.parse(JSON.stringify(described, (_key, value) => value ?? null));
}

function describeUpstream(upstream: Upstream) {
  return {
    ...upstream,
    provider: upstream.provider?.id,
    apiKey: upstream.apiKey && MASK,
    headers: mapValues(upstream.headers, () => MASK),
    models: Object.fromEntries(upstream.models),
  };
}

function modelName(ref: ModelRef | string | undefined): string | undefined {
  return typeof ref === "object" ? `${ref.upstream.id}/${ref.model}` : ref;
}

/** By pattern, since `pg` takes URLs that `URL` refuses, and up to the last `@`, since passwords hold them. */
function maskPassword(url: string): string {
  return url.replace(/([?&]\w*password=)[^&]*/gi, `$1${MASK}`).replace(/^(\w+:\/\/[^:/]*:).*@/s, `$1${MASK}@`);
}

function mapValues<In, Out>(record: Readonly<Record<string, In>>, map: (value: In) => Out): Record<string, Out> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, map(value)]));
}
