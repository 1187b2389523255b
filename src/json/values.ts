export type JsonObject = Record<string, unknown>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

// Lenient readers: a field of the wrong type counts as absent, and the upstream judges it.
export const asObject = (value: unknown): JsonObject => (isObject(value) ? value : {});
export const asList = (value: unknown): readonly unknown[] => (Array.isArray(value) ? value : []);
export const asText = (value: unknown): string => (typeof value === "string" ? value : "");
export const asCount = (value: unknown): number | undefined =>
  typeof value === "number" && value > 0 ? value : undefined;

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

const JSON_ESCAPES = /(?:\\u[\da-fA-F]{4}|\\.){1,1000}/g;

/** JSON for a person to read, each escape as its character. In a text that is no JSON, a backslash is itself. */
export function unescaped(json: string): string {
  if (!json.includes("\\") || parseJson(json) === undefined) return json;
  return json.replace(JSON_ESCAPES, (escapes) => JSON.parse(`"${escapes}"`));
}
