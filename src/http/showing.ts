import type { Archive } from "../archive/archive.js";
import type { Conversation } from "../history/conversation.js";
import { footprintOfShown } from "../request/footprint.js";
import { Claim } from "../request/memory.js";

const TOO_LARGE =
  "This conversation is too large for this server's heap to show. `pleat conversations export` can write it to a file.";

/** Runs `show`, which reads all of a conversation's messages, where there is the memory for that. */
export async function showing<T>(archive: Archive, conversation: Conversation, show: () => Promise<T>): Promise<T> {
  const claim = new Claim();
  claim.grow(footprintOfShown(await archive.size(conversation)), TOO_LARGE);
  return show().finally(() => claim.release());
}
