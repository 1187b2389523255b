import { once } from "node:events";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { Archive } from "../archive/archive.js";
import { Caches } from "../caches.js";
import { loadSettings } from "../config/load.js";
import { ApiError, causeOf } from "../errors.js";
import { cacheScale } from "../heap.js";
import { Lookups } from "../mcp/lookups.js";
import { serverFor } from "../mcp/tools.js";
import { Retriever } from "../recall/retriever.js";
import { tenantWritten } from "../tenants.js";
import type { Options } from "./options.js";

const explain = (error: unknown) =>
  error instanceof ApiError ? error.message : `Pleat could not read its store (${causeOf(error)}). Try again shortly.`;

/** Serves until the client closes standard input. Standard output is the protocol's alone. */
export function mcp(flags: Options & { tenant?: string }): Promise<void> {
  const settings = loadSettings({ flags });
  const tenant = flags.tenant === undefined ? undefined : tenantWritten(flags.tenant);
  const store = settings.databaseUrl ? "its PostgreSQL database" : settings.dataDir;
  const advice = `\`pleat mcp\` reads ${store}, which must be the proxy's store, and takes a conversation's id only with --tenant. A proxy elsewhere serves these tools at /pleat/mcp.`;
  return Archive.use(settings, async (archive) => {
    const caches = new Caches(cacheScale());
    const lookups = new Lookups(archive, new Retriever(caches), caches, settings);
    const ended = once(process.stdin, "close");
    const server = serveStdio(() => serverFor({ lookups, reader: { tenant, advice }, explain }));
    await ended;
    await server.close();
  });
}
