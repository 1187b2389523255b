// Stored messages as a request's reader would see them.
import type { Checkpoint } from "../history/checkpoint.js";
import { fittedTo } from "../history/core.js";
import type { FrameReader } from "../history/frames.js";
import { fingerprintOf, hasPrefix } from "../history/identity.js";
import { type CountedHistory, type CountedMessage, messageOf } from "../history/message.js";
import { Tracer } from "../history/tracer.js";
import type { Transcript, TranscriptMessage } from "../history/transcript.js";
import { paced } from "../pace.js";

/** A branch with its spans and cores. It has no bytes and no token counts. */
export async function traced(
  frames: FrameReader,
  branch: readonly TranscriptMessage[],
  seed: string,
): Promise<CountedHistory> {
  const history: CountedMessage[] = [];
  await traceOnto(history, frames, branch, seed);
  return history;
}

/** Adds the messages that follow a history to it. */
export function traceOnto(
  history: CountedMessage[],
  frames: FrameReader,
  messages: readonly TranscriptMessage[],
  seed: string,
): Promise<void> {
  const tracer = new Tracer(frames, history, seed);
  return paced(messages, (stored) => {
    const [fingerprint, { hash, position }] = [fingerprintOf(stored), stored];
    const { spans, core } = tracer.trace(stored, fingerprint, hash);
    const place = { fingerprint, hash, core, ordinal: position, from: 0, to: 0, piece: 0, pieces: 1 };
    history.push(messageOf(stored, place, 0, spans));
  });
}

/** New scaffolding starts a new branch, and the checkpoints that serve it are shown on it. */
export async function onActiveBranch(
  frames: FrameReader,
  { conversation, branch, checkpoints }: Transcript,
): Promise<Checkpoint[]> {
  if (checkpoints.every(({ core, cut, hash }) => !core || hasPrefix(branch, cut, hash))) return checkpoints;
  const history = await traced(frames, branch, conversation.seed);
  return checkpoints.map((checkpoint) => fittedTo(history, checkpoint) ?? checkpoint);
}
