import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, extname, join } from "node:path";
import { parseEnv } from "node:util";
import JSON5 from "json5";
import { parse as parseToml } from "smol-toml";
import { parse as parseYaml } from "yaml";
import { causeOf, InputError } from "../errors.js";
import { asObject, type JsonObject } from "../json/values.js";

const PARSERS: Record<string, (text: string) => unknown> = {
  env: parseEnv,
  toml: parseToml,
  yaml: (text) => parseYaml(text, { logLevel: "error", uniqueKeys: false }),
};
/** The app cannot read these either. A `.env` is often a Python environment's folder. */
const ABSENT = ["ENOENT", "ENOTDIR", "EISDIR", "EACCES"];

/** Reads one of an app's files. A parser's message is left out, since it quotes the file, which may hold a key. */
export function readConfig(path: string, syntax = path.endsWith(".env") ? "env" : extname(path).slice(1)): JsonObject {
  try {
    const text = readFileSync(path, "utf8").replace(/^\uFEFF/, "");
    return text.trim() === "" ? {} : asObject((PARSERS[syntax] ?? JSON5.parse)(text));
  } catch (error) {
    if (ABSENT.includes(causeOf(error))) return {};
    throw new InputError(`Cannot parse ${path}, so there is no telling where the program's calls should go.`);
  }
}

export function repositoryAround(folder: string): string | undefined {
  if (existsSync(join(folder, ".git"))) return folder;
  return folder === dirname(folder) ? undefined : repositoryAround(dirname(folder));
}

/** Files for one run, in a folder that only its user can open. */
export class Scratch {
  #folder: string | undefined;

  write(name: string, content: object | string): string {
    this.#folder ??= mkdtempSync(join(tmpdir(), "pleat-run-"));
    const path = join(this.#folder, name);
    writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content), { mode: 0o600 });
    return path;
  }

  remove(): void {
    if (this.#folder) rmSync(this.#folder, { recursive: true, force: true });
  }
}
