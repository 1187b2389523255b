import { asList, asText } from "../json/values.js";
import type { KeyPath } from "./error.js";
import { valueAt } from "./shape.js";

/** Names a key, with `*` for any one step, or with a last `**` a key and all below it. */
function matches(path: KeyPath, pattern: string): boolean {
  const steps = pattern.split(".");
  const deep = steps.at(-1) === "**" && steps.pop() !== undefined;
  const reached = deep ? path.length >= steps.length : path.length === steps.length;
  return reached && steps.every((step, at) => step === "*" || step === path[at]);
}

/** Pleat's own section, and where text and keys go. */
const ALWAYS = [
  "pleat.**",
  "models.providers",
  "models.providers.*",
  "models.providers.*.baseUrl",
  "models.providers.*.apiKey.**",
  "models.providers.*.headers.**",
];
const DEFAULT_UPSTREAM = [
  "models",
  "agents",
  "agents.defaults",
  "agents.defaults.model",
  "agents.defaults.model.primary",
];
/** What tells whose a model is, where its name does not. */
const BARE_NAMES = [
  "models.providers.*.models",
  "models.providers.*.models.*",
  "models.providers.*.models.*.id",
  "agents.defaults.models",
  "agents.defaults.models.*",
  "agents.defaults.models.*.alias",
];
const FOLDING = ["agents.defaults.compaction.**", "agents.defaults.contextPruning.**"];
/** Files that work elsewhere hold any value here. */
const FREE_FORM = ["agents.defaults.compaction.thinkingLevel", "agents.defaults.contextPruning.ttl"];

/** Tells a wrong value that must stop the start from one that serving can do without. */
export function neededIn(written: unknown, upstreamFlag: boolean): (path: KeyPath) => boolean {
  const at = (key: string) => valueAt(written, key.split("."));
  const primary = asText(at("agents.defaults.model")) || asText(at("agents.defaults.model.primary"));
  const fileChooses = !upstreamFlag && at("pleat.upstream") === undefined;
  const routing = [
    ...ALWAYS,
    ...(fileChooses ? DEFAULT_UPSTREAM : []),
    ...(fileChooses && primary && !primary.includes("/") ? BARE_NAMES : []),
  ];
  // Without its switches, a plugin might run that was meant to be off.
  const behaviour = [...FOLDING, ...(asList(at("plugins.load.paths")).length > 0 ? ["plugins.**"] : [])];
  return (path) => {
    const [among, value] = [(patterns: string[]) => patterns.some((one) => matches(path, one)), valueAt(written, path)];
    const blank = value === null || (typeof value === "string" && value.trim() === "");
    return among(routing) || (among(behaviour) && !among(FREE_FORM) && !blank);
  };
}
