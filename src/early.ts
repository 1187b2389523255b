// Listening before the proxy has loaded, which takes several times as long as Node's own start.
import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import { setImmediate } from "node:timers/promises";
import type { Settings } from "./config/settings.js";
import { isLoopback } from "./config/urls.js";
import { type Listener, listenWith, type Service } from "./listener.js";
import { ensureSound } from "./store/glance.js";

export interface EarlyListener<Loaded> extends Listener {
  /** Loads the service, once. Where that fails, the listener is still to be closed. */
  load(): Promise<Loaded>;
}

/** Opens the port before the service is loaded, unless something that only loading shows may refuse the start. */
export async function listenEarly<Loaded extends Service>(
  settings: Settings,
  open: () => Promise<Loaded>,
): Promise<EarlyListener<Loaded>> {
  const service = new LateService(async () => {
    await loadInSteps();
    return open();
  });
  if (await mayBeRefused(settings)) await service.load();
  return { ...(await listenWith(settings, service)), load: () => service.load() };
}

/** The heavy parts of the proxy, lightest first. The tokenizer's thread loads beside those that follow it. */
const STEPS = [
  () => import("./tokens/counter.js").then(({ warmUp }) => void warmUp()),
  () => import("./telemetry/log.js"),
  () => import("./telemetry/metrics.js"),
  () => import("./upstream/client.js"),
  () => import("./store/store.js"),
  () => import("./turn/serve.js"),
  () => import("./http/app.js"),
];

/** Newer releases of Node load a module and all that it imports without a pause, in which a probe could be answered. */
async function loadInSteps(): Promise<void> {
  for (const step of STEPS) {
    await step();
    // One turn of the event loop accepts a connection, and the next reads it.
    await setImmediate();
    await setImmediate();
  }
}

/** Nobody should be told that a Pleat is healthy, or have a program started behind it, when it is about to give up. */
async function mayBeRefused(settings: Settings): Promise<boolean> {
  const { host, plugins, databaseUrl, dataDir } = settings;
  if (plugins.paths.length > 0 || plugins.contextEngine !== "legacy" || databaseUrl) return true;
  if (!isLoopback(host) && (await import("./open-keys.js")).exposedUpstream(settings)) return true;
  return !ensureSound(dataDir);
}

/** Until the service is there, it answers `/healthz` and holds every other request. */
class LateService<Loaded extends Service> implements Service {
  #loading: Promise<Loaded> | undefined;
  #loaded: Loaded | undefined;

  constructor(private readonly open: () => Promise<Loaded>) {}

  load(): Promise<Loaded> {
    this.#loading ??= this.open().then((loaded) => (this.#loaded = loaded));
    return this.#loading;
  }

  readonly listener: RequestListener = (request, response) =>
    this.#loaded ? this.#loaded.listener(request, response) : this.#hold(request, response);

  drain(): void {
    this.#loaded?.drain();
  }

  async idle(): Promise<void> {
    await (await this.#settled())?.idle();
  }

  async close(): Promise<void> {
    await (await this.#settled())?.close();
  }

  #hold(request: IncomingMessage, response: ServerResponse): void {
    if (request.method === "GET" && request.url === "/healthz")
      response.writeHead(200, { "content-type": "application/json" }).end('{"status":"ok"}');
    else
      this.load().then(
        // The service would wait for the `close` of a client that has left already.
        (loaded) => request.socket.destroyed || loaded.listener(request, response),
        () => response.destroy(),
      );
  }

  /** Whoever asked for the load hears of its failure. */
  #settled(): Promise<Loaded | undefined> | undefined {
    return this.#loading?.catch(() => undefined);
  }
}
