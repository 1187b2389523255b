import { shortHash } from "./identity.js";
import type { ModelTokens } from "./tokens.js";

/** The first `length` messages of a history, by the chain hash of the last. */
export interface Prefix {
  hash: string;
  length: number;
}

export const prefixOf = (chain: readonly { hash: string }[]): Prefix => ({
  hash: chain.at(-1)?.hash ?? "",
  length: chain.length,
});

/** Tool results before `trimmed` keep only their head and end in the view. Those before `cleared` are gone from it. */
export interface Pruning {
  trimmed: number;
  cleared: number;
  /** The chain hash of the last of those messages, since the positions mean nothing on another branch. */
  hash: string;
}

export const UNPRUNED: Pruning = { trimmed: 0, cleared: 0, hash: "" };

/** What the next turn must know of a view, to tell which signed thinking is still valid. */
export interface ViewMark {
  /** Of all that Pleat changed in the prompt, and after a space of the prompt up to its newest signed block. Empty where nothing changed. */
  changes: string;
  /** Signed thinking was left out of the messages before this one. */
  thinkingFrom: number;
}

export const UNCHANGED: ViewMark = { changes: "", thinkingFrom: 0 };

/** Where the transcript has a history whose client dropped messages from it. */
export interface Slide {
  /** The end of the branch that holds them all. The history ends as that branch does. */
  tip: Prefix;
  /** The hash of the last message that the client kept in front of those it dropped. Empty where it kept none. */
  kept: string;
}

/** A label on a tree of messages, with the state of its latest turn. */
export interface Conversation {
  /** A hash of tenant and id. */
  key: string;
  tenant: string;
  id: string;
  /** The person's first words. Empty where there are none, and `null` where no turn has stored them. */
  title: string | null;
  dialect: string;
  model: string;
  /** What its chain starts from: not empty after `/new`. */
  seed: string;
  /** Empty until a message has been stored. */
  firstMessageHash: string;
  /** Of its first request, or a shorter one since. Other people's chats may open with all but its last message. */
  firstRequestLength: number;
  /** The latest history, as its client has it: with the reply, and without. */
  head: Prefix;
  lastRequest: Prefix;
  /** Set with `head`, where that is not stored under its own hashes. */
  slide: Slide | null;
  /** The core of the latest request without an id, where that is not its hash. It finds one whose scaffolding changes. */
  requestCore: string | null;
  /** Of the newest reply in that request, or else of the first reply. It finds a client that slides, or wraps its question. */
  replyMark: string | null;
  /** Compactions behind the latest view. */
  generation: number;
  /** Rises with each checkpoint saved. */
  revision: number;
  /** Of the latest turn. */
  received: ModelTokens;
  sent: ModelTokens;
  window: ModelTokens;
  /** What its summary and memory calls read and wrote in formats 1 to 4, which kept no record of each. */
  spent: { input: ModelTokens; output: ModelTokens };
  pruning: Pruning;
  lastView: ViewMark;
  /** Of its latest prompt, to tell how much of the next a cache can serve. */
  outline: string;
  /** Of the stored system messages. */
  systemHash: string;
  /** The privacy fields of its latest request and those that load its model, as JSON, for a compaction that has no request. */
  routing: string;
  /** The id that `/new` led to, and the id that this one was branched from. */
  restartedAs: string | null;
  branchedFrom: string | null;
  /** Some of its messages were recorded with transcripts off. */
  lacksText: boolean;
  /** Tells it from earlier conversations of the same id: an erasure is of this one only if it is later than this. */
  epoch: number;
  /** Where `/new` started it and it is not stored yet, the key under which all such successors of its id are erased. */
  familyKey?: string | undefined;
  createdAt: number;
  updatedAt: number;
}

export const conversationKey = (tenant: string, id: string) => shortHash(`${tenant}\n${id}`);

/** The id that the client chose, without what `/new` adds to it. */
export const clientIdOf = (id: string) => id.replace(/~[0-9a-f]{16}$/, "");

/** No id holds a line break, so this is no conversation's key. */
export const familyKeyOf = (tenant: string, id: string) => conversationKey(tenant, `${clientIdOf(id)}\n`);

/** A conversation that is not stored yet, under an id that was never erased. */
export function blankConversation(tenant: string, id: string, now = Date.now()): Conversation {
  // biome-ignore format: a list of fields reads better in rows
  return {
    key: conversationKey(tenant, id), tenant, id, title: null, dialect: "chat", model: "", seed: "",
    firstMessageHash: "", firstRequestLength: 0, head: prefixOf([]), lastRequest: prefixOf([]),
    slide: null, requestCore: null, replyMark: null,
    generation: 0, revision: 0, received: 0, sent: 0, window: 0, spent: { input: 0, output: 0 },
    pruning: UNPRUNED, lastView: UNCHANGED, outline: "", systemHash: "", routing: "{}", restartedAs: null, branchedFrom: null,
    lacksText: false, epoch: 0, createdAt: now, updatedAt: now,
  };
}
