// The start of a view that the provider has cached, for a summary call to go on from.
import { cachesByMarks } from "../../providers/index.js";
import type { CachedPrefix, CompactionRequest } from "../compaction/request.js";
import type { Settings } from "../config/settings.js";
import { tailOf, type View, viewOf } from "../context/view.js";
import { notInPrompt, thinkingBudgetIn } from "../dialects/routing.js";
import { ApiError } from "../errors.js";
import { credentialsIn } from "../history/credentials.js";
import { hasPrefix } from "../history/identity.js";
import { textContent, tokensBetween } from "../history/message.js";
import { memberBytes, parseBytes, withMembers } from "../json/bytes.js";
import { asObject } from "../json/values.js";
import type { ModelLimits } from "../models/models.js";
import { renderView } from "../request/render.js";
import type { Turn } from "../request/turn.js";
import type { Prepared } from "./engine.js";
import { hasLapsed, hasLastTurn, hasMarks, lastMarkOf } from "./provider-cache.js";

/** The share of a stretch that may be new to the model, as its last reply is. */
const MOST_UNSEEN = 0.25;

/** Whether the turn's own model is to summarise, and has just read the stretch in a request that can ask it for prose. */
export function mayReuseCache(turn: Turn, compaction: CompactionRequest, limits: ModelLimits, settings: Settings) {
  const { conversation, request, call, target } = turn;
  const { history, base, cut, summarisers, trigger } = compaction;
  const { provider, thinkingLevel = "inherit" } = settings.compaction;
  const { structured, searches } = request.fields;
  const configured =
    settings.features.cachedSummaries &&
    summarisers[0] === target &&
    provider === undefined &&
    settings.plugins.contextEngine === "legacy" &&
    // How hard a model reasons is part of the prompt that is cached.
    thinkingLevel === "inherit";
  // A stored conversation may be compacted with no request at hand, and so without its tools.
  if (!configured || structured || searches || (call.stored && trigger === "manual")) return false;
  if (!hasLastTurn(turn) || hasLapsed(turn, limits, settings) || !goesOnUnchanged(turn)) return false;
  const byMarks = !limits.provider.selfHosted && (request.dialect.cachesByMarks || cachesByMarks(target.model));
  // Such a cache has only what a request has ended with.
  if (byMarks && !(hasMarks(request) && conversation.firstRequestLength <= cut)) return false;

  const sameView = (base?.generation ?? 0) === conversation.generation && base?.kind !== "digest";
  const unseen = tokensBetween(history, conversation.lastRequest.length, cut);
  return sameView && unseen <= tokensBetween(history, base?.cut ?? 0, cut) * MOST_UNSEEN;
}

/** A client that changes what it has sent before has nothing in the cache. System text is known only from transcripts. */
function goesOnUnchanged({ conversation: { lastRequest, systemHash }, request }: Turn): boolean {
  const sameSystem = systemHash === "" || request.systemHash === "" || systemHash === request.systemHash;
  return sameSystem && hasPrefix(request.history, lastRequest.length, lastRequest.hash);
}

/** The turn as it was when its history had this length. */
export function turnUpTo(turn: Turn, { history: whole }: CompactionRequest, length: number): Turn {
  const history = whole.slice(0, length);
  const earlier = { history, overcounted: history, counted: async () => history, whole: false, command: undefined };
  // The client has moved its mark on since, and a view with marks is another one.
  const fields = { ...turn.request.fields, cacheMark: lastMarkOf(turn.request) };
  return { ...turn, request: { ...turn.request, ...earlier, fields } };
}

/** The view up to the cut, where memory can hold it. Nothing after the cut is in it, since other branches share the summary. */
export function prefixOf(
  { request, call }: Turn,
  prepared: Prepared,
  { history, cut }: CompactionRequest,
): CachedPrefix | undefined {
  const { dialect, fields, systemMessages } = request;
  const { view, checkpoint, shown, size } = prepared;
  const tail = [{ kind: "kept", from: checkpoint?.cut ?? 0, to: cut } as const];
  const quotes = view.quotes?.filter(({ before }) => before < cut);
  const prefix: View = { ...viewOf({ ...view, tail, quotes }), thinkingFrom: view.thinkingFrom };
  const whole = renderView(request, prefix, checkpoint);
  const list = whole && memberBytes(whole, dialect.listKey);
  if (!list) return undefined;
  try {
    call.claim.grow({ held: whole.length });
  } catch (error) {
    if (error instanceof ApiError) return undefined;
    throw error;
  }
  const shell = Buffer.concat(request.envelope);
  const members = asObject(parseBytes(shell));
  const system = systemMessages.flatMap((item) => dialect.content(parseBytes(item)) ?? []);
  return {
    thinkingBudget: thinkingBudgetIn(members),
    credentials: [...system, textContent("system", `${fields.instructions}\n${fields.tools}`)].flatMap(credentialsIn),
    shell: withMembers(shell, { ...notInPrompt(members), ...dialect.withoutServerTools?.(members) }),
    items: list.subarray(1, -1),
    tokens: size - tokensBetween(shown, cut),
    lastRole: tailOf(prefix, shown).at(-1)?.role ?? "user",
    cacheMark: history.slice(cut).findLast((message) => message.cacheMark)?.cacheMark,
  };
}
