// The part of `pleat run` that is slow to load.
import { causeOf } from "../errors.js";
import { type Deps, Switchboard } from "../run/switchboard.js";
import { Tally } from "../run/tally.js";
import { createLog } from "../telemetry/log.js";
import { logFile } from "../telemetry/log-file.js";

export function openSwitchboard(deps: Omit<Deps, "tally" | "log">, logPath: string): Promise<Switchboard> {
  const log = createLog(deps.settingsFor().logLevel, logFile(logPath)).child({ pid: process.pid });
  // A promise that a plugin drops must not end the session.
  process.on("unhandledRejection", (error) => log.error({ cause: causeOf(error) }, "unhandled rejection"));
  return Switchboard.open({ ...deps, tally: new Tally(), log });
}
