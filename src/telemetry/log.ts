import { writeSync } from "node:fs";
import { type DestinationStream, type Logger, pino } from "pino";
import type { Settings } from "../config/settings.js";
import { LogOutput } from "./output.js";

/** JSON lines, by default on standard output. */
export function createLog(level: Settings["logLevel"], stream: DestinationStream = standardOutput): Logger {
  return pino(
    {
      level,
      base: null,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
    },
    stream,
  );
}

/** Has `output` count its own lost lines when it resumes, and tell `elsewhere` when it fails. */
export function reportingLosses(output: LogOutput, elsewhere: DestinationStream): LogOutput {
  const [own, other] = [createLog("error", output), createLog("error", elsewhere)];
  return output
    .on("failing", (cause) => other.error({ cause }, "The log cannot be written. Requests are still answered."))
    .on("resumed", (dropped) => own.error({ dropped }, "log lines dropped"));
}

/**
 * Past Node's stream, whose errors would reach a host's process and whose queue has no limit and delays the exit.
 * Getting that stream makes a pipe non-blocking. In a worker thread it has no `fd`.
 */
const outputTo = (name: "stdout" | "stderr", fd: number) =>
  new LogOutput((bytes) => writeSync(process[name].fd ?? fd, bytes));

/** One for the process, so that no line begins inside another that is half written. */
export const standardOutput = reportingLosses(outputTo("stdout", 1), outputTo("stderr", 2));
