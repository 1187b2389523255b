import { existsSync, realpathSync, statSync } from "node:fs";
import { delimiter, dirname, isAbsolute, relative, resolve, sep } from "node:path";
import { isObject } from "../json/values.js";
import { ConfigError, type KeyPath, keyName } from "./error.js";
import { readJson5 } from "./file.js";
import { childOf, configShape, type Shape } from "./shape.js";

const MAX_DEPTH = 10;
const MAX_BYTES = 2 * 1024 * 1024;

interface Origin {
  name: string;
  folder: string;
  /** The real paths of the included files that led here. */
  chain: readonly string[];
  roots: readonly string[];
  sources: Map<string, string>;
}

/**
 * Replaces each `$include` in the sections that Pleat reads. The files of other sections are never opened.
 * `sources` has the file that each key came from, by its full name.
 */
export function resolveIncludes(config: unknown, name: string, folder: string, env: NodeJS.ProcessEnv) {
  const further = (env.OPENCLAW_INCLUDE_ROOTS ?? "").split(delimiter).filter(isAbsolute);
  const roots = [folder, ...further].filter((root) => existsSync(root)).map((root) => realpathSync(root));
  const sources = new Map<string, string>();
  return { raw: expand(config, configShape, [], { name, folder, chain: [], roots, sources }), sources };
}

function expand(value: unknown, shape: Shape | undefined, path: KeyPath, origin: Origin): unknown {
  origin.sources.set(keyName(path), origin.name);
  if (!shape || shape.notes?.ignored) return value;
  const child = (item: unknown, key: string | number) => expand(item, childOf(shape, key), [...path, key], origin);
  if (Array.isArray(value)) return value.map(child);
  if (!isObject(value)) return value;

  const { $include = [], ...rest } = value;
  const fail = (problem: string) => new ConfigError(`${origin.name}: ${keyName([...path, "$include"])} ${problem}.`);
  const parts = [$include].flat().map((target) => {
    if (typeof target !== "string") throw fail("must be a path or a list of paths");
    const next = enter(target, origin, fail);
    return expand(readJson5(next.name), shape, path, next);
  });
  const included = parts.reduce(merge, {});
  const siblings = Object.fromEntries(Object.entries(rest).map(([key, item]) => [key, child(item, key)]));
  if (Object.keys(siblings).length === 0) return included;
  if (!isObject(included)) throw fail("has keys beside it, so its file must hold an object");
  return merge(included, siblings);
}

function enter(target: string, origin: Origin, fail: (problem: string) => ConfigError): Origin {
  const file = resolve(origin.folder, target);
  if (!existsSync(file)) throw fail(`names ${file}, which does not exist`);
  const real = realpathSync(file);
  if (!origin.roots.some((root) => contains(root, real))) {
    throw fail(`names ${real}, outside the config's folder. Move it, or add its folder to OPENCLAW_INCLUDE_ROOTS`);
  }
  if (origin.chain.includes(real)) throw fail(`names ${file}, which closes a cycle`);
  if (origin.chain.length >= MAX_DEPTH) throw fail(`is nested more than ${MAX_DEPTH} files deep`);
  if (statSync(real).size > MAX_BYTES) throw fail(`names ${file}, which is larger than 2 MB`);
  return { ...origin, name: file, folder: dirname(file), chain: [...origin.chain, real] };
}

function contains(folder: string, file: string): boolean {
  const way = relative(folder, file);
  return way.split(sep)[0] !== ".." && !isAbsolute(way);
}

function merge(earlier: unknown, later: unknown): unknown {
  if (!isObject(earlier) || !isObject(later)) return later;
  const merged = new Map(Object.entries(earlier));
  for (const [key, value] of Object.entries(later)) merged.set(key, merge(merged.get(key), value));
  return Object.fromEntries(merged);
}
