import { readFileSync } from "node:fs";
import type { Logger } from "pino";
import { ConfigError } from "../config/error.js";
import type { Settings } from "../config/settings.js";
import { messageIn } from "../errors.js";
import { asText } from "../json/values.js";
import type { CompactionProvider, ContextEngineFactory, Hook, HookName, PluginApi } from "./api.js";
import { pluginsAt } from "./discovery.js";
import { definePluginEntry, delegateCompactionToRuntime } from "./sdk.js";

/** What the settings chose of all that the plugins registered. No `engine` means the built-in one. */
export interface Plugins {
  provider: CompactionProvider | undefined;
  engine: ContextEngineFactory | undefined;
  hooks: Record<HookName, Hook[]>;
  /** What could not be loaded, and is done without. */
  problems: string[];
}

const newRegistry = () => ({
  providers: new Map<string, CompactionProvider>(),
  engines: new Map<string, ContextEngineFactory>(),
  hooks: { before_compaction: [], after_compaction: [] } as Plugins["hooks"],
});
type Registry = ReturnType<typeof newRegistry>;

const copyOf = ({ providers, engines, hooks }: Registry): Registry => ({
  providers: new Map(providers),
  engines: new Map(engines),
  hooks: { before_compaction: [...hooks.before_compaction], after_compaction: [...hooks.after_compaction] },
});

const BUILT_IN_ENGINE = "legacy";
const SDK_NAMES = ["pleat", ...["", "/core", "/plugin-entry"].map((part) => `openclaw/plugin-sdk${part}`)];

export async function loadPlugins(settings: Settings, log: Logger): Promise<Plugins> {
  const { paths, allow, deny, entries, contextEngine } = settings.plugins;
  let registry = newRegistry();
  const wanted = (id: string) =>
    !deny.includes(id) && (allow.length === 0 || allow.includes(id)) && entries[id]?.enabled !== false;
  const problems: string[] = [];
  const found = paths.flatMap((path) => {
    try {
      return pluginsAt(path);
    } catch (error) {
      problems.push(messageIn(error));
      return [];
    }
  });
  for (const { file, declaredId, name } of found) {
    // A plugin that is switched off is not even run, where its id can be known without that.
    if (declaredId === undefined ? deny.includes(name) : !wanted(declaredId)) continue;
    const before = copyOf(registry);
    try {
      const exported = await importPlugin(file);
      const entry: Record<string, unknown> = Object(exported.default ?? exported);
      const id = declaredId ?? (asText(entry.id) || name);
      const register = typeof entry === "function" ? entry : (entry.register ?? entry.activate);
      if (typeof register !== "function")
        throw new Error("its default export is neither a function nor an object with register()");
      if (wanted(id)) await register.call(entry, apiFor(id, registry, settings, log.child({ plugin: id })));
    } catch (error) {
      registry = before;
      problems.push(`The plugin ${file} failed to load: ${messageIn(error)}`);
    }
  }

  const providerId = settings.compaction.provider;
  const [provider, engine] = [registry.providers.get(providerId ?? ""), registry.engines.get(contextEngine)];
  const [lacksProvider, lacksEngine] = [
    providerId !== undefined && !provider,
    contextEngine !== BUILT_IN_ENGINE && !engine,
  ];
  // Most plugins are for channels and tools. One that failed matters only if it may be the one that was chosen.
  if (problems.length > 0 && (lacksProvider || lacksEngine)) throw new ConfigError(problems.join("\n"));
  if (lacksProvider)
    log.warn(
      `agents.defaults.compaction.provider is "${providerId}", which no plugin registered. The built-in summariser is used.`,
    );
  if (lacksEngine) {
    const missing = `plugins.slots.contextEngine is "${contextEngine}", which no plugin in plugins.load.paths registered.`;
    const known = [BUILT_IN_ENGINE, ...registry.engines.keys()].join(", ");
    // OpenClaw gives an entry to each plugin that it installs in its own folders, where Pleat does not look.
    if (!Object.hasOwn(entries, contextEngine)) throw new ConfigError(`${missing} Expected one of: ${known}.`);
    problems.push(`${missing} The built-in engine is used.`);
  }
  for (const problem of problems) log.warn(problem);
  return { provider, engine, hooks: registry.hooks, problems };
}

/** Through jiti, as OpenClaw does, so that TypeScript loads and the SDK's names resolve wherever the plugin lives. */
async function importPlugin(file: string): Promise<Record<string, unknown>> {
  const { createJiti } = await import("jiti");
  const sdk = { definePluginEntry, delegateCompactionToRuntime };
  const virtualModules = Object.fromEntries(SDK_NAMES.map((name) => [name, sdk]));
  const jiti = createJiti(file, { virtualModules, fsCache: false, moduleCache: false });
  return Object(
    await jiti.evalModule(readFileSync(file, "utf8"), { filename: file, async: true, forceTranspile: true }),
  );
}

function apiFor(id: string, { providers, engines, hooks }: Registry, settings: Settings, log: Logger): PluginApi {
  const ignore = (what: string) => log.warn(`The plugin's ${what} is ignored: Pleat hosts only compaction.`);
  const level = (name: keyof PluginApi["logger"]) => (message: string) => log[name](String(message));
  const api: PluginApi = {
    id,
    config: settings.raw,
    pluginConfig: settings.plugins.entries[id]?.config ?? {},
    logger: { debug: level("debug"), info: level("info"), warn: level("warn"), error: level("error") },
    registerCompactionProvider(provider) {
      if (typeof provider?.id !== "string" || typeof provider.summarize !== "function")
        throw new Error("registerCompactionProvider() takes an object with an id and summarize()");
      providers.set(provider.id, provider);
    },
    registerContextEngine(engineId, factory) {
      if (typeof factory !== "function" || engineId === BUILT_IN_ENGINE)
        throw new Error(
          `registerContextEngine() takes an id other than "${BUILT_IN_ENGINE}", and a function that makes the engine`,
        );
      engines.set(engineId, factory);
    },
    on(hook, handler) {
      if (Object.hasOwn(hooks, hook)) hooks[hook].push(handler);
      else ignore(`${hook} hook`);
    },
  };
  // A plugin may also register tools, commands and the like, for which a proxy has no place.
  return new Proxy(api, {
    get: (target, key) =>
      Reflect.get(target, key) ?? (String(key).startsWith("register") ? () => ignore(`${String(key)}()`) : undefined),
  });
}
