// How much of a turn's prompt a provider's cache could serve, by what it shares with the turn before.
import type { View } from "../context/view.js";
import type { Prepared } from "../engine/engine.js";
import type { Conversation } from "../history/conversation.js";
import { hasPrefix, shortHash } from "../history/identity.js";
import { tokensBetween } from "../history/message.js";
import { type EstimatedTokens, toModelTokens } from "../history/tokens.js";
import type { TurnFigures } from "../history/turn-record.js";
import type { ParsedRequest } from "../request/request.js";
import type { Report } from "./report.js";

const MOST_POINTS = 64;

const tag = (...values: unknown[]) => shortHash(JSON.stringify(values)).slice(0, 8);

/**
 * What the next turn must know of a prompt to tell where its own differs, with none of the text: a word for the model,
 * system text and tools, one for all up to the tail, and one for each quote and clip, which starts with its place.
 */
export function outlineOf({ fields, systemHash, toolTokens }: ParsedRequest, view: View): string {
  const { systemAddition, pinned, checkpoint, summary, carried, lookup, tail, thinkingFrom, quotes = [], edits } = view;
  const start = tail[0]?.kind === "kept" ? tail[0].from : tail[0];
  const points = [
    ...quotes.map(({ before, text }) => `${before}q${text.length}`),
    ...edits.flatMap((edit) => (edit.kind === "clipped" ? `${edit.at}c${Math.round(edit.keep)}` : [])),
  ];
  const opening = tag(systemAddition, pinned, checkpoint, summary, carried, lookup, start, thinkingFrom);
  return [tag(fields.model, systemHash, toolTokens), opening, ...points.slice(0, MOST_POINTS)].join(" ");
}

/** As sent, and had Pleat changed nothing. The conversation had `stored` of the history's messages, on whichever branch. */
export function cacheableOf(
  before: Conversation,
  outline: string,
  { view, history, shown, budget, quoted }: Prepared,
  { sent, received }: Report,
  stored: number,
): Pick<TurnFigures, "cacheable" | "cacheableUnchanged"> {
  const [[preamble, opening, ...points], [lastPreamble, lastOpening, ...lastPoints]] = [
    outline.split(" "),
    before.outline.split(" "),
  ];
  if (preamble !== lastPreamble) return { cacheable: 0, cacheableUnchanged: 0 };
  const { length, hash } = before.lastRequest;
  const shared = hasPrefix(history, length, hash) ? length : stored;
  const fixed = toModelTokens(budget.fixed, budget.ratio);
  const less = (total: number, tokens: EstimatedTokens) => Math.max(fixed, total - toModelTokens(tokens, budget.ratio));
  const cacheableUnchanged = less(received, tokensBetween(history, shared));
  if (opening !== lastOpening) return { cacheable: fixed, cacheableUnchanged };

  const moved = [
    ...points.filter((one) => !lastPoints.includes(one)),
    ...lastPoints.filter((one) => !points.includes(one)),
  ];
  const pruned = view.edits.find(({ kind, at }) => kind !== "clipped" && at >= before.pruning[kind]);
  const changed = Math.min(shared, pruned?.at ?? shared, ...moved.map((point) => Number.parseInt(point, 10)));
  const [first] = view.tail;
  const from = Math.max(changed, first?.kind === "kept" ? first.from : 0);
  const quotedFrom = (at: number) =>
    (view.quotes ?? []).reduce((sum, { before, text }) => sum + (before >= at ? text.length : 0), 0);
  const newQuotes = (quoted * quotedFrom(changed)) / (quotedFrom(0) || 1);
  return { cacheable: less(sent, tokensBetween(shown, from) + newQuotes), cacheableUnchanged };
}
