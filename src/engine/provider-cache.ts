// What the provider's prompt cache may be taken to hold. No provider tells, so it follows from the last turn.
import type { Settings } from "../config/settings.js";
import { lifetimeOf } from "../dialects/parts.js";
import { mayHold } from "../history/tally.js";
import type { ModelLimits } from "../models/models.js";
import type { ParsedRequest } from "../request/request.js";
import type { Turn } from "../request/turn.js";

const MINUTE_MS = 60_000;
const USUAL_MINUTES = 5;

export const lastMarkOf = ({ fields, history }: ParsedRequest) =>
  fields.cacheMark ??
  (mayHold(history, "cacheMark") ? history.findLast(({ cacheMark }) => cacheMark)?.cacheMark : undefined);

export const hasMarks = (request: ParsedRequest) => lastMarkOf(request) !== undefined;

/** Whether the conversation has had a turn, and this one goes on from it. An imported one has had none. */
export const hasLastTurn = ({ conversation, request, isSideCall }: Turn) =>
  !isSideCall && conversation.sent > 0 && conversation.firstMessageHash === request.history[0]?.hash;

/** Whether the last turn's prompt is of no use to this one: it went to another model, or too long ago. */
export function hasLapsed({ conversation, request }: Turn, { provider }: ModelLimits, settings: Settings): boolean {
  if (conversation.model !== request.fields.model) return true;
  const idle = Date.now() - conversation.updatedAt;
  // A server of one's own keeps a prompt until it needs the room.
  const usual = (provider.selfHosted ? Infinity : (provider.cacheMinutes ?? USUAL_MINUTES)) * MINUTE_MS;
  return idle >= (settings.cacheTtlMs ?? usual) && idle >= lifetimeOf(lastMarkOf(request));
}
