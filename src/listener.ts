// The socket. It imports nothing of the proxy, so that a port can be open while that loads.
import { once } from "node:events";
import type { RequestListener } from "node:http";
import { createRequire } from "node:module";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { ConfigError } from "./config/error.js";
import type { Settings } from "./config/settings.js";
import { causeOf } from "./errors.js";
import type { Assembled } from "./pleat.js";

// On newer releases of Node, an import of this also loads all of `fetch`, for the WebSocket that it exports.
const { createServer }: typeof import("node:http") = createRequire(import.meta.url)("node:http");

/** What a listener serves. */
export type Service = Pick<Assembled, "drain" | "idle" | "close"> & { listener: RequestListener };

export interface Listener {
  /** Where it listens, without `/v1`. */
  origin: string;
  /** Takes no new connections, and gives open responses and compactions `graceMs` to finish, or until `impatience`. */
  close(graceMs?: number, impatience?: AbortSignal): Promise<void>;
}

/** Longer than a load balancer's 60 s, so that it never reuses a connection just as Pleat closes it. */
const KEEP_ALIVE_MS = 75_000;

/** Where it cannot listen, it closes the service. */
export async function listenWith(settings: Settings, pleat: Service): Promise<Listener> {
  const { host, port } = settings;
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, pleat.listener);
  // Node closes only the connections that are idle when it stops listening, and not those that fall idle later.
  const closeIdle = () => server.listening || server.closeIdleConnections();
  server.on("request", (request, response) => {
    for (const half of [request, response]) half.on("close", closeIdle);
  });
  try {
    await once(server.listen(port, host), "listening");
  } catch (error) {
    await pleat.close();
    const why = causeOf(error) === "EADDRINUSE" ? "the port is in use" : causeOf(error);
    throw new ConfigError(`Cannot listen on ${host}:${port}: ${why}. Choose another with --host or --port.`);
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
