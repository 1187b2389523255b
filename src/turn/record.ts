import { isDeepStrictEqual } from "node:util";
import type { ReplyMessage } from "../dialects/index.js";
import { storedRouting } from "../dialects/routing.js";
import type { Prepared } from "../engine/engine.js";
import { markOf } from "../engine/thinking.js";
import { type Conversation, prefixOf } from "../history/conversation.js";
import { chain, fingerprintOf, hasPrefix } from "../history/identity.js";
import { type History, tokensBetween } from "../history/message.js";
import { replyMarks } from "../history/slide.js";
import { toModelTokens } from "../history/tokens.js";
import { joinList } from "../json/bytes.js";
import { systemItemsOf, wholeItem } from "../request/request.js";
import type { Turn } from "../request/turn.js";
import type { StoreGuard } from "../store/guard.js";
import type { Link, Recording } from "../store/recorder.js";
import { storeOnlyCopy } from "./only-copy.js";
import type { Report } from "./report.js";

type Entries = Pick<Recording, "chain" | "slidable" | "changes" | "items" | "turn">;

/** Writes turns to the store. Each method says whether that worked, but a turn of stored history fails instead. */
export class TurnRecorder {
  constructor(
    private readonly guard: StoreGuard,
    private readonly transcripts: boolean,
  ) {}

  /** Stores the first `length` messages, as a checkpoint needs before it may be stored. It moves no branch. */
  originals(turn: Turn, length: number): Promise<boolean> {
    const { history } = turn.request;
    // A new conversation must be recognisable by its next request, even if this one is never answered.
    const fresh = turn.conversation.firstMessageHash === "" && !turn.call.stored;
    if (fresh) return this.#write(turn, { chain: history, changes: placeOf(turn, history) });
    // On a branch of its own the checkpoint needs its tail too, which a later slide would not put there.
    const { head, slide } = turn.conversation;
    const branches = !turn.call.stored && (slide || !hasPrefix(history, head.length, head.hash));
    return this.#write(turn, { chain: branches ? history : history.slice(0, length), changes: {} });
  }

  /** Stores a turn and its reply, which is empty where the stream broke. */
  turn(turn: Turn, prepared: Prepared, report: Report, reply: readonly ReplyMessage[]): Promise<boolean> {
    const { history, seed } = turn.request;
    const links: Link[] = [...history];
    const items = reply.flatMap(({ content }) => {
      const fingerprint = fingerprintOf(content);
      const hash = chain(links.at(-1)?.hash ?? seed, fingerprint);
      links.push({ hash, fingerprint });
      return content.itemId ? [{ id: content.itemId, hash }] : [];
    });
    if (turn.isSideCall) return this.#write(turn, { chain: links, items, changes: {} }, reply);
    const { action, generation, received, sent, window } = report;
    const figures = { generation, received, sent, window };
    const cached = cacheable(turn.conversation, prepared, report);
    const row = { at: Date.now(), action, length: history.length, ...figures, ...cached };
    const changes = {
      pruning: prepared.pruning,
      lastView: markOf(turn.request, prepared.view),
      ...placeOf(turn, links),
      ...figures,
    };
    // A stored checkpoint is found, exported and erased through the hashes that the client's history has.
    const slidable = prepared.checkpoint && !prepared.checkpoint.fleeting ? undefined : history;
    return this.#write(turn, { chain: links, slidable, items, changes, turn: row }, reply);
  }

  /** Stores the state after a command, which is no turn. */
  command(turn: Turn, figures: Pick<Conversation, "generation" | "sent" | "window">): Promise<boolean> {
    const { history } = turn.request;
    const { head, slide } = turn.conversation;
    const place = !slide && hasPrefix(history, history.length, head.hash) ? {} : placeOf(turn, history);
    return this.#write(turn, { chain: history, changes: { ...place, ...figures } });
  }

  async #write({ call, conversation, request }: Turn, entries: Entries, reply: readonly ReplyMessage[] = []) {
    const { history, dialect, systemHash } = request;
    const textOf = (index: number) => {
      const message = history[index];
      const body = message ? wholeItem(request, message) : reply[index - history.length]?.body;
      return body && { dialect: dialect.name, body: body.toString() };
    };
    const recording: Recording = { conversation, dialect: dialect.name, ...entries };
    if (this.transcripts) recording.textOf = textOf;
    if (this.transcripts && entries.changes.head?.hash && systemHash && systemHash !== conversation.systemHash) {
      recording.systemMessages = joinList(systemItemsOf(request)).toString();
      recording.changes = { ...recording.changes, systemHash };
    }
    if (this.transcripts && entries.changes.head) {
      const { routing: privacy, loading } = request.fields;
      const routing = storedRouting({ ...privacy, ...loading?.members, ...loading?.stay });
      if (routing !== conversation.routing) recording.changes = { ...recording.changes, routing };
    }
    // Originals change nothing in the conversation, and the turn's own write makes up for them.
    const isOnlyCopy = call.stored && Object.keys(entries.changes).length > 0;
    if (isOnlyCopy) return storeOnlyCopy(this.guard, recording, call.signal);
    return (await this.guard.attempt((store) => store.recorder.record(recording))) !== undefined;
  }
}

function placeOf({ call, conversation, request }: Turn, links: readonly Link[]): Partial<Conversation> {
  const { history, dialect, fields } = request;
  const last = history.at(-1);
  return {
    dialect: dialect.name,
    model: fields.model,
    seed: request.seed,
    firstMessageHash: history[0]?.hash ?? "",
    firstRequestLength: Math.min(conversation.firstRequestLength || history.length, history.length),
    head: prefixOf(links),
    lastRequest: prefixOf(history),
    slide: null,
    requestCore: call.label === undefined && last?.core && last.core !== last.hash ? last.core : null,
    replyMark: call.label === undefined ? (replyMarks(history)[0] ?? firstReplyMark(history, links)) : null,
  };
}

const firstReplyMark = (history: History, links: readonly Link[]) =>
  (history.length === 1 && links[1]?.fingerprint) || null;

/** How much of this turn's prompt a provider's cache could serve: as sent, and had Pleat changed nothing. */
function cacheable(before: Conversation, { history, budget, pruning }: Prepared, report: Report) {
  const { length, hash } = before.lastRequest;
  if (!hasPrefix(history, length, hash)) return { cacheable: 0, cacheableUnchanged: 0 };
  const added = toModelTokens(tokensBetween(history, length), budget.ratio);
  const samePrefix = report.generation === before.generation && isDeepStrictEqual(pruning, before.pruning);
  return {
    cacheable: samePrefix ? Math.max(0, report.sent - added) : toModelTokens(budget.fixed, budget.ratio),
    cacheableUnchanged: Math.max(0, report.received - added),
  };
}
