import { carriedPast } from "../context/carried.js";
import { openingOf } from "../context/view.js";
import { chat } from "../dialects/chat/index.js";
import { storedAs, systemMessagesAs } from "../dialects/index.js";
import { ApiError } from "../errors.js";
import type { Checkpoint } from "../history/checkpoint.js";
import type { FrameReader } from "../history/frames.js";
import {
  type ImportedLine,
  latestHistory,
  messagesAt,
  type Transcript,
  type TranscriptMessage,
} from "../history/transcript.js";
import { encode, joinList, withMembers } from "../json/bytes.js";
import { foldedSessionOf, sessionOf } from "../openclaw/session-writer.js";
import { successorTail } from "../openclaw/successors.js";
import { traced } from "./traced.js";

export interface Selection {
  /** A checkpoint's id, for the messages to resume from, or a successor transcript's. Unset: the full history. */
  at?: string | undefined;
  /** A Chat Completions request in place of a session. */
  json?: boolean | undefined;
}

/** By its id, the start of that, or `latest`. */
export function checkpointNamed({ checkpoints, branch }: Transcript, name: string): Checkpoint {
  const latest = checkpoints.filter(({ cut, hash }) => branch[cut - 1]?.hash === hash).slice(-1);
  const named = checkpoints.filter(({ id, successor }) => name !== "" && (id.startsWith(name) || successor === name));
  const [found, other] = name === "latest" ? latest : named;
  if (found && !other) return found;
  const problem = other ? "Several checkpoints start with this id" : "This conversation has no such checkpoint";
  const message = `${problem}. It has: ${checkpoints.map(({ id }) => id).join(", ") || "none"}.`;
  throw new ApiError(404, "checkpoint_not_found", message);
}

export async function exportOf(
  transcript: Transcript,
  imported: readonly ImportedLine[],
  { at, json }: Selection,
  frames: FrameReader,
): Promise<string> {
  const { conversation, branch, systemMessages } = transcript;
  if (branch.length < conversation.head.length) {
    const message = "This conversation's messages were not stored, as pleat.transcripts was off.";
    throw new ApiError(409, "nothing_stored", message);
  }
  const checkpoint = at === undefined ? undefined : checkpointNamed(transcript, at);
  const kept = (from: Checkpoint) =>
    from.successor === at ? successorTail(transcript, from) : messagesAt(transcript, from).slice(from.cut);
  if (!json)
    return checkpoint ? foldedSessionOf(transcript, checkpoint, kept(checkpoint)) : sessionOf(transcript, imported);

  const items = checkpoint
    ? await viewAt(transcript, checkpoint, kept(checkpoint), frames)
    : storedAs(chat, latestHistory(transcript.messages, conversation));
  const messages = joinList([...systemMessagesAs(chat, systemMessages), ...items]);
  return `${withMembers(Buffer.from("{}"), { model: conversation.model, messages })}\n`;
}

/** The checkpoint with what is carried past it, system messages unclipped, and then `tail`. */
async function viewAt(
  transcript: Transcript,
  checkpoint: Checkpoint,
  tail: readonly TranscriptMessage[],
  frames: FrameReader,
) {
  const { cut, historyLength, carryRoom = checkpoint.allowance } = checkpoint;
  const stored = messagesAt(transcript, checkpoint);
  const history = await traced(frames, stored, transcript.conversation.seed);
  const carried = carriedPast(history, cut, historyLength, carryRoom);
  const itemsAt = (places: readonly number[]) =>
    storedAs(
      chat,
      places.flatMap((at) => stored[at] ?? []),
    );
  const items = storedAs(chat, tail);
  const own = (tail[0]?.role === "user" && items.shift()) || encode({ role: "user", content: "" });
  const opener = carried.attachments.length > 0 ? chat.attach(own, itemsAt(carried.attachments)) : own;
  const opening = openingOf({ carried }, history, checkpoint);
  return [...itemsAt(carried.messages.map(({ at }) => at)), chat.prepend(opener, opening), ...items];
}
