import { isObject } from "../json/values.js";
import { type KeyPath, keyName, type Reporter } from "./error.js";
import { secretReference } from "./schema/values.js";
import { childOf, configShape, fromText, type Shape } from "./shape.js";

export type Variables = ReadonlyMap<string, string>;

const PLACEHOLDER = /\$(\$?)\{([A-Z_][A-Z0-9_]*)\}/g;
const WHOLE_VALUE = /^\$([A-Z_][A-Z0-9_]*)$/;

/** The process's variables over the file's `env`. An empty one counts as unset. */
export function collectVariables(section: unknown, env: NodeJS.ProcessEnv): Variables {
  const variables = new Map(Object.entries(env).flatMap(([name, text]) => (text ? [[name, text] as const] : [])));
  if (!isObject(section)) return variables;
  for (const [name, value] of Object.entries({ ...(isObject(section.vars) ? section.vars : {}), ...section })) {
    if (variables.has(name) || typeof value === "object" || value === undefined) continue;
    const { text, unset } = fill(String(value), variables);
    if (text && unset.length === 0) variables.set(name, text);
  }
  return variables;
}

/** Fills in variables, in the keys that Pleat reads and no others. A key whose variable is unset is left out. */
export function substitute(config: Record<string, unknown>, variables: Variables, report: Reporter): unknown {
  function visit(value: unknown, shape: Shape | undefined, path: KeyPath): unknown {
    if (!shape || shape.notes?.ignored || path[0] === "env") return value;
    if (shape.notes?.secret) return secret(value, keyName(path));
    if (typeof value === "string") return plain(value, shape, keyName(path));
    const child = (item: unknown, key: string | number) => visit(item, childOf(shape, key), [...path, key]);
    if (Array.isArray(value)) return value.map(child).filter((item) => item !== undefined);
    if (!isObject(value)) return value;
    const entries = Object.entries(value).map(([key, item]) => [key, child(item, key)] as const);
    return Object.fromEntries(entries.filter(([, item]) => item !== undefined));
  }

  function plain(written: string, shape: Shape, key: string): unknown {
    const { text, unset } = fill(written, variables);
    if (unset.length === 0) return text === written ? text : fromText(text, shape);
    if (shape.notes?.essential) throw report.error(key, needs(unset));
    report.warn(key, `${needs(unset)}, so it is left out`);
    return undefined;
  }

  // Empty rather than absent: an upstream with no key at all would be sent the caller's.
  function secret(value: unknown, key: string): unknown {
    const reference = secretReference.safeParse(value).data;
    if (reference && reference.source !== "env") {
      report.warn(key, `has source "${reference.source}" and Pleat reads only "env", so nothing is sent for it`);
      return "";
    }
    const written = reference ? `\${${reference.id}}` : value;
    if (typeof written !== "string") return value;
    // Not quoted, since a key pasted in place of the name would end up in the log.
    if (reference && !WHOLE_VALUE.test(`$${reference.id}`)) {
      throw report.error(`${key}.id`, "must be the name of a variable, in capitals");
    }
    const { text, unset } = fill(
      written.replace(WHOLE_VALUE, (_, name) => `\${${name}}`),
      variables,
    );
    if (unset.length === 0) return text;
    report.warn(key, `${needs(unset)}, so nothing is sent for it`);
    return "";
  }

  return visit(config, configShape, []);
}

function fill(written: string, variables: Variables): { text: string; unset: string[] } {
  const unset: string[] = [];
  const text = written.replace(PLACEHOLDER, (whole, escaped: string, name: string) => {
    if (escaped) return whole.slice(1);
    if (!variables.has(name)) unset.push(name);
    return variables.get(name) ?? whole;
  });
  return { text, unset };
}

function needs(unset: readonly string[]): string {
  return `needs ${unset.join(" and ")}, which ${unset.length > 1 ? "are" : "is"} not set`;
}
