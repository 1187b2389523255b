import type { Checkpoint } from "./checkpoint.js";
import type { Conversation } from "./conversation.js";
import { groupStarts } from "./groups.js";
import type { Content } from "./message.js";

/** JSON in the wire format of that name. */
export type StoredJson = Record<"dialect" | "body", string>;
export type TreePlace = { hash: string; parent: string | null; position: number };
/** With the size of its stored JSON. */
export type SizedLink = TreePlace & { bytes: number };
export type TranscriptMessage = Content & StoredJson & TreePlace & { createdAt: number };

/** All that is stored of one conversation. */
export interface Transcript {
  conversation: Conversation;
  /** The leading system messages, as a JSON list. */
  systemMessages: StoredJson | undefined;
  /** Of every branch, each after its parent. Empty where transcripts are off. */
  messages: TranscriptMessage[];
  /** The active branch. */
  branch: TranscriptMessage[];
  /** Oldest first. */
  checkpoints: Checkpoint[];
}

/** A line of an imported session, kept as it came. */
export interface ImportedLine {
  body: string;
  /** The message that the line is or follows. */
  hash: string | null;
  /** The message or checkpoint that it stands for, which an export therefore does not write again. */
  mark: string | null;
}

/** The messages from the root to `head`. */
export function branchTo<T extends TreePlace>(messages: readonly T[], head: string): T[] {
  const byHash = new Map(messages.map((message) => [message.hash, message]));
  const branch: T[] = [];
  for (let at = byHash.get(head); at; at = byHash.get(at.parent ?? "")) branch.push(at);
  return branch.reverse();
}

/** The branch that a conversation's latest turn lies on. */
export function activeBranch<T extends TreePlace>(messages: readonly T[], { head, slide }: Conversation): T[] {
  return branchTo(messages, (slide?.tip ?? head).hash);
}

/** The history of a conversation's latest turn, with its reply: the active branch, less what its client dropped. */
export function latestHistory<T extends TreePlace>(messages: readonly T[], conversation: Conversation): T[] {
  const { head, slide } = conversation;
  const branch = activeBranch(messages, conversation);
  if (!slide) return branch;
  const kept = branchTo(messages, slide.kept);
  return [...kept, ...branch.slice(kept.length - head.length)];
}

export const branchOf = (transcript: Transcript, { hash }: Checkpoint) => branchThrough(transcript, hash);

/** The branch that a message lies on: the active one, else the longest. */
export function branchThrough({ branch, messages }: Transcript, hash: string): TranscriptMessage[] {
  if (branch.some((message) => message.hash === hash)) return branch;
  const below = new Set([hash]);
  for (const message of messages) if (below.has(message.parent ?? "")) below.add(message.hash);
  return branchTo(messages, [...below].at(-1) ?? hash);
}

/** The messages as they stood at a checkpoint: the request that it was made for, and the reply with its results. */
export function messagesAt(transcript: Transcript, checkpoint: Checkpoint): TranscriptMessage[] {
  const branch = branchOf(transcript, checkpoint);
  const asked = checkpoint.historyLength;
  if (branch[asked]?.role !== "assistant") return branch.slice(0, asked);
  return branch.slice(
    0,
    groupStarts(branch).find((start) => start > asked),
  );
}
