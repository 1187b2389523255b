import type { Logger } from "pino";
import type { Settings } from "./config/settings.js";
import { type Listener, listenWith } from "./listener.js";
import { refuseOpenKeys } from "./open-keys.js";
import { type Assembled, assemble } from "./pleat.js";
import type { UpstreamClient } from "./upstream/client.js";

export type Server = Listener & Pick<Assembled, "compactions" | "metrics" | "idle">;

export async function listen(settings: Settings, log: Logger, client?: UpstreamClient): Promise<Server> {
  const pleat = await openProxy(settings, log, client);
  return { ...pleat, ...(await listenWith(settings, pleat)) };
}

/** The proxy, once it is known to be safe on the address of the settings. */
export async function openProxy(settings: Settings, log: Logger, client?: UpstreamClient): Promise<Assembled> {
  const pleat = await assemble(settings, log, undefined, client);
  try {
    await refuseOpenKeys(settings, pleat.archive);
  } catch (error) {
    await pleat.close();
    throw error;
  }
  return pleat;
}
