import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { whyUnreadable } from "../errors.js";
import { ConfigError } from "./error.js";

export function readJson5(file: string): unknown {
  // Loaded here, since many starts have no file.
  const JSON5: typeof import("json5") = createRequire(import.meta.url)("json5");
  try {
    return JSON5.parse(new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(file)));
  } catch (error) {
    const { message, lineNumber, columnNumber } = error as Error & Record<string, string | undefined>;
    if (lineNumber === undefined) throw new ConfigError(`${file} cannot be read: ${whyUnreadable(error)}.`);
    const problem = message.replace(/^JSON5: | at \d+:\d+$/g, "");
    throw new ConfigError(`${file}: line ${lineNumber}, column ${columnNumber}: ${problem}. Expected JSON5.`);
  }
}
