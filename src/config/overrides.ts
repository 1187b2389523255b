import { z } from "zod";
import { ConfigError } from "./error.js";
import { pleat } from "./schema/pleat.js";
import { name } from "./schema/values.js";
import { expected, fromText, type Shape } from "./shape.js";

export interface Flags {
  config?: string;
  upstream?: string;
  contextWindow?: string | number;
  contextBudget?: string | number;
  host?: string;
  port?: string | number;
  dataDir?: string;
  databaseUrl?: string;
  verbose?: boolean;
}

const own = pleat.unwrap().shape;

/** What a variable can set. */
export const overridable = {
  config: name.describe("The config file."),
  upstream: own.upstream,
  contextWindow: own.contextWindow,
  contextBudget: own.contextBudget,
  host: own.host,
  port: own.port,
  dataDir: own.dataDir,
  databaseUrl: own.databaseUrl,
  verbose: z.boolean().describe("Show a notice in the reply after each automatic compaction."),
  logLevel: own.logLevel,
  requireKey: own.requireKey,
  adminToken: name.describe("The token that opens every tenant's data. It has no key, to keep it out of files."),
};

type Key = keyof typeof overridable;

export const withoutFlag: readonly string[] = ["logLevel", "requireKey", "adminToken"] satisfies Key[];

/** `source` is the flag or variable that gave the value. */
export type Overrides = { [K in Key]?: { value: NonNullable<z.output<(typeof overridable)[K]>>; source: string } };

export const flagName = (key: string) => `--${key.replace(/[A-Z]/g, "-$&").toLowerCase()}`;
export const variableName = (key: string) => `PLEAT_${key.replace(/[A-Z]/g, "_$&").toUpperCase()}`;

export function readOverrides(flags: Flags, env: NodeJS.ProcessEnv): Overrides {
  const entries = Object.entries(overridable).flatMap(([key, schema]) => {
    const flag: unknown = withoutFlag.includes(key) ? undefined : Reflect.get(flags, key);
    const given = flag ?? (env[variableName(key)]?.trim() || undefined);
    if (given === undefined) return [];
    const source = flag === undefined ? variableName(key) : flagName(key);
    const shape = z.toJSONSchema(schema, { io: "input" }) as Shape;
    const result = schema.safeParse(typeof given === "string" ? fromText(given, shape) : given);
    if (!result.success) throw new ConfigError(`${source} must be ${expected(shape)}.`);
    return [[key, { value: result.data, source }]];
  });
  return Object.fromEntries(entries);
}
