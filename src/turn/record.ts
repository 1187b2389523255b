import { type Conversation, prefixOf } from "../history/conversation.js";
import { chain, fingerprintOf, hasPrefix, shortHash } from "../history/identity.js";
import { type Content, type History, tokensBetween } from "../history/message.js";
import { joinList } from "../json/bytes.js";
import { wholeItem } from "../request/request.js";
import type { Link, Recording } from "../store/recorder.js";
import type { Report } from "./report.js";
import type { Prepared, Turn } from "./turn.js";

/** Stores the first `length` messages, as a checkpoint needs before it may be stored. It moves no branch. */
export async function recordHistory(turn: Turn, length: number): Promise<boolean> {
  const { conversation, request } = turn;
  const { history } = request;
  // A new conversation must be recognisable by its next request, even if this one is never answered.
  const fresh = conversation.firstMessageHash === "" && !turn.call.stored;
  return write(
    turn,
    { chain: fresh ? history : history.slice(0, length), changes: fresh ? placeOf(turn, history) : {} },
    [],
  );
}

/** Stores a turn and its reply, which is empty where the stream broke. Gives what the reply says. */
export async function recordTurn(
  turn: Turn,
  prepared: Prepared,
  report: Report,
  items: readonly unknown[],
): Promise<Content[]> {
  const { conversation, request, isSideCall } = turn;
  const { history, dialect } = request;
  const links: Link[] = [...history];
  const reply = items.flatMap((item) => {
    const content = dialect.content(item);
    if (!content) return [];
    const hash = chain(links.at(-1)?.hash ?? request.seed, fingerprintOf(content));
    links.push({ hash });
    return [{ content, hash, body: JSON.stringify(item) }];
  });

  const { generation, received, sent, window } = report;
  const figures = { generation, received, sent, window };
  const row = {
    at: Date.now(),
    action: report.action,
    length: history.length,
    ...figures,
    ...cacheable(conversation, history, prepared, report),
  };
  const recording = {
    chain: links,
    changes: isSideCall ? {} : { ...placeOf(turn, links), ...figures, pruning: prepared.pruning },
    items: reply.flatMap(({ content: { itemId }, hash }) => (itemId ? [{ id: itemId, hash }] : [])),
    turn: isSideCall ? undefined : row,
  };
  await write(
    turn,
    recording,
    reply.map(({ body }) => body),
  );
  return reply.map(({ content }) => content);
}

/** After a command, which is no turn. */
export async function recordGeneration(turn: Turn, generation: number, sent: number, window: number): Promise<void> {
  const { history } = turn.request;
  const place = hasPrefix(history, history.length, turn.conversation.head.hash) ? {} : placeOf(turn, history);
  await write(turn, { chain: history, changes: { ...place, generation, sent, window } }, []);
}

function placeOf({ conversation, request }: Turn, links: readonly Link[]): Partial<Conversation> {
  const { history, dialect, fields } = request;
  return {
    dialect: dialect.name,
    model: fields.model,
    seed: request.seed,
    firstMessageHash: history[0]?.hash ?? "",
    firstRequestLength: conversation.firstRequestLength || history.length,
    head: prefixOf(links),
    lastRequest: prefixOf(history),
  };
}

/** How much of this turn's prompt a provider's cache could serve: as sent, and had Pleat changed nothing. */
function cacheable(before: Conversation, history: History, { budget, pruning }: Prepared, report: Report) {
  if (!hasPrefix(history, before.lastRequest.length, before.lastRequest.hash))
    return { cacheable: 0, cacheableUnchanged: 0 };
  const added = Math.round(tokensBetween(history, before.lastRequest.length) * budget.ratio);
  const samePrefix =
    report.generation === before.generation &&
    pruning.trimmed === before.pruning.trimmed &&
    pruning.cleared === before.pruning.cleared;
  return {
    cacheable: samePrefix ? Math.max(0, report.sent - added) : Math.round(budget.fixed * budget.ratio),
    cacheableUnchanged: Math.max(0, report.received - added),
  };
}

async function write(
  turn: Turn,
  part: Pick<Recording, "chain" | "changes" | "items" | "turn">,
  replyBodies: readonly string[],
): Promise<boolean> {
  const { services, conversation, request } = turn;
  const { history, dialect } = request;
  const { transcripts } = services.settings.storage;
  const textOf = (index: number) => {
    const message = history[index];
    const body = message ? wholeItem(request, message).toString() : replyBodies[index - history.length];
    return body === undefined ? undefined : { dialect: dialect.name, body };
  };
  const leadText =
    transcripts && part.changes.head?.hash && request.systemMessages.length > 0
      ? joinList(request.systemMessages.map(({ bytes }) => bytes)).toString()
      : undefined;
  const leadHash = leadText === undefined ? conversation.systemHash : shortHash(leadText);
  const systemMessages = leadHash === conversation.systemHash ? undefined : leadText;
  const changes = systemMessages === undefined ? part.changes : { ...part.changes, systemHash: leadHash };
  const recording = {
    ...part,
    changes,
    systemMessages,
    conversation,
    dialect: dialect.name,
    textOf: transcripts ? textOf : undefined,
  };
  const written = await services.guard.attempt((store) => store.recorder.record(recording));
  turn.storeFailed ||= !written;
  return written !== undefined;
}
