import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { type Api, apis } from "../../providers/apis.js";
import { isObject } from "../json/values.js";
import { cacheTtl, compactionSettings, pruningSettings } from "./compaction.js";
import { ConfigError, type Reporter } from "./error.js";
import { readJson5 } from "./file.js";
import { framesOf } from "./frames.js";
import { resolveIncludes } from "./includes.js";
import { neededIn } from "./needs.js";
import { type Flags, type Overrides, readOverrides } from "./overrides.js";
import { resolveRouting } from "./routes.js";
import type { Config } from "./schema/index.js";
import type { Features, PluginSettings, Settings } from "./settings.js";
import { reportUnread } from "./unread.js";
import type { UpstreamUrls } from "./upstreams.js";
import { baseUrlOf, withUsualPath } from "./urls.js";
import { validate } from "./validate.js";
import { collectVariables, substitute } from "./variables.js";

export type { Flags };

/** The addresses that a program would have used without Pleat, each with its variable. */
export type Inherited = Partial<Record<Api["id"], { value: string; source: string }>>;

interface Options {
  flags?: Flags;
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  /** An already parsed file, used instead of reading one. Its paths are relative to `cwd`. */
  config?: object;
  /** Only `--upstream` beats these. */
  inherited?: Inherited;
}

/** Flags beat `PLEAT_*` variables, which beat the file. Throws a `ConfigError` for a wrong value. */
export function loadSettings(options: Options = {}): Settings {
  const { flags = {}, env = process.env, cwd = process.cwd() } = options;
  const pathFrom = (folder: string, path: string) =>
    resolve(folder, /^~($|[/\\])/.test(path) ? join(env.HOME || homedir(), path.slice(1)) : path);

  const given = readOverrides(flags, env);
  const path = pathFrom(cwd, given.config?.value ?? "openclaw.json");
  const file = !options.config && (given.config || existsSync(path)) ? path : undefined;
  const folder = file ? dirname(file) : cwd;
  const name = file ?? "config";
  const { raw, sources } = resolveIncludes(file ? readJson5(file) : (options.config ?? {}), name, folder, env);
  if (!isObject(raw)) throw new ConfigError(`${name} must hold one object, in braces.`);

  const warnings: string[] = [];
  const report = reporter((key) => sources.get(key) ?? name, warnings);
  const variables = collectVariables(raw.env, env);
  reportUnread(raw, report);
  const filled = substitute(withoutOverridden(raw, given), variables, report);
  const { config, written } = validate(filled, neededIn(filled, given.upstream !== undefined), report);
  const { pleat } = config;
  const { defaults } = config.agents;
  const urls = upstreamUrls(given, flags.upstream === undefined ? options.inherited : {}, config, report);
  const routing = resolveRouting(config, urls, variables, report);

  return {
    file,
    warnings,
    host: (given.host?.value ?? pleat.host).replace(/^\[|\]$/g, ""),
    port: given.port?.value ?? pleat.port,
    dataDir: given.dataDir ? pathFrom(cwd, given.dataDir.value) : pathFrom(folder, pleat.dataDir),
    databaseUrl: given.databaseUrl?.value ?? pleat.databaseUrl,
    verbose: given.verbose?.value ?? defaults.verboseDefault !== "off",
    logLevel: given.logLevel?.value ?? pleat.logLevel,
    timeZone: defaults.userTimezone,
    routes: routing.routes,
    contextWindow: given.contextWindow?.value ?? pleat.contextWindow,
    contextBudget: given.contextBudget?.value ?? pleat.contextBudget,
    cacheTtlMs: cacheTtl(defaults.contextPruning, written),
    contextTokens: defaults.contextTokens,
    compaction: compactionSettings(defaults.compaction, written, routing, report),
    embeddingModel: routing.embeddingModel,
    pruning: pruningSettings(defaults.contextPruning, written, report),
    plugins: pluginSettings(config, (plugin) => pathFrom(folder, plugin)),
    features: features(config),
    frames: framesOf(config.pleat.frames),
    access: {
      adminToken: given.adminToken?.value,
      tenantHeader: pleat.tenantHeader,
      requireKey: given.requireKey?.value ?? pleat.requireKey,
      corsOrigins: pleat.cors.origins,
      allowedHosts: pleat.allowedHosts,
    },
    limits: pleat.limits,
    storage: { transcripts: pleat.transcripts, retentionMs: pleat.retention },
    raw,
  };
}

function reporter(fileOf: (key: string) => string, warnings: string[]): Reporter {
  const sentence = (key: string, problem: string) => `${key} ${problem}${problem.endsWith("?") ? "" : "."}`;
  return {
    warn: (key, problem) => void warnings.push(sentence(key, problem)),
    error: (key, problem) => new ConfigError(`${fileOf(key)}: ${sentence(key, problem)}`),
  };
}

/** A key that a flag or variable replaces is not read, so its own variable need not be set. */
function withoutOverridden(raw: Record<string, unknown>, given: Overrides): Record<string, unknown> {
  if (!isObject(raw.pleat)) return raw;
  return { ...raw, pleat: Object.fromEntries(Object.entries(raw.pleat).filter(([key]) => !(key in given))) };
}

function upstreamUrls({ upstream }: Overrides, inherited: Options["inherited"], { pleat }: Config, report: Reporter) {
  const read = (given: Overrides["upstream"], written: string | undefined, key: string, api?: Api) => {
    const text = given?.value ?? written;
    const fail = (problem: string) =>
      given ? new ConfigError(`${given.source} ${problem}.`) : report.error(key, problem);
    const url = text && baseUrlOf(api ? api.baseUrl(text) : text, fail);
    // A program would have used its variable as it stands.
    return url && !(api && given) ? withUsualPath(url) : url;
  };
  const urls: UpstreamUrls = { all: read(upstream, pleat.upstream, "pleat.upstream") };
  for (const api of apis) {
    const written = upstream ? undefined : pleat.upstreams[api.id];
    urls[api.id] = read(inherited?.[api.id], written, `pleat.upstreams.${api.id}`, api);
  }
  return urls;
}

function pluginSettings({ plugins }: Config, locate: (path: string) => string): PluginSettings {
  const entries = Object.entries(plugins.entries).map(([id, { enabled, config }]) => [id, { enabled, config }]);
  return {
    paths: plugins.enabled ? plugins.load.paths.map(locate) : [],
    allow: plugins.allow,
    deny: plugins.deny,
    entries: Object.fromEntries(entries),
    contextEngine: plugins.slots.contextEngine,
  };
}

function features({ pleat, agents }: Config): Features {
  const identifiers = pleat.ledger.identifiers && agents.defaults.compaction.identifierPolicy !== "off";
  return {
    ledger: { ...pleat.ledger, identifiers },
    recall: pleat.recall,
    compactAhead: pleat.compactAhead,
    cachedSummaries: pleat.cachedSummaries,
    runawayGuard: pleat.runawayGuard,
    commands: pleat.commands,
    chatServerCompaction: pleat.serverCompaction.chat,
    observeOnly: pleat.observeOnly,
  };
}
