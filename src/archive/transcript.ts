import { storedContent } from "../dialects/index.js";
import type { Checkpoint } from "../history/checkpoint.js";
import type { Conversation } from "../history/conversation.js";
import { groupStarts } from "../history/groups.js";
import type { Content } from "../history/message.js";
import { paced } from "../pace.js";
import type { Entry } from "../store/schema.js";
import type { Store } from "../store/store.js";
import { branchTo } from "../store/transcripts.js";

/** A stored message, with what it says. */
export type TranscriptMessage = Content & Entry & { dialect: string; body: string };

/** All that is stored of one conversation. */
export interface Transcript {
  conversation: Conversation;
  /** The leading system messages, as a JSON list. */
  systemMessages: { dialect: string; body: string } | undefined;
  /** Of every branch, each after its parent. Empty where transcripts are off. */
  messages: TranscriptMessage[];
  /** The active branch. */
  branch: TranscriptMessage[];
  /** Oldest first. */
  checkpoints: Checkpoint[];
}

export async function loadMessages(store: Store, conversation: Conversation): Promise<TranscriptMessage[]> {
  const messages: TranscriptMessage[] = [];
  await paced(await store.transcripts.messages(conversation), ({ dialect, body, ...entry }) => {
    const content = storedContent({ dialect, body });
    if (content && dialect !== null && body !== null) messages.push({ ...content, ...entry, dialect, body });
  });
  return messages;
}

export async function loadTranscript(store: Store, conversation: Conversation): Promise<Transcript> {
  const messages = await loadMessages(store, conversation);
  return {
    conversation,
    systemMessages: await store.transcripts.systemMessages(conversation),
    messages,
    branch: branchTo(messages, conversation.head.hash),
    checkpoints: await store.checkpoints.of(conversation),
  };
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
