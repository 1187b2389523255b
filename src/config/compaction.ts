import { isObject } from "../json/values.js";
import type { Reporter } from "./error.js";
import type { Config } from "./schema/index.js";
import type { CompactionSettings, PruningSettings } from "./settings.js";
import { valueAt } from "./shape.js";

const MAX_REGENERATIONS = 3;

type Defaults = Config["agents"]["defaults"];
type Model = CompactionSettings["model"];

/** `written` is the file before defaults, since some keys mean more when they are written out. */
export function compactionSettings(
  section: Defaults["compaction"],
  written: unknown,
  models: { summaryModel: Model; flushModel: Model },
  report: Reporter,
): CompactionSettings {
  const wrote = (key: string) => valueAt(written, ["agents", "defaults", "compaction", ...key.split(".")]);
  const warn = (key: string, problem: string) => report.warn(`agents.defaults.compaction.${key}`, problem);
  const { qualityGuard, memoryFlush, reserveTokens, reserveTokensFloor } = section;
  const mode = section.provider ? "safeguard" : section.mode;

  if (mode !== section.mode) warn("mode", 'has no effect: a provider forces "safeguard"');
  if (mode === "default" && qualityGuard.enabled && wrote("qualityGuard")) {
    warn("qualityGuard", 'has no effect in mode "default"');
  }
  if (qualityGuard.maxRetries > MAX_REGENERATIONS) warn("qualityGuard.maxRetries", `is held to ${MAX_REGENERATIONS}`);
  if (section.identifierInstructions && section.identifierPolicy !== "custom") {
    warn("identifierInstructions", 'has no effect unless identifierPolicy is "custom"');
  }
  if (reserveTokens < reserveTokensFloor && wrote("reserveTokens") !== undefined && !wrote("reserveTokensFloor")) {
    warn("reserveTokens", `is lifted to ${reserveTokensFloor}. Set reserveTokensFloor to 0 to go lower`);
  }

  return {
    enabled: section.enabled,
    mode,
    provider: section.provider,
    model: models.summaryModel,
    reserveTokens: Math.max(reserveTokens, reserveTokensFloor),
    keepRecentTokens: section.keepRecentTokens,
    keepsTailOnCommand: wrote("keepRecentTokens") !== undefined,
    maxHistoryShare: section.maxHistoryShare,
    recentTurnsPreserve: section.recentTurnsPreserve,
    customInstructions: unlessBlank(section.customInstructions),
    identifierPolicy: section.identifierPolicy,
    identifierInstructions: unlessBlank(section.identifierInstructions),
    regenerations:
      mode === "safeguard" && qualityGuard.enabled ? Math.min(qualityGuard.maxRetries, MAX_REGENERATIONS) : 0,
    thinkingLevel: section.thinkingLevel,
    timeoutMs: section.timeoutSeconds * 1000,
    truncateAfterCompaction: section.truncateAfterCompaction,
    maxActiveTranscriptBytes: section.maxActiveTranscriptBytes || undefined,
    notifyUser: section.notifyUser,
    memoryFlush: memoryFlush.enabled
      ? {
          model: models.flushModel,
          prompt: unlessBlank(memoryFlush.prompt),
          systemPrompt: unlessBlank(memoryFlush.systemPrompt),
        }
      : undefined,
  };
}

export function pruningSettings(
  { mode, ttl, ...rest }: Defaults["contextPruning"],
  written: unknown,
  report: Reporter,
): PruningSettings | undefined {
  if (mode === "cache-ttl") return { ttlMs: ttl, ...rest };
  const section = valueAt(written, ["agents", "defaults", "contextPruning"]);
  if (isObject(section) && Object.keys(section).some((key) => key !== "ttl") && section.mode === undefined) {
    report.warn("agents.defaults.contextPruning", 'has no effect until its mode is "cache-ttl"');
  }
  return undefined;
}

/** Unless it is written out, each provider's own lifetime counts. */
export function cacheTtl({ ttl }: Defaults["contextPruning"], written: unknown): number | undefined {
  return valueAt(written, ["agents", "defaults", "contextPruning", "ttl"]) === undefined ? undefined : ttl;
}

const unlessBlank = (text: string | undefined) => text?.trim() || undefined;
