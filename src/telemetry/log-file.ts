import { appendFileSync, mkdirSync, renameSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { LogOutput } from "./output.js";

const LARGEST_BYTES = 4 * 1024 * 1024;

/** Appends to a file that several processes may share. A full one becomes `PATH.1`, in place of the one before. */
export function logFile(path: string): LogOutput {
  return new LogOutput((bytes) => {
    const size = statSync(path, { throwIfNoEntry: false })?.size;
    if (size === undefined) mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    else if (size + bytes.length > LARGEST_BYTES) renameSync(path, `${path}.1`);
    appendFileSync(path, bytes, { mode: 0o600 });
    return bytes.length;
  });
}
