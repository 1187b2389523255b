// The public surface. Every export is a promise, so there are few.
import type { RequestListener } from "node:http";
import { getRequestListener, type HttpBindings } from "@hono/node-server";
import type { Hono } from "hono";
import { loadSettings } from "./config/load.js";
import { assemble } from "./pleat.js";
import { createLog } from "./telemetry/log.js";

export type { AgentMessage, ContentBlock } from "./openclaw/messages.js";
export type * from "./plugins/api.js";
export { definePluginEntry, delegateCompactionToRuntime } from "./plugins/sdk.js";

/** As the flags of `pleat serve`: they beat the `PLEAT_*` variables, which beat the config. */
export interface PleatOptions {
  /** A file's path, or what such a file would hold. Default: `./openclaw.json`, if there is one. */
  config?: string | object;
  upstream?: string;
  contextWindow?: number;
  dataDir?: string;
  databaseUrl?: string;
}

export interface Pleat {
  /** For `parent.route(path, app)`, in a Hono app that `@hono/node-server` serves. */
  app: Hono<{ Bindings: HttpBindings }>;
  /** The same for `http.createServer`, or for Express's `use`. */
  listener: RequestListener;
  /** Stops background work and closes the store. */
  close(): Promise<void>;
}

/** Pleat, for mounting inside another server. */
export async function createPleat({ config, ...flags }: PleatOptions = {}): Promise<Pleat> {
  const settings = loadSettings(typeof config === "object" ? { flags, config } : { flags: { ...flags, config } });
  const { app, close } = await assemble(settings, createLog(settings.logLevel));
  return { app, listener: getRequestListener(app.fetch, { overrideGlobalObjects: false }), close };
}
