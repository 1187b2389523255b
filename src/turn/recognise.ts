// Which stored conversation a request continues, where its client gives no id.
import { randomBytes } from "node:crypto";
import { storedContent } from "../dialects/index.js";
import { blankConversation, type Conversation } from "../history/conversation.js";
import { chain, hasPrefix, shortHash } from "../history/identity.js";
import type { History, Message } from "../history/message.js";
import { examplesEnd, hasReply, isFromApp, isFromPerson } from "../history/origins.js";
import { replyMarks } from "../history/slide.js";
import type { ParsedRequest } from "../request/request.js";
import type { Store } from "../store/store.js";

/** A shorter reply may be another chat's by chance. */
const TELLING_REPLY = 40;
/** Less around a question may be another person's way of asking it. */
const SHORTEST_WRAPPING = 16;
/** How many of a history's earlier requests may be the latest that Pleat saw, and how many items a reply may have. */
const RECENT_REQUESTS = 4;
const LONGEST_REPLY = 64;

const isRealReply = (message: Message) => message.role === "assistant" && !isFromApp(message);
export const tag = (text: string) => Buffer.from(shortHash(text), "base64url").toString("hex", 0, 8);
const randomId = () => `chat-${randomBytes(8).toString("hex")}`;

export async function recognise(store: Store, tenant: string, { history, seed }: ParsedRequest): Promise<Conversation> {
  const lastReply = history.findLast(({ role }) => role === "assistant");
  const continued =
    (lastReply && (await store.conversations.endingAt(tenant, lastReply.hash))) ??
    (await reframed(store, tenant, history)) ??
    (await slidFrom(store, tenant, history)) ??
    (await branchedFrom(store, tenant, history)) ??
    (await unwrapped(store, tenant, history)) ??
    (await reopened(store, tenant, history));
  if (continued) return continued;

  // An id that follows from the history is the same for requests that arrive together.
  const basis = lastReply ? history.at(-1)?.hash : seed;
  const derived = basis ? await store.conversations.getOrBlank(tenant, `chat-${tag(basis)}`) : undefined;
  const free = derived && (derived.firstMessageHash === "" || derived.lastRequest.hash === basis);
  return free ? derived : blankConversation(tenant, randomId());
}

/** The conversation whose latest request this one repeats or goes on from, with other scaffolding. */
async function reframed(store: Store, tenant: string, history: History): Promise<Conversation | undefined> {
  const [examples, replied] = [examplesEnd(history), history.findLastIndex(isRealReply)];
  if (replied < examples) return undefined;
  // An app may add a reply of its own, so the one that Pleat relayed need not be the last.
  const ends = history.flatMap((message, at) => {
    const next = history[at + 1];
    return at >= examples && (!next || (isRealReply(next) && !isRealReply(message))) ? [at + 1] : [];
  });
  for (const end of ends.slice(-RECENT_REQUESTS).reverse()) {
    const { core = "", hash } = history[end - 1] ?? {};
    const others = await store.conversations.askedWith(tenant, core);
    const reply = history.slice(end, end + LONGEST_REPLY);
    const replyCore = core !== hash && reply.findLast(isRealReply)?.core;
    const plain = replyCore ? await store.conversations.endingAt(tenant, replyCore) : undefined;
    // Many people open with the same words or examples, and what sets them apart may have been taken for scaffolding.
    const asked = history.slice(examples, end);
    const endsInQuestion = end === history.length && asked.findLast((one) => !isFromApp(one))?.role === "user";
    const isOpening = ({ lastRequest, firstRequestLength }: Conversation) =>
      !asked.some(isRealReply) || (endsInQuestion && lastRequest.length <= firstRequestLength);
    const other = others.find((one) => answeredWith(one, reply)) ?? plain ?? others.find((one) => !isOpening(one));
    if (other) return other;
  }
  return undefined;
}

/** Whether these messages open with the reply to the conversation's latest request. */
function answeredWith({ lastRequest, head }: Conversation, messages: History): boolean {
  const reply = messages.slice(0, head.length - lastRequest.length);
  return (
    reply.length > 0 &&
    reply.reduce((hash, { fingerprint }) => chain(hash, fingerprint), lastRequest.hash) === head.hash
  );
}

/** The conversation of one exchange, whose question was wrapped in retrieved text and now comes back bare. */
async function unwrapped(store: Store, tenant: string, [asked, reply]: History): Promise<Conversation | undefined> {
  if (!asked || reply?.role !== "assistant") return undefined;
  for (const other of await store.conversations.marked(tenant, [reply.fingerprint]))
    if (await wasWrapped(store, other, asked)) return other;
  return undefined;
}

/** The conversation that is still at this history's opening, but for scaffolding, where the client has changed its reply. */
async function reopened(store: Store, tenant: string, history: History): Promise<Conversation | undefined> {
  const examples = examplesEnd(history);
  const replied = history.findIndex((message, at) => at >= examples && isRealReply(message));
  const core = history[replied - 1]?.core;
  // With more requests since, that opening may be examples.
  if (!core || history.slice(replied).filter(isFromPerson).length > 1) return undefined;
  return (await store.conversations.askedWith(tenant, core))[0];
}

async function wasWrapped(store: Store, other: Conversation, { text }: Message): Promise<boolean> {
  const stored = await store.transcripts.message(other, other.lastRequest.hash);
  const sent = (stored && storedContent(stored)?.text) ?? "";
  return text.trim() !== "" && sent.length >= text.length + SHORTEST_WRAPPING && sent.includes(text.trim());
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
  if (shared < opening) return (await lacksOnlyEnding(store, other, history, shared)) ? other : undefined;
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
async function lacksOnlyEnding(store: Store, other: Conversation, history: History, shared: number) {
  const { firstRequestLength: opening, lastRequest } = other;
  const [next, reply] = history.slice(shared);
  if (lastRequest.length !== opening) return false;
  if (next?.role === "assistant") {
    // A prefill or a note, with which this request ends too.
    const asked = history.findLastIndex((message) => message.role !== "assistant" && !isFromApp(message)) + 1;
    return history[shared - 1]?.role !== "assistant" && asked > shared && opening - shared === history.length - asked;
  }
  // The question was wrapped in retrieved text, so only its reply comes back as it was.
  if (!next || !reply || opening - shared !== 1 || !answeredWith(other, history.slice(shared + 1))) return false;
  return reply.text.length >= TELLING_REPLY || wasWrapped(store, other, next);
}
