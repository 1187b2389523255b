import type { z } from "zod";
import { isObject } from "../json/values.js";
import { ConfigError, type KeyPath, keyName, type Reporter } from "./error.js";
import { type Config, configSchema } from "./schema/index.js";
import { expected, type Shape, shapeAt, valueAt } from "./shape.js";

/**
 * Applies the schema. Throws one error with a line for each wrong value that is `needed`, and leaves out the others
 * with a warning. `written` is then the file without them.
 */
export function validate(
  written: unknown,
  needed: (path: KeyPath) => boolean,
  report: Reporter,
): { config: Config; written: unknown } {
  // Compiling a parser takes longer than the one parse that it would speed up.
  const result = configSchema.safeParse(written, { jitless: true });
  if (result.success) return { config: result.data, written };
  const wrong = new Map(
    result.error.issues.flatMap((issue) => pathsOf(issue, [])).map((path) => [keyName(path), path]),
  );
  const problem = (path: KeyPath) => mismatch(shapeAt(path) ?? {}, valueAt(written, path));
  const lines = [...wrong].flatMap(([key, path]) => (needed(path) ? report.error(key, problem(path)).message : []));
  if (lines.length > 0) throw new ConfigError(lines.join("\n"));

  const leftOut = new Set<string>();
  for (const [key, path] of wrong) {
    const parent = path.slice(0, -1);
    const whole = shapeAt(parent)?.required?.includes(String(path.at(-1)));
    report.warn(key, `${problem(path)}, so ${whole ? "its entry" : "it"} is left out`);
    leftOut.add(whole ? keyName(parent) : key);
  }
  return validate(without(written, leftOut, []), needed, report);
}

function without(value: unknown, keys: ReadonlySet<string>, path: KeyPath): unknown {
  const kept = <Key extends PropertyKey>(entries: [Key, unknown][]) =>
    entries
      .filter(([key]) => !keys.has(keyName([...path, key])))
      .map(([key, item]) => [key, without(item, keys, [...path, key])] as const);
  if (Array.isArray(value)) return kept([...value.entries()]).map(([, item]) => item);
  return isObject(value) && shapeAt(path) ? Object.fromEntries(kept(Object.entries(value))) : value;
}

/** Text is never quoted, since any string may be a secret in the wrong place. */
function mismatch(shape: Shape, value: unknown): string {
  const wanted = `must be ${expected(shape)}`;
  if (value === undefined) return `is missing: it ${wanted}`;
  if (typeof value === "string") return /^[\d.]+$|^(true|false)$/.test(value) ? quoted(wanted, shape) : wanted;
  if (isObject(value)) return wanted;
  return `${wanted}, not ${Array.isArray(value) ? "a list" : String(value)}`;
}

function quoted(wanted: string, { type }: Shape): string {
  return type === "integer" || type === "number" || type === "boolean" ? `${wanted}, not text` : wanted;
}

/** Of a union, the branch that got inside the value knows best what is wrong. */
function pathsOf(issue: z.core.$ZodIssue, prefix: KeyPath): KeyPath[] {
  const path = [...prefix, ...issue.path];
  if (issue.code === "invalid_key") return [path.slice(0, -1)];
  if (issue.code !== "invalid_union" || shapeAt(path)?.notes?.secret) return [path];
  const inner = issue.errors.flat().filter((branch) => branch.path.length > 0);
  return inner.length > 0 ? inner.flatMap((branch) => pathsOf(branch, path)) : [path];
}
