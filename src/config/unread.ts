import { isObject } from "../json/values.js";
import { type KeyPath, keyName, type Reporter } from "./error.js";
import { childOf, configShape, type Shape, sectionOf } from "./shape.js";
import { nearest } from "./spelling.js";

/** Keys that are easily written at the wrong depth, where they would pass for someone else's. */
const HOMES = [
  "pleat",
  "pleat.upstream",
  "pleat.contextWindow",
  "pleat.contextBudget",
  "pleat.embeddingModel",
  "models.providers",
  "agents.defaults.contextTokens",
  "agents.defaults.compaction",
  "agents.defaults.compaction.memoryFlush",
  "agents.defaults.contextPruning",
];

const ELSEWHERE = new Map([
  ["pleat.verbose", "agents.defaults.verboseDefault"],
  ["pleat.adminToken", "the variable PLEAT_ADMIN_TOKEN"],
  ["pleat.apiKey", "apiKey in a block of models.providers"],
]);

/** Reports each key that looks meant for Pleat and will have no effect. */
export function reportUnread(value: unknown, report: Reporter, shape = configShape, path: KeyPath = []): void {
  const entries = Array.isArray(value) ? [...value.entries()] : isObject(value) ? Object.entries(value) : [];
  if (shape.notes?.secret) return;
  for (const [key, item] of entries) {
    if (item === undefined) continue;
    const here = [...path, key];
    const child = childOf(shape, key);
    if (!child) {
      if (typeof key === "string") reportUnknown(key, keyName(here), sectionOf(shape), report);
    } else if (!child.notes?.ignored) {
      reportUnread(item, report, child, here);
    } else if (item !== child.notes.harmless) {
      report.warn(keyName(here), `has no effect: ${child.notes.ignored}`);
    }
  }
}

function reportUnknown(key: string, name: string, { properties, notes = {} }: Shape, report: Reporter): void {
  // With no properties, an object stands where a plain value belongs, which validation reports.
  if (!properties || notes.descriptive?.includes(key)) return;
  const known = Object.keys(properties);
  const longer = notes.unknownKeys && key.length > 3 ? known.find((other) => other.startsWith(key)) : undefined;
  const home = ELSEWHERE.get(name) ?? HOMES.find((home) => home.split(".").at(-1) === key);
  const meant = nearest(key, known) ?? longer ?? home;
  const problem = `is not a key that Pleat knows${meant ? `. Did you mean ${meant}?` : ""}`;
  if (notes.unknownKeys === "stop") throw report.error(name, problem);
  if (notes.unknownReason && !meant) report.warn(name, `has no effect: ${notes.unknownReason}`);
  else if (notes.unknownKeys || meant) report.warn(name, problem);
}
