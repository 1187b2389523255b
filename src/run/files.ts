import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { dirname, extname, join, resolve } from "node:path";
import { causeOf, InputError } from "../errors.js";
import { asObject, type JsonObject } from "../json/values.js";

/** Most runs read none of these formats, so a parser is loaded by the first file that needs it. */
const load = createRequire(import.meta.url) as <Name extends keyof Parsers>(name: Name) => Parsers[Name];
type Parsers = {
  dotenv: typeof import("dotenv");
  json5: typeof import("json5");
  "smol-toml": typeof import("smol-toml");
  yaml: typeof import("yaml");
};

/** The `parseEnv` of Node 20 loses the variable after an indented comment. */
const PARSERS: Record<string, (text: string) => unknown> = {
  env: (text) => load("dotenv").parse(text),
  toml: (text) => load("smol-toml").parse(text),
  yaml: (text) => load("yaml").parse(text, { logLevel: "error", uniqueKeys: false }),
};
/** The app cannot read these either. */
const ABSENT = ["ENOENT", "ENOTDIR", "EACCES"];
const ENV_FILE = /^\.env(?:\.(?!example|sample|template|dist)[\w.-]+)?$/;

/** Reads one of an app's files. A parser's message is left out, since it quotes the file, which may hold a key. */
export function readConfig(path: string, syntax = path.endsWith(".env") ? "env" : extname(path).slice(1)): JsonObject {
  try {
    // A `.env` is often a Python environment's folder, or a password manager's pipe.
    if (!statSync(path).isFile()) return {};
    const text = readFileSync(path, "utf8").replace(/^\uFEFF/, "");
    return text.trim() === "" ? {} : asObject((PARSERS[syntax] ?? load("json5").parse)(text));
  } catch (error) {
    if (ABSENT.includes(causeOf(error))) return {};
    throw new InputError(`Cannot parse ${path}, so there is no telling where the program's calls should go.`);
  }
}

/** The files of variables that a program may load: those that its arguments name, and those in or above its folder or its script's. */
export function envFilesNear(cwd: string, args: readonly string[]): string[] {
  const named = args.map((arg) => resolve(cwd, arg.replace(/^-[\w-]+=/, ""))).filter((path) => existsSync(path));
  const above = (folder: string): string[] => [folder, ...(folder === dirname(folder) ? [] : above(dirname(folder)))];
  const folders = new Set([cwd, ...named.map(dirname)].flatMap(above));
  const found = [...folders].flatMap((folder) =>
    namesIn(folder).flatMap((name) => (ENV_FILE.test(name) ? join(folder, name) : [])),
  );
  return [...found, ...named.filter((path) => /\.env\b[^/]*$/.test(path))];
}

function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch {
    return [];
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
