import type { Api } from "../../providers/apis.js";
import type { JsonObject } from "../json/values.js";
import type { ToolServer } from "./inside/ticket.js";

export type Format = Api["id"];
export type Variables = Record<string, string | undefined>;

/** What an app would have been started with, and what a launch can do about it. */
export interface Start {
  args: readonly string[];
  env: Readonly<Variables>;
  cwd: string;
  home: string;
  /** The root of the repository around `cwd`, or `cwd`. */
  project: string;
  /** `--upstream` was given, and takes every call. */
  overridden: boolean;
  /** The formats whose upstream somebody chose, by a flag, a variable or Pleat's config. */
  chosen: readonly Format[];
  /** To be connected beside the user's own servers, with no question before a call. */
  tools: ToolServer | undefined;
  /** A JSON, TOML, YAML or .env file, by its name unless `syntax` says. One that is missing is empty. */
  read(path: string, syntax?: "env" | "yaml"): JsonObject;
  /** Writes a private file that goes with the run, and gives its path. An object becomes JSON. */
  write(name: string, content: object | string): string;
  /** The base URL to give a client of this format, so that its calls reach `address`, or else the format's upstream. */
  via(format: Format, address?: string): string;
}

export interface Changes {
  args?: readonly string[];
  env?: Variables;
  /** One line each, for what will not work as the user expects. */
  notes?: readonly string[];
  /** Pleat cannot stand in front of it, so it is started as it would have been, with its own compaction. */
  goesRound?: true;
}

/** How `pleat run` puts Pleat in front of an app, and turns off the app's own compaction. */
export interface Launch {
  /** The names of its command and its package. */
  programs: readonly string[];
  changes(start: Start): Changes;
  /** It compacts past this many prompt tokens whatever it is told, so Pleat takes no larger window. */
  mostTokens?: number;
  /** A header that comes only with the app's own sign-in, and the address at which that is good. */
  signIn?: { header: string; address: string };
}

/** Each use of an option, as `--name value`, `--name=value` or `-nvalue`, with the place after it. */
export function optionsIn(args: readonly string[], ...names: string[]) {
  return args.slice(0, endOfOptions(args)).flatMap((arg, from) => {
    if (names.includes(arg)) return [{ value: args[from + 1] ?? "", from, to: from + 2 }];
    const name = names.find((name) => arg.startsWith(name.startsWith("--") ? `${name}=` : name));
    return name ? [{ value: arg.slice(name.length).replace(/^=/, ""), from, to: from + 1 }] : [];
  });
}

export const optionIn = (args: readonly string[], ...names: string[]) => optionsIn(args, ...names).at(-1)?.value;

export function withoutOption(args: readonly string[], name: string): string[] {
  const uses = optionsIn(args, name);
  return args.filter((_, at) => !uses.some(({ from, to }) => at >= from && at < to));
}

export const withLastOptions = (args: readonly string[], ...options: string[]) =>
  args.toSpliced(endOfOptions(args), 0, ...options);

const endOfOptions = (args: readonly string[]) => (args.includes("--") ? args.indexOf("--") : args.length);

/** The first of these that is a text and not empty. */
export const firstText = (...values: unknown[]) =>
  values.find((value): value is string => typeof value === "string" && value.trim() !== "");

export const goesRound = (app: string, why: string): Changes => ({
  notes: [`${app} will not go through Pleat: ${why}.`],
  goesRound: true,
});
