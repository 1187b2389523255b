import { readingStart, tokensBetween } from "../history/message.js";
import { NOTICES, noticeBlock } from "../history/notices.js";
import type { HeaderMap } from "../upstream/headers.js";
import type { Degradation, Prepared, RetryState, Turn } from "./turn.js";

/** What Pleat did to a turn. Tokens are the model's, estimated. */
export interface Report {
  action: "none" | "reused" | "compacted" | "recovered" | "degraded";
  degradations: Degradation[];
  /** The view moved to a new checkpoint with this turn. */
  switched: boolean;
  generation: number;
  received: number;
  sent: number;
  window: number;
}

export function reportOf(turn: Turn, prepared: Prepared, retry: RetryState | undefined): Report {
  const { checkpoint, generation, budget, size, foreign } = prepared;
  const { history } = turn.request;
  const causes = {
    // Observing asks no model, so its digests stand for summaries.
    digest: checkpoint?.kind === "digest" && !turn.services.settings.features.observeOnly,
    clipped: prepared.clipped,
    store: turn.storeFailed,
    engine: foreign?.failed,
  };
  const degradations = (["digest", "clipped", "store", "engine"] as const).filter((cause) => causes[cause]);
  const readied =
    checkpoint?.trigger === "ahead" && turn.conversation.head.length > 0 && generation > turn.conversation.generation;
  const switched = foreign?.compacted || (checkpoint !== undefined && (turn.waited || readied));
  const usual = retry ? "recovered" : switched ? "compacted" : generation > 0 || foreign?.changed ? "reused" : "none";
  return {
    action: degradations.length > 0 ? "degraded" : usual,
    degradations,
    switched,
    generation,
    received: Math.round((budget.fixed + tokensBetween(history, readingStart(history))) * budget.ratio),
    sent: Math.round(size * budget.ratio),
    window: retry?.guessing && retry.ceiling ? Math.floor(retry.ceiling * budget.ratio) : budget.window,
  };
}

export function reportHeaders(turn: Turn, report: Report): HeaderMap {
  const observing = turn.services.settings.features.observeOnly;
  return {
    "x-conversation-id": turn.conversation.id,
    "x-pleat-action": observing && !turn.storeFailed ? "none" : report.action,
    "x-pleat-compactions": String(observing ? 0 : report.generation),
    "x-pleat-tokens-received": String(report.received),
    "x-pleat-tokens-sent": String(observing ? report.received : report.sent),
    "x-pleat-window": String(report.window),
    ...(observing && { "x-pleat-would": report.action, "x-pleat-would-send": String(report.sent) }),
    ...(report.degradations.length > 0 && { "x-pleat-degraded": report.degradations.join(", ") }),
  };
}

/** What to put before the reply. Empty unless the settings ask for it. */
export function noticeFor({ services, request }: Turn, { checkpoint }: Prepared, report: Report): string {
  const { verbose, compaction, features } = services.settings;
  if (!report.switched || request.fields.structured || features.observeOnly) return "";
  return noticeBlock([
    ...(compaction.notifyUser ? [NOTICES.started, NOTICES.complete] : []),
    ...(compaction.notifyUser && checkpoint?.flushFailed ? [NOTICES.flushFailed] : []),
    ...(verbose && checkpoint?.trigger !== "manual" ? [NOTICES.verbose(report.generation)] : []),
  ]);
}
