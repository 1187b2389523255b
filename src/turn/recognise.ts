// Which stored conversation a request continues, where its client gives no id.
import { randomBytes } from "node:crypto";
import { blankConversation, type Conversation } from "../history/conversation.js";
import { chain, hasPrefix, shortHash } from "../history/identity.js";
import type { History } from "../history/message.js";
import { replyMarks } from "../history/slide.js";
import type { ParsedRequest } from "../request/request.js";
import type { Store } from "../store/store.js";

/** A shorter reply may be another chat's by chance. */
const TELLING_REPLY = 40;

export const hasReply = (history: History, end = history.length) =>
  history.some(({ role }, index) => role === "assistant" && index < end);
export const tag = (text: string) => Buffer.from(shortHash(text), "base64url").toString("hex", 0, 8);
const randomId = () => `chat-${randomBytes(8).toString("hex")}`;

export async function recognise(store: Store, tenant: string, { history, seed }: ParsedRequest): Promise<Conversation> {
  const lastReply = history.findLast(({ role }) => role === "assistant");
  const continued =
    (lastReply && (await store.conversations.endingAt(tenant, lastReply.hash))) ??
    (await slidFrom(store, tenant, history)) ??
    (await branchedFrom(store, tenant, history));
  if (continued) return continued;

  // An id that follows from the history is the same for requests that arrive together.
  const basis = lastReply ? history.at(-1)?.hash : seed;
  const derived = basis ? await store.conversations.getOrBlank(tenant, `chat-${tag(basis)}`) : undefined;
  const free = derived && (derived.firstMessageHash === "" || derived.lastRequest.hash === basis);
  return free ? derived : blankConversation(tenant, randomId());
}

/** The conversation whose newest messages the history repeats, without older ones. */
async function slidFrom(store: Store, tenant: string, history: History): Promise<Conversation | undefined> {
  const { placement } = store.recorder;
  for (const other of await store.conversations.marked(tenant, replyMarks(history))) {
    const overlap = await placement.overlap(other, history, await placement.storedLength(other, history));
    if (overlap && overlap.onto.length > other.firstRequestLength) return other;
  }
  return undefined;
}

/**
 * The conversation of which the history is a retry, a regeneration or an edit. All that a first request holds may
 * be examples with which an app opens everyone's chat, so sharing less than the whole of it shows nothing.
 */
async function branchedFrom(store: Store, tenant: string, history: History): Promise<Conversation | undefined> {
  // An opening message is a new chat, however many others opened the same way.
  const near = history.length > 1 ? await store.conversations.closest(tenant, history) : undefined;
  if (!near) return undefined;
  const { conversation: other, shared, alone } = near;
  const { firstRequestLength: opening, lastRequest } = other;
  if (shared < opening) return lacksOnlyEnding(other, history, shared) ? other : undefined;
  if (history.slice(opening, shared).some(({ role }) => role !== "assistant")) return other;

  const atOpening = hasPrefix(history, opening, lastRequest.hash);
  if (shared === opening) {
    if (!atOpening || (history.length === shared && !hasReply(history))) return undefined;
    // After a mere greeting, exchanges that Pleat did not relay may be examples too.
    const unseen = history.filter(
      ({ role }, at) => at > shared && role === "user" && history[at - 1]?.role === "assistant",
    );
    return unseen.length > 1 && !hasReply(history, shared) ? { ...other, firstRequestLength: history.length } : other;
  }
  // Two people who open with the same words pass for a regeneration, until the second goes on from their own reply.
  return atOpening || (alone && (await store.recorder.placement.goesOnFrom(other, history.slice(0, shared))))
    ? other
    : undefined;
}

/** Whether the history goes on from the other's only request, of which the end was for that one turn. */
function lacksOnlyEnding(
  { firstRequestLength: opening, lastRequest, head }: Conversation,
  history: History,
  shared: number,
) {
  const [next, reply] = history.slice(shared);
  if (lastRequest.length !== opening) return false;
  if (next?.role === "assistant") {
    // A prefill or a note, with which this request ends too.
    const asked = history.findLastIndex(({ role }) => role === "user" || role === "tool") + 1;
    return history[shared - 1]?.role !== "assistant" && asked > shared && opening - shared === history.length - asked;
  }
  // The question was wrapped in retrieved text, so only its reply comes back as it was.
  const isTelling = reply !== undefined && reply.text.length >= TELLING_REPLY;
  return opening - shared === 1 && isTelling && chain(lastRequest.hash, reply.fingerprint) === head.hash;
}
