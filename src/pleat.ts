// The composition root: every dependency is made here and passed down.
import type { Hono } from "hono";
import type { Logger } from "pino";
import { Archive } from "./archive/archive.js";
import { startJanitor } from "./archive/janitor.js";
import { Caches } from "./caches.js";
import { CheckpointCache } from "./compaction/checkpoint/cache.js";
import { CheckpointMaker } from "./compaction/checkpoint/maker.js";
import { type CompactionEvents, Compactor } from "./compaction/jobs/compactor.js";
import { RunawayGuard } from "./compaction/jobs/runaway.js";
import { MemoryFlush } from "./compaction/summary/memory-flush.js";
import { ModelCaller } from "./compaction/summary/model-caller.js";
import { Scheduler } from "./compaction/summary/scheduler.js";
import { Summariser } from "./compaction/summary/summariser.js";
import type { Settings } from "./config/settings.js";
import { builtInEngine } from "./engine/built-in.js";
import { PluginEngine } from "./engine/plugin.js";
import { Access } from "./http/access.js";
import { createApp } from "./http/app.js";
import type { Env } from "./http/context.js";
import { Models } from "./models/models.js";
import { attachHooks, providerSummariser } from "./plugins/compaction.js";
import { loadPlugins } from "./plugins/loader.js";
import { QuoteFinder } from "./recall/quotes.js";
import { RequestReader, referenceResolver } from "./request/reader.js";
import { StoreGuard } from "./store/guard.js";
import { Leaser } from "./store/leases.js";
import { MemoryFiles } from "./store/memory-files.js";
import { Store } from "./store/store.js";
import { Metrics } from "./telemetry/metrics.js";
import { count } from "./tokens/counter.js";
import { Hints } from "./turn/hints.js";
import { UpstreamClient } from "./upstream/client.js";

export interface Assembled {
  app: Hono<Env>;
  archive: Archive;
  metrics: Metrics;
  compactions: CompactionEvents;
  /** Resolves when no compaction is running. */
  idle(): Promise<void>;
  /** Makes `/readyz` fail, ahead of `close`. */
  drain(): void;
  close(): Promise<void>;
}

export async function assemble(settings: Settings, log: Logger): Promise<Assembled> {
  const { compaction, features } = settings;
  for (const warning of settings.warnings) log.warn({ file: settings.file }, warning);
  const caches = new Caches();
  const plugins = await loadPlugins(settings, log);
  const engine =
    plugins.engine && !features.observeOnly
      ? await PluginEngine.create(plugins.engine, settings, caches)
      : builtInEngine;

  const [store] = await Promise.all([Store.open(settings, true), count(["warm up"])]);
  const metrics = new Metrics();
  const guard = new StoreGuard(store, log, metrics);
  const leaser = new Leaser(store.leases, guard);
  const files = new MemoryFiles(settings.dataDir, settings.timeZone);
  const archive = new Archive(store, files, guard, caches);

  const client = new UpstreamClient();
  const models = new Models(client, count, settings);
  const scheduler = new Scheduler(settings.limits);
  const modelCaller = new ModelCaller({ client, models, scheduler, metrics, count }, compaction.timeoutMs);

  const checkpoints = new CheckpointCache(caches, guard);
  const plugin = plugins.provider && providerSummariser(plugins.provider, compaction, log);
  const summariser = new Summariser({ modelCaller, models, count, log, plugin }, compaction);
  const flush =
    compaction.memoryFlush && new MemoryFlush({ modelCaller, models, files, count, log }, compaction.memoryFlush);
  const maker = new CheckpointMaker({ summariser, flush, checkpoints, count }, settings);
  const runaway = features.runawayGuard ? new RunawayGuard(caches) : undefined;
  const compactor = new Compactor(
    { maker, checkpoints, guard, leaser, runaway, scheduler, models, metrics, log },
    settings,
  );
  attachHooks(compactor.events, plugins.hooks, log);

  const reader = new RequestReader(caches, count, referenceResolver(guard), features.commands && !features.observeOnly);
  const turnParts = {
    reader,
    checkpoints,
    compactor,
    quotes: new QuoteFinder(caches),
    hints: new Hints(models),
    engine,
  };
  const services = { settings, metrics, count, guard, leaser, client, models, scheduler, ...turnParts };

  let accepting = true;
  const access = new Access(settings, archive);
  const stopJanitor = startJanitor(archive, guard, settings.storage.retentionMs);
  return {
    app: createApp({ services, settings, metrics, access, archive, log, accepting: () => accepting }),
    archive,
    metrics,
    compactions: compactor.events,
    idle: () => compactor.idle(),
    drain() {
      accepting = false;
    },
    async close() {
      await Promise.all([compactor.close(), stopJanitor(), engine.close?.()]);
      await Promise.all([client.close(), store.close()]);
    },
  };
}
