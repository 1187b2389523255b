import type { Caches } from "../caches.js";
import type { ReplyMessage } from "../dialects/index.js";
import { storedRouting } from "../dialects/routing.js";
import { markOf } from "../engine/thinking.js";
import { type Conversation, prefixOf } from "../history/conversation.js";
import { chain, fingerprintOf, hasPrefix } from "../history/identity.js";
import type { History } from "../history/message.js";
import { hasReply } from "../history/origins.js";
import { replyMarks } from "../history/slide.js";
import { titleOf } from "../history/title.js";
import type { Usage } from "../history/turn-record.js";
import { joinList } from "../json/bytes.js";
import { systemItemsOf, wholeItem } from "../request/request.js";
import type { Turn } from "../request/turn.js";
import type { StoreGuard } from "../store/guard.js";
import type { Link, Recording } from "../store/recorder.js";
import { cacheableOf, outlineOf } from "./cacheable.js";
import { figuresOf } from "./figures.js";
import { storeOnlyCopy } from "./only-copy.js";
import type { Report } from "./report.js";
import type { Attempt } from "./send.js";
import { SentRequests } from "./sent-requests.js";

type Entries = Pick<Recording, "chain" | "slidable" | "changes" | "items" | "turn" | "sent">;

/** Writes turns to the store. Each method says whether that worked, but a turn of stored history fails instead. */
export class TurnRecorder {
  readonly #sent: SentRequests;

  constructor(
    private readonly guard: StoreGuard,
    caches: Caches,
    private readonly transcripts: boolean,
  ) {
    this.#sent = new SentRequests(caches);
  }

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
  turn(turn: Turn, attempt: Attempt, report: Report, reply: readonly ReplyMessage[], usage?: Usage): Promise<boolean> {
    const [{ history, seed }, { prepared }] = [turn.request, attempt];
    const links: Link[] = [...history];
    const items = reply.flatMap(({ content }) => {
      const fingerprint = fingerprintOf(content);
      const hash = chain(links.at(-1)?.hash ?? seed, fingerprint);
      links.push({ hash, fingerprint });
      return content.itemId ? [{ id: content.itemId, hash }] : [];
    });
    if (turn.isSideCall) return this.#write(turn, { chain: links, items, changes: {} }, reply);
    const { generation, received, sent, window } = report;
    const figures = { generation, received, sent, window };
    const outline = outlineOf(turn.request, prepared.view);
    const changes = {
      outline,
      pruning: prepared.pruning,
      lastView: markOf(turn.request, prepared.view),
      ...placeOf(turn, links),
      ...figures,
    };
    // A stored checkpoint is found, exported and erased through the hashes that the client's history has.
    const slidable = prepared.checkpoint && !prepared.checkpoint.fleeting ? undefined : history;
    const row = (stored: number) => ({
      ...figuresOf(turn, attempt, report, usage),
      ...cacheableOf(turn.conversation, outline, prepared, report, stored),
    });
    const request = this.transcripts ? this.#sent.describe(turn, attempt) : undefined;
    return this.#write(turn, { chain: links, slidable, items, changes, turn: row, sent: request }, reply);
  }

  /** Stores the state after a command, which is no turn. */
  command(turn: Turn, figures: Pick<Conversation, "generation" | "sent" | "window">): Promise<boolean> {
    const { history } = turn.request;
    const { head, slide } = turn.conversation;
    const place = !slide && hasPrefix(history, history.length, head.hash) ? {} : placeOf(turn, history);
    return this.#write(turn, { chain: history, changes: { ...place, ...figures } });
  }

  async #write(turn: Turn, entries: Entries, reply: readonly ReplyMessage[] = []): Promise<boolean> {
    const { call } = turn;
    const recording = this.#recordingOf(turn, entries, reply);
    // Originals change nothing in the conversation, and the turn's own write makes up for them.
    const isOnlyCopy = call.stored && Object.keys(entries.changes).length > 0;
    const written = await (isOnlyCopy
      ? storeOnlyCopy(this.guard, recording, call.signal)
      : this.guard.attempt((store) => store.recorder.record(recording)));
    if (written?.value) this.#sent.remember(turn, written.value);
    return written !== undefined;
  }

  #recordingOf({ conversation, request }: Turn, entries: Entries, reply: readonly ReplyMessage[]): Recording {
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
      // A client that slides loses the first words, so only an opening replaces them.
      if (!conversation.title || !hasReply(history))
        recording.changes = { ...recording.changes, title: titleOf(history) };
    }
    return recording;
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
