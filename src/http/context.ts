import type { HttpBindings } from "@hono/node-server";
import type { Logger } from "pino";
import type { Archive } from "../archive/archive.js";
import type { Settings } from "../config/settings.js";
import { ApiError, causeOf } from "../errors.js";
import type { Lookups } from "../mcp/lookups.js";
import type { Metrics } from "../telemetry/metrics.js";
import type { PassThrough } from "../turn/passthrough.js";
import type { Pipeline } from "../turn/serve.js";
import type { Access } from "./access.js";

/** `ownUrl` is the request's URL without the path under which a Hono app has mounted Pleat. */
export type Env = { Bindings: HttpBindings & { ownUrl?: string } };

export const DASHBOARD = "/pleat/ui";

/** What the routes are given. */
export interface Deps {
  pipeline: Pipeline;
  passThrough: PassThrough;
  settings: Settings;
  metrics: Metrics;
  access: Access;
  archive: Archive;
  lookups: Lookups;
  log: Logger;
  /** False once a shutdown has begun. */
  accepting(): boolean;
}

/** An unexpected error is logged by its place in the code, never by its message. */
export function asApiError(error: unknown, { metrics }: Deps, log: Logger): ApiError {
  const known =
    error instanceof ApiError
      ? error
      : new ApiError(500, "internal_error", "Pleat failed on this request. Its log has the place.");
  if (known !== error)
    log.error(
      {
        cause: causeOf(error),
        at: error instanceof Error ? error.stack?.match(/^ +at .+:\d+:\d+\)?$/gm)?.slice(0, 5) : [],
      },
      "internal error",
    );
  metrics.error(known.code);
  return known;
}
