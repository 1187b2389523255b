// The composition root: every dependency is made here and passed down.

import { getRequestListener } from "@hono/node-server";
import type { Logger } from "pino";
import { Archive } from "./archive/archive.js";
import { startJanitor } from "./archive/janitor.js";
import { Caches } from "./caches.js";
import { CheckpointCache } from "./compaction/checkpoint/cache.js";
import { CheckpointMaker } from "./compaction/checkpoint/maker.js";
import { Compactor } from "./compaction/jobs/compactor.js";
import { meaningFor } from "./compaction/jobs/meaning.js";
import { RunawayGuard } from "./compaction/jobs/runaway.js";
import { FollowUp } from "./compaction/summary/follow-up.js";
import { MemoryFlush } from "./compaction/summary/memory-flush.js";
import { ModelCaller } from "./compaction/summary/model-caller.js";
import { Scheduler } from "./compaction/summary/scheduler.js";
import { Summariser } from "./compaction/summary/summariser.js";
import type { Settings } from "./config/settings.js";
import { BuiltInEngine } from "./engine/built-in.js";
import { PluginEngine, startContextEngine } from "./engine/plugin.js";
import { cacheScale } from "./heap.js";
import { FrameReader } from "./history/frames.js";
import { Access } from "./http/access.js";
import { createApp } from "./http/app.js";
import { Lookups } from "./mcp/lookups.js";
import { Models } from "./models/models.js";
import { attachHooks, providerSummariser } from "./plugins/compaction.js";
import { loadPlugins } from "./plugins/loader.js";
import { QuoteFinder } from "./recall/quotes.js";
import { Retriever } from "./recall/retriever.js";
import { RequestReader, referenceResolver } from "./request/reader.js";
import { StoreGuard } from "./store/guard.js";
import { Leaser } from "./store/leases.js";
import { MemoryFiles } from "./store/memory-files.js";
import { Store } from "./store/store.js";
import { standardOutput } from "./telemetry/log.js";
import { Metrics } from "./telemetry/metrics.js";
import { count } from "./tokens/counter.js";
import { Commands } from "./turn/commands.js";
import { Delivery } from "./turn/deliver.js";
import { TurnIdentifier } from "./turn/identify.js";
import { compacting } from "./turn/mode.js";
import { observeOnly } from "./turn/observe-only.js";
import { passingThrough } from "./turn/passthrough.js";
import { TurnRecorder } from "./turn/record.js";
import { Recovery } from "./turn/recover.js";
import { TurnSender } from "./turn/send.js";
import { Pipeline } from "./turn/serve.js";
import { StoredHistory } from "./turn/stored-history.js";
import { UpstreamClient } from "./upstream/client.js";

export type Assembled = Awaited<ReturnType<typeof assemble>>;

/** With an `owner`, every provider's credential belongs to that one tenant. */
export async function assemble(settings: Settings, log: Logger, owner?: string, client = new UpstreamClient()) {
  const { compaction, features, storage } = settings;
  for (const warning of settings.warnings) log.warn({ file: settings.file }, warning);
  const plugins = await loadPlugins(settings, log);
  const contextEngine = plugins.engine && !features.observeOnly && (await startContextEngine(plugins.engine, settings));

  const [store] = await Promise.all([Store.open(settings, true), count(["warm up"])]);
  const [caches, metrics] = [new Caches(cacheScale()), new Metrics()];
  metrics.watchLog(standardOutput);
  const guard = new StoreGuard(store, log, metrics);
  const leaser = new Leaser(store.leases, guard);
  const frames = new FrameReader(settings.frames);
  const files = new MemoryFiles(settings.dataDir, settings.timeZone);
  const archive = new Archive(store, files, guard, caches, frames);
  const access = new Access(settings, archive, owner);

  const models = new Models(client, count, settings);
  const scheduler = new Scheduler(settings.limits);
  const modelCaller = new ModelCaller({ client, models, scheduler, metrics, count }, compaction);

  const checkpoints = new CheckpointCache(caches, guard, (tenant) => access.formerName(tenant));
  const plugin = plugins.provider && providerSummariser(plugins.provider, compaction, log);
  const summariser = new Summariser({ modelCaller, models, count, log, plugin }, compaction);
  const { memoryFlush } = compaction;
  const flush = memoryFlush && new MemoryFlush({ modelCaller, models, files, count, log }, memoryFlush);
  const followUp = new FollowUp({ modelCaller, models, flush, count, log }, compaction);
  const maker = new CheckpointMaker({ summariser, followUp, flush, checkpoints, count }, settings);
  const runaway = features.runawayGuard ? new RunawayGuard(caches) : undefined;
  const jobDeps = { maker, checkpoints, caches, guard, leaser, runaway, scheduler, models, metrics, log };
  const compactor = new Compactor(jobDeps, settings);
  attachHooks(compactor.events, plugins.hooks, log);

  const recorder = new TurnRecorder(guard, caches, storage.transcripts);
  const sender = new TurnSender({ client, models, scheduler, metrics }, features);
  const meaning = meaningFor({ client, caches, models, scheduler, guard, leaser, metrics, log }, settings);
  const retriever = new Retriever(caches, meaning);
  if (features.recall)
    compactor.events.on("started", ({ conversation, history, cut }) => retriever.prepare(conversation, history, cut));
  const [quotes, storeOriginals] = [new QuoteFinder(caches, retriever, count), recorder.originals.bind(recorder)];
  const engineDeps = { settings, models, checkpoints, compactor, quotes, meaning, metrics, count, storeOriginals };
  const builtIn = new BuiltInEngine(engineDeps);
  const engine = contextEngine ? new PluginEngine(contextEngine, { builtIn, caches, count, compaction }) : builtIn;
  const mode = features.observeOnly
    ? observeOnly(engineDeps, sender)
    : compacting(engine, new Recovery({ engine, sender, models, metrics }), settings);

  const reader = new RequestReader(caches, count, referenceResolver(guard), mode.commands, frames);
  const storedHistory = new StoredHistory(guard, leaser, storage.transcripts);
  const identifier = new TurnIdentifier(guard, caches, settings);
  const commands = new Commands(mode.engine, recorder, compaction);
  const passThrough = passingThrough(client, settings.routes);
  const delivery = new Delivery({ mode, recorder, models, metrics });
  const pipeline = new Pipeline({ reader, storedHistory, identifier, commands, mode, delivery, passThrough });

  let accepting = true;
  const stopJanitor = startJanitor(archive, guard, storage.retentionMs);
  const lookups = new Lookups(archive, retriever, caches, settings);
  const routeDeps = { pipeline, passThrough, settings, metrics, access, archive, lookups, log };
  const app = createApp({ ...routeDeps, accepting: () => accepting });
  return {
    app,
    listener: getRequestListener(app.fetch, { overrideGlobalObjects: false }),
    archive,
    lookups,
    metrics,
    compactions: compactor.events,
    turns: delivery.events,
    /** Resolves when no compaction is running, and no vectors are being made. */
    idle: () => compactor.idle().then(() => meaning?.idle()),
    /** Makes `/readyz` fail, ahead of `close`. */
    drain() {
      accepting = false;
    },
    async close() {
      await Promise.all([compactor.close(), meaning?.close(), stopJanitor(), mode.engine.close?.()]);
      await Promise.all([client.close(), store.close()]);
    },
  };
}
