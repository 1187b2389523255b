import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import type { Archive } from "./archive/archive.js";
import { ConfigError } from "./config/error.js";
import { configuredModels } from "./config/routes.js";
import type { Settings } from "./config/settings.js";
import { isLoopback } from "./config/urls.js";
import { causeOf } from "./errors.js";
import { type Assembled, assemble } from "./pleat.js";
import type { UpstreamClient } from "./upstream/client.js";
import { holdsSecret } from "./upstream/target.js";

/** What a listener serves. */
export type Service = Pick<Assembled, "archive" | "drain" | "idle" | "close"> & { listener: RequestListener };

export interface Listener {
  /** Where it listens, without `/v1`. */
  origin: string;
  /** Takes no new connections, and gives open responses and compactions `graceMs` to finish, or until `impatience`. */
  close(graceMs?: number, impatience?: AbortSignal): Promise<void>;
}

export type Server = Listener & Pick<Assembled, "compactions" | "metrics" | "idle">;

/** Longer than a load balancer's 60 s, so that it never reuses a connection just as Pleat closes it. */
const KEEP_ALIVE_MS = 75_000;

export async function listen(settings: Settings, log: Logger, client?: UpstreamClient): Promise<Server> {
  const pleat = await assemble(settings, log, undefined, client);
  return { ...pleat, ...(await listenWith(settings, pleat)) };
}

export async function listenWith(settings: Settings, pleat: Service): Promise<Listener> {
  const { host, port } = settings;
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, pleat.listener);
  // Node closes only the connections that are idle when it stops listening, and not those that fall idle later.
  const closeIdle = () => server.listening || server.closeIdleConnections();
  server.on("request", (request, response) => {
    for (const half of [request, response]) half.on("close", closeIdle);
  });
  try {
    await refuseOpenKeys(settings, pleat.archive);
    await once(server.listen(port, host), "listening").catch((error: unknown) => {
      const why = causeOf(error) === "EADDRINUSE" ? "the port is in use" : causeOf(error);
      throw new ConfigError(`Cannot listen on ${host}:${port}: ${why}. Choose another with --host or --port.`);
    });
  } catch (error) {
    await pleat.close();
    throw error;
  }
  const shown = /^(?:0\.0\.0\.0|::)$/.test(host) ? "127.0.0.1" : host.includes(":") ? `[${host}]` : host;
  return {
    origin: `http://${shown}:${(server.address() as AddressInfo).port}`,
    async close(graceMs = 0, impatience) {
      pleat.drain();
      const closed = once(server.close(), "close");
      const timeUp = sleep(graceMs, undefined, { ref: false, signal: impatience }).catch(() => {});
      await Promise.race([closed.then(() => pleat.idle()), timeUp]);
      server.closeAllConnections();
      await closed;
      await pleat.close();
    },
  };
}

/** Strangers are refused a configured key at each request. With no Pleat key issued, so is everyone: that is a mistake. */
async function refuseOpenKeys(settings: Settings, archive: Archive): Promise<void> {
  const { host, access } = settings;
  const keyed = [...configuredModels(settings).keys()].find(holdsSecret);
  if (isLoopback(host) || !keyed || access.requireKey || access.adminToken) return;
  // A store that is down may well hold keys.
  const keys = await archive.listKeys().catch(() => undefined);
  if (!keys || keys.some(({ revokedAt }) => revokedAt === null)) return;
  throw new ConfigError(
    `Refusing to listen on ${host}: the config holds a provider key for "${keyed.id}", and nothing tells your users from strangers. ` +
      "Run `pleat keys create --tenant NAME` first, or set pleat.requireKey or PLEAT_ADMIN_TOKEN, or listen on 127.0.0.1.",
  );
}
