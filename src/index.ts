// The public surface. Every export is a promise, so there are few.

import type { RequestListener } from "node:http";
import type { HttpBindings } from "@hono/node-server";
import type { Hono } from "hono";
import { loadSettings } from "./config/load.js";
import { mountable } from "./http/mount.js";
import { assemble } from "./pleat.js";
import { createLog, standardOutput } from "./telemetry/log.js";

export type { AgentMessage, ContentBlock } from "./openclaw/messages.js";
export type * from "./plugins/api.js";
export { definePluginEntry, delegateCompactionToRuntime } from "./plugins/sdk.js";

/** As the flags of `pleat serve`: they beat the `PLEAT_*` variables, which beat the config. */
export interface PleatOptions {
  /** A file's path, or what such a file would hold. Default: `./openclaw.json`, if there is one. */
  config?: string | object;
  /** The provider's base URL, such as `http://localhost:11434/v1`. Default: the primary model's provider, else each format's own. */
  upstream?: string;
  /** Every model's window in tokens, such as `32768`. Default: found for each model. */
  contextWindow?: number;
  /** Fold as if the window were this many tokens, such as `49152`. Default: none. */
  contextBudget?: number;
  /** Where the SQLite store and the memory files live. Default: `~/.pleat`. */
  dataDir?: string;
  /** A PostgreSQL database for the store, such as `postgres://pleat@localhost/pleat`. Default: none, so SQLite. */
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
  const { app, listener, close } = await assemble(settings, createLog(settings.logLevel));
  return { app: mountable(app), listener, close: () => close().then(() => standardOutput.drain()) };
}
