import type { Settings } from "../config/settings.js";
import { modelSize, type Prepared, type TurnState } from "../engine/engine.js";
import type { Conversation } from "../history/conversation.js";
import { readingStart, tokensBetween } from "../history/message.js";
import { NOTICES, noticeBlock } from "../history/notices.js";
import { toModelTokens } from "../history/tokens.js";
import type { Turn } from "../request/turn.js";
import type { HeaderMap } from "../upstream/headers.js";

/** What Pleat did to a turn. */
export interface Report extends Pick<Conversation, "generation" | "received" | "sent" | "window"> {
  action: "none" | "reused" | "compacted" | "recovered" | "degraded";
  degradations: readonly (typeof DEGRADATIONS)[number][];
  /** The view moved to a new checkpoint with this turn. */
  switched: boolean;
}

const DEGRADATIONS = ["digest", "clipped", "instructions", "store", "engine"] as const;

export function reportOf({ conversation }: Turn, prepared: Prepared, state: TurnState): Report {
  const { checkpoint, generation, budget, history } = prepared;
  const { retry } = state;
  const degradations = DEGRADATIONS.filter((cause) =>
    cause === "store" ? state.storeFailed : prepared.degradations.includes(cause),
  );
  const madeAhead =
    checkpoint?.trigger === "ahead" && conversation.head.length > 0 && generation > conversation.generation;
  const switched = Boolean(state.pluginCompacted || (checkpoint && state.waited) || madeAhead);
  const unswitched = generation > 0 || prepared.changedByPlugin ? "reused" : "none";
  return {
    action: degradations.length > 0 ? "degraded" : retry ? "recovered" : switched ? "compacted" : unswitched,
    degradations,
    switched,
    generation,
    received: toModelTokens(budget.fixed + tokensBetween(history, readingStart(history)), budget.ratio),
    sent: modelSize(prepared),
    window: retry?.guessing && retry.ceiling ? Math.floor(retry.ceiling * budget.ratio) : budget.window,
  };
}

export function reportHeaders(turn: Turn, report: Report): HeaderMap {
  return {
    "x-conversation-id": turn.conversation.id,
    "x-pleat-action": report.action,
    "x-pleat-compactions": String(report.generation),
    "x-pleat-tokens-received": String(report.received),
    "x-pleat-tokens-sent": String(report.sent),
    "x-pleat-window": String(report.window),
    ...(report.degradations.length > 0 && { "x-pleat-degraded": report.degradations.join(", ") }),
  };
}

/** What to put before the reply to a turn that switched. Empty unless the settings ask for it. */
export function noticeOf({ verbose, compaction }: Settings, { checkpoint, generation }: Prepared): string {
  return noticeBlock([
    ...(compaction.notifyUser ? [NOTICES.started, NOTICES.complete] : []),
    ...(compaction.notifyUser && checkpoint?.flushFailed ? [NOTICES.flushFailed] : []),
    ...(verbose && checkpoint?.trigger !== "manual" ? [NOTICES.verbose(generation)] : []),
  ]);
}
