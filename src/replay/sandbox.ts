import { rmSync } from "node:fs";
import { mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { genericProvider } from "../../providers/index.js";
import type { Settings, Upstream } from "../config/settings.js";
import { listen, type Server } from "../server.js";
import { createLog } from "../telemetry/log.js";
import type { UpstreamClient } from "../upstream/client.js";
import type { Meter } from "./meter.js";
import { type Script, startMockUpstream } from "./mock-upstream.js";

export interface Sandbox extends Server {
  /** The mock's base URL. */
  upstream: string;
}

/** The real proxy before a mock upstream, with a store of its own that goes when it closes. Only `settings.compaction` can name another host. */
export async function openSandbox(
  settings: Settings,
  script: Script,
  meter: Meter,
  { port = 0, client }: { port?: number; client?: UpstreamClient | undefined },
): Promise<Sandbox> {
  const mock = await startMockUpstream(script, meter);
  const dataDir = await mkdtemp(join(tmpdir(), "pleat-"));
  const clear = () => {
    process.off("exit", clear);
    mock.close();
    rmSync(dataDir, { recursive: true, force: true });
  };
  process.on("exit", clear);
  const upstream: Upstream = {
    id: "stand-in",
    baseUrl: mock.baseUrl,
    provider: genericProvider,
    apiKey: "",
    headers: {},
    timeoutMs: undefined,
    modelDefaults: { window: script.window },
    models: new Map(),
  };
  const own: Settings = {
    ...settings,
    host: "127.0.0.1",
    port,
    dataDir,
    databaseUrl: undefined,
    verbose: false,
    contextWindow: undefined,
    routes: {
      homes: { openai: upstream, anthropic: upstream, ollama: upstream },
      assumed: [],
      default: upstream,
      configured: new Map(),
      aliases: new Map(),
      primary: undefined,
      fallbacks: [],
    },
    compaction: { ...settings.compaction, notifyUser: false },
    features: { ...settings.features, commands: false, observeOnly: false, chatServerCompaction: false },
    access: { adminToken: undefined, tenantHeader: undefined, requireKey: false, corsOrigins: [], allowedHosts: [] },
    limits: { ...settings.limits, requestsPerMinute: undefined },
  };
  const server = await listen(own, createLog("silent"), client).catch((error: unknown) => {
    clear();
    throw error;
  });
  return { ...server, upstream: mock.baseUrl, close: (graceMs) => server.close(graceMs).finally(clear) };
}
