import type { Archive } from "./archive/archive.js";
import { ConfigError } from "./config/error.js";
import { configuredModels } from "./config/routes.js";
import type { Settings, Upstream } from "./config/settings.js";
import { isLoopback } from "./config/urls.js";
import { holdsSecret } from "./upstream/target.js";

/** An upstream with a configured key, where strangers can reach Pleat and no setting keeps them out. */
export function exposedUpstream(settings: Settings): Upstream | undefined {
  const { host, access } = settings;
  if (isLoopback(host) || access.requireKey || access.adminToken) return undefined;
  return [...configuredModels(settings).keys()].find(holdsSecret);
}

/** Strangers are refused a configured key at each request. With no Pleat key issued, so is everyone: that is a mistake. */
export async function refuseOpenKeys(settings: Settings, archive: Archive): Promise<void> {
  const keyed = exposedUpstream(settings);
  if (!keyed) return;
  // A store that is down may well hold keys.
  const keys = await archive.listKeys().catch(() => undefined);
  if (!keys || keys.some(({ revokedAt }) => revokedAt === null)) return;
  throw new ConfigError(
    `Refusing to listen on ${settings.host}: the config holds a provider key for "${keyed.id}", and nothing tells your users from strangers. ` +
      "Run `pleat keys create --tenant NAME` first, or set pleat.requireKey or PLEAT_ADMIN_TOKEN, or listen on 127.0.0.1.",
  );
}
