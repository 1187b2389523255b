// A successor transcript is a checkpoint and what follows its cut. It is read off the full one, so nothing is stored twice.

import type { Checkpoint } from "../history/checkpoint.js";
import { hasPrefix } from "../history/identity.js";
import { branchOf, type Transcript, type TranscriptMessage } from "../history/transcript.js";

/** OpenClaw's bounds for a message that a channel delivered again. */
const RETRY_WINDOW_MS = 60_000;
const SHORTEST_REPEAT = 24;

/** The checkpoints that started a transcript on the way to this one's, or to the active one. Oldest first. */
export function successorsOf(transcript: Transcript, last?: Checkpoint): Checkpoint[] {
  const branch = last ? branchOf(transcript, last) : transcript.branch;
  return transcript.checkpoints.filter(({ successor, cut, hash }) => successor && hasPrefix(branch, cut, hash));
}

/** A successor's messages: from its cut until the next one takes over. */
export function successorTail(transcript: Transcript, checkpoint: Checkpoint): TranscriptMessage[] {
  const next = successorsOf(transcript, checkpoint).find(({ cut }) => cut > checkpoint.cut);
  return withoutRetries(branchOf(transcript, checkpoint).slice(checkpoint.cut, next?.historyLength));
}

/** A repeat that follows an answer is a new question, and stays. */
function withoutRetries(messages: readonly TranscriptMessage[]): TranscriptMessage[] {
  const unanswered = new Map<string, number>();
  return messages.filter(({ role, text, name, media, createdAt }) => {
    if (role === "assistant") unanswered.clear();
    const words = text.replace(/\s+/g, " ").trim().normalize("NFC").toLowerCase();
    if (role !== "user" || media.length > 0 || words.length < SHORTEST_REPEAT) return true;
    const key = `${name}\n${words}`;
    const before = unanswered.get(key);
    unanswered.set(key, createdAt);
    return before === undefined || createdAt - before > RETRY_WINDOW_MS;
  });
}
