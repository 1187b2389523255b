import { Archive } from "../archive/archive.js";
import { describeSettings } from "../config/describe.js";
import { loadSettings } from "../config/load.js";
import { configuredModels } from "../config/routes.js";
import { InputError } from "../errors.js";
import { isObject } from "../json/values.js";
import { type Checkup, examine } from "../models/checkup.js";
import { loadPlugins } from "../plugins/loader.js";
import { examineEmbeddings } from "../recall/meaning/checkup.js";
import { createLog } from "../telemetry/log.js";
import { routeModel } from "../upstream/target.js";
import type { Options } from "./options.js";
import { figure, show, table } from "./table.js";

export async function doctor(options: Options & { model?: string[] }): Promise<void> {
  const settings = loadSettings({ flags: options });
  const asked = (options.model ?? []).map((name) => routeModel(settings.routes, name));
  const upstreams = await Promise.all(
    [...configuredModels(settings, ...asked)].map(([upstream, models]) => examine(settings, upstream, [...models])),
  );
  const embeddings = await examineEmbeddings(settings);
  const store = await outcomeOf(() => Archive.use(settings, async () => {}).then(() => []));
  const plugins = await outcomeOf(async () => (await loadPlugins(settings, createLog("silent"))).problems);
  const described = describeSettings(settings);

  const text = [
    `Settings, from ${settings.file ?? "the defaults"}\n${table(flattened({ ...described, file: undefined, warnings: undefined }))}`,
    ...(settings.warnings.length > 0 ? [["Not honoured", ...settings.warnings].join("\n  ")] : []),
    `Store: ${store}\nPlugins: ${plugins}`,
    ...upstreams.map(describeUpstream),
    ...(embeddings ? [`Embedding model ${embeddings.model}, ${embeddings.baseUrl}: ${embeddings.verdict}`] : []),
  ];
  show(options, { settings: described, store, plugins, upstreams, embeddings }, text.join("\n\n"));
  const silent = [...upstreams, embeddings].some((checkup) => checkup?.answers === false);
  if (store !== "ok" || plugins !== "ok" || silent) process.exitCode = 1;
}

/** `step` gives the problems that it got past. */
async function outcomeOf(step: () => Promise<string[]>): Promise<string> {
  try {
    return (await step()).join("\n  ") || "ok";
  } catch (error) {
    if (error instanceof InputError) return error.message;
    throw error;
  }
}

/** One row for each value that is set, under its dotted name. */
function flattened(value: unknown, name = ""): string[][] {
  if (isObject(value) || (Array.isArray(value) && value.some(isObject)))
    return Object.entries(value).flatMap(([key, inner]) => flattened(inner, name ? `${name}.${key}` : key));
  return value == null || String(value) === "" ? [] : [[`  ${name}`, String(value)]];
}

function describeUpstream({ id, baseUrl, provider, verdict, models }: Checkup): string {
  const rows = models.map(({ model, window, source }) => [`  ${model}`, `window ${figure(window)}`, `(${source})`]);
  return `Upstream ${id}, ${baseUrl} (${provider}): ${verdict}\n${table(rows)}`.trimEnd();
}
