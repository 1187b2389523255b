import { z } from "zod";
import {
  count,
  durationOrMinutes,
  ignored,
  list,
  name,
  positive,
  ratio,
  seconds,
  section,
  size,
  toggle,
} from "./values.js";

const text = (description: string) => z.string().optional().describe(description);
const flushIsAStep = "the flush is a step of every compaction";

export const compaction = section(
  {
    enabled: toggle(true, "Compact near the limit. Off, overflow recovery and `/compact` still work."),
    mode: z
      .enum(["default", "safeguard"])
      .default("safeguard")
      .describe("`safeguard` audits each summary and regenerates a bad one. `default` does not."),
    provider: name.optional().describe("The id of a plugin's compaction provider. It forces `safeguard`."),
    model: name
      .optional()
      .describe("The only model that summarises. Unset, the request's model does, then the fallbacks."),
    reserveTokens: count.default(16_384).describe("Room kept free for the reply, at most a quarter of the window."),
    reserveTokensFloor: count.default(20_000).describe("Lifts a smaller `reserveTokens` to this. 0 turns that off."),
    keepRecentTokens: positive
      .default(20_000)
      .describe("The size of the tail, less in a small window. `/compact` keeps a tail only if this is written out."),
    maxHistoryShare: z.number().min(0.1).max(0.9).optional().describe("The most of the window that the tail may take."),
    recentTurnsPreserve: count.max(12).default(3).describe("Turns just before the cut that the checkpoint quotes."),
    customInstructions: text("Further instructions for the summariser."),
    identifierPolicy: z
      .enum(["strict", "off", "custom"])
      .default("strict")
      .describe("`strict` keeps identifiers exactly. `custom` follows `identifierInstructions`."),
    identifierInstructions: text("What the summariser is told about identifiers under the `custom` policy."),
    qualityGuard: section(
      {
        enabled: toggle(true, "Regenerate a summary that fails the audit of `safeguard` mode."),
        maxRetries: count.default(1).describe("Regenerations of one summary. More than 3 count as 3."),
      },
      "warn",
    ),
    timeoutSeconds: seconds.default(180).describe("The time for one compaction, after which the digest stands in."),
    truncateAfterCompaction: toggle(false, "Start a successor transcript at each compaction."),
    maxActiveTranscriptBytes: size(0)
      .optional()
      .describe("Compact once the history after the newest cut is this large. 0 is off."),
    notifyUser: toggle(false, "Show the start and end of a compaction in the reply."),
    memoryFlush: section(
      {
        enabled: toggle(true, "Before each compaction, save durable notes to dated Markdown files."),
        model: name.optional().describe("The only model that takes the notes. Unset, the request's model does."),
        prompt: text("The prompt of the flush, in place of the built-in one."),
        systemPrompt: text("The system prompt of the flush, in place of the built-in one."),
        softThresholdTokens: ignored(flushIsAStep),
        forceFlushTranscriptBytes: ignored(flushIsAStep),
      },
      "warn",
    ),
    thinkingLevel: z
      .enum(["off", "minimal", "low", "medium", "high", "xhigh", "adaptive", "max", "ultra", "inherit"])
      .optional()
      .describe(
        "How hard the model reasons in summary and memory calls. `inherit` is as the request asks. Unset, as the request asks for a summary from the cache, and else as little as it can.",
      ),
    midTurnPrecheck: ignored("every request is checked, also in the middle of a turn"),
    postIndexSync: ignored("Pleat keeps no memory search index"),
    postCompactionSections: ignored("a proxy has no workspace to read, and instructions in the history stay in view"),
  },
  "warn",
);

export const contextPruning = section(
  {
    mode: z
      .enum(["off", "cache-ttl"])
      .default("off")
      .describe("`cache-ttl` trims old tool results in the view, on any provider."),
    ttl: durationOrMinutes
      .prefault("5m")
      .describe(
        "How long the provider's prompt cache is taken to last. Written out, it also counts for [summaries and budgets](cost.md#when-a-cache-has-lapsed), in any mode.",
      ),
    tools: section(
      {
        allow: list("The tools whose results may be pruned, with `*` as a wildcard. Empty means all."),
        deny: list("The tools whose results are never pruned. It beats `allow`."),
      },
      "warn",
    ),
    keepLastAssistants: count.default(3).describe("Results within this many last assistant messages stay whole."),
    softTrimRatio: ratio.default(0.3).describe("The fill of the window from which long results are trimmed."),
    hardClearRatio: ratio.default(0.5).describe("The fill of the window from which results are cleared."),
    minPrunableToolChars: count.default(50_000).describe("Clear only when the prunable results are this long in all."),
    softTrim: section(
      {
        maxChars: count.default(4000).describe("A longer result is trimmed."),
        headChars: count.default(1500).describe("Characters kept from its start."),
        tailChars: count.default(1500).describe("Characters kept from its end."),
      },
      "warn",
    ),
    hardClear: section(
      {
        enabled: toggle(true, "Clear results, oldest first, when trimming is not enough."),
        placeholder: z.string().default("[Old tool result content cleared]").describe("What a cleared result reads."),
      },
      "warn",
    ),
  },
  "warn",
);
