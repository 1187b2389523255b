import { transcriptMessage } from "../dialects/index.js";
import type { Conversation } from "../history/conversation.js";
import type { FrameReader } from "../history/frames.js";
import { TITLE_REACH, titleOf } from "../history/title.js";
import { branchTo } from "../history/transcript.js";
import type { Store } from "../store/store.js";
import { traced } from "./traced.js";

/** The opening is read up to this size, which leaves out only a message with large attachments. */
const MOST_BYTES = 2_000_000;

/** For a conversation whose title no turn has stored: an import, a branch, or one from formats 1 to 4. */
export async function titleFromStore({ transcripts }: Store, frames: FrameReader, conversation: Conversation) {
  const links = await transcripts.opening(conversation, TITLE_REACH);
  let bytes = 0;
  const hashes = branchTo(links, links.at(-1)?.hash ?? "").flatMap((link) => {
    bytes += link.bytes;
    return bytes <= MOST_BYTES ? link.hash : [];
  });
  const rows = hashes.length > 0 ? await transcripts.messages(conversation, hashes) : [];
  const messages = rows.flatMap((stored) => transcriptMessage(stored) ?? []);
  return titleOf(await traced(frames, messages, conversation.seed));
}
