import { loadSettings } from "../config/load.js";
import type { Settings } from "../config/settings.js";
import { listenEarly } from "../early.js";
import { causeOf } from "../errors.js";
import type { Options } from "./options.js";

/** How long open streams get to finish. A second signal ends them at once. */
const GRACE_MS = 300_000;
/** How long anything else may keep a stopped Pleat alive, such as a plugin's output that nobody reads. */
const LINGER_MS = 500;

export async function serve(flags: Options): Promise<void> {
  const settings = loadSettings({ flags });
  const server = await listenEarly(settings, () => loadProxy(settings));
  const stopping = untilSignalled();
  const { log, standardOutput } = await server.load().catch(async (error: unknown) => {
    await server.close();
    throw error;
  });
  const [baseUrl, dashboard] = [`${server.origin}/v1`, `${server.origin}/pleat/ui`];
  const banner = [
    `Pleat is listening. Use this base URL: ${baseUrl}`,
    `  upstream   ${settings.routes.default.baseUrl}`,
    `  dashboard  ${dashboard}`,
    `  data       ${settings.databaseUrl ? "PostgreSQL" : settings.dataDir}`,
  ];
  // Where the output goes to a collector, it holds nothing but JSON.
  if (process.stdout.isTTY) standardOutput.write(`${banner.join("\n")}\n`);
  else log.info({ baseUrl, dashboard, upstream: settings.routes.default.baseUrl }, banner[0]);
  await stopping;
  await server.close(GRACE_MS);
  log.info("stopped");
  await standardOutput.drain();
  setTimeout(() => process.exit(), LINGER_MS).unref();
}

async function loadProxy(settings: Settings) {
  const [{ createLog, standardOutput }, { openProxy }] = await Promise.all([
    import("../telemetry/log.js"),
    import("../server.js"),
  ]);
  for (const stream of [process.stdout, process.stderr]) makeHarmless(stream);
  const log = createLog(settings.logLevel);
  const proxy = await openProxy(settings, log);
  // A promise that a plugin lets drop must not end everyone's requests.
  process.on("unhandledRejection", (error) => log.error({ cause: causeOf(error) }, "unhandled rejection"));
  return { ...proxy, log, standardOutput };
}

/** Plugins and Node write to these too. No error may end the server, and no terminal that is paused may hold it. */
function makeHarmless(stream: NodeJS.WriteStream & { _handle?: { setBlocking(on: boolean): void } }): void {
  stream.removeAllListeners("error").on("error", () => {});
  // Node makes a terminal blocking, and has no public way back.
  if (stream.isTTY) stream._handle?.setBlocking(false);
}

export function untilSignalled(): Promise<void> {
  const signals = ["SIGINT", "SIGTERM"] as const;
  return new Promise((resolve) => {
    const stop = () => {
      for (const signal of signals) process.off(signal, stop);
      resolve();
    };
    for (const signal of signals) process.on(signal, stop);
  });
}
