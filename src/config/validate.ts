import type { z } from "zod";
import { isObject } from "../json/values.js";
import { ConfigError, type KeyPath, keyName, type Reporter } from "./error.js";
import { type Config, configSchema } from "./schema/index.js";
import { expected, type Shape, shapeAt, valueAt } from "./shape.js";

/** Applies the schema, and throws one error with a line for each wrong value. */
export function validate(written: unknown, report: Reporter): Config {
  const result = configSchema.safeParse(written);
  if (result.success) return result.data;
  const lines = result.error.issues
    .flatMap((issue) => pathsOf(issue, []))
    .map((path) => report.error(keyName(path), mismatch(shapeAt(path) ?? {}, valueAt(written, path))).message);
  throw new ConfigError([...new Set(lines)].join("\n"));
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
