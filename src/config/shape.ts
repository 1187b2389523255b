import { z } from "zod";
import type { KeyPath } from "./error.js";
import { configSchema } from "./schema/index.js";
import type { Notes } from "./schema/values.js";

/** The schema as JSON Schema: a plain tree to walk beside a file. */
export interface Shape {
  type?: string | string[];
  description?: string;
  default?: unknown;
  const?: unknown;
  enum?: unknown[];
  minimum?: number;
  maximum?: number;
  minLength?: number;
  anyOf?: Shape[];
  items?: Shape;
  properties?: Record<string, Shape>;
  required?: string[];
  additionalProperties?: Shape;
  notes?: Notes;
}

export const jsonSchema = () => z.toJSONSchema(configSchema, { io: "input", target: "draft-7" }) as Shape;

let sections: Shape["properties"];
/** Worked out for the first key that is read, since a start without a config file reads none. */
export const configShape: Shape = {
  type: "object",
  get properties() {
    sections ??= jsonSchema().properties;
    return sections;
  },
};

/** Of a key that takes either a plain value or a section, the section. */
export function sectionOf(shape: Shape): Shape {
  return shape.anyOf?.find((branch) => branch.type === "object") ?? shape;
}

/** Undefined for a key that Pleat does not know. */
export function childOf(shape: Shape, key: PropertyKey): Shape | undefined {
  if (Object.keys(shape).length === 0) return shape;
  if (typeof key === "number") return shape.items;
  const { properties = {}, additionalProperties } = sectionOf(shape);
  return Object.hasOwn(properties, key) ? properties[String(key)] : additionalProperties;
}

export function shapeAt(path: KeyPath): Shape | undefined {
  return path.reduce<Shape | undefined>((shape, key) => shape && childOf(shape, key), configShape);
}

export function valueAt(root: unknown, path: KeyPath): unknown {
  return path.reduce((value, key) => (value && typeof value === "object" ? Reflect.get(value, key) : undefined), root);
}

/** The accepted values in words, for errors and docs alike. */
export function expected(shape: Shape): string {
  if (shape.notes?.expected) return shape.notes.expected;
  if (shape.anyOf) return shape.anyOf.map(expected).join(", or ");
  if (shape.const !== undefined) return JSON.stringify(shape.const);
  if (shape.enum) return `one of ${shape.enum.map((value) => JSON.stringify(value)).join(", ")}`;
  if (shape.items) return `a list, each ${expected(shape.items)}`;
  if (shape.type === "boolean") return "true or false";
  if (shape.type === "string") return shape.minLength ? "a non-empty string" : "a string";
  if (shape.type !== "integer" && shape.type !== "number") return "an object";
  const bounded = shape.maximum !== undefined && shape.maximum < Number.MAX_SAFE_INTEGER;
  return `a ${shape.type === "integer" ? "whole " : ""}number from ${shape.minimum}${bounded ? ` to ${shape.maximum}` : ""}`;
}

const BOOLEANS = new Map([
  ...["true", "1", "yes", "on"].map((word) => [word, true] as const),
  ...["false", "0", "no", "off"].map((word) => [word, false] as const),
]);

/** Flags and variables are always text. This reads one as the number or boolean that its key takes, if it is one. */
export function fromText(text: string, shape: Shape): unknown {
  const types = [shape, ...(shape.anyOf ?? [])].flatMap(({ type }) => type);
  const word = text.trim().toLowerCase();
  if (types.includes("boolean")) return BOOLEANS.get(word) ?? text;
  const numeric = types.includes("integer") ? /^-?\d+$/ : types.includes("number") ? /^-?\d*\.?\d+$/ : undefined;
  return numeric?.test(word) ? Number(word) : text;
}
