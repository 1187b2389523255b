import type { Context } from "hono";
import type { Archive } from "../archive/archive.js";
import type { Conversation } from "../history/conversation.js";
import { BODY_COPIES, footprintOfShown } from "../request/footprint.js";
import { Claim } from "../request/memory.js";

const TOO_LARGE =
  "This conversation is too large for this server's heap to show. `pleat conversations export` can write it to a file.";
const REQUEST_TOO_LARGE =
  "This request is too large for this server's memory to give. `pleat conversations show ID --turn N` can print it.";

/** Runs `show`, which reads all of a conversation's messages, where there is the memory for that. */
export async function showing<T>(archive: Archive, conversation: Conversation, show: () => Promise<T>): Promise<T> {
  const claim = new Claim();
  claim.grow(footprintOfShown(await archive.size(conversation)), TOO_LARGE);
  return show().finally(() => claim.release());
}

/** Answers with the body that the turn in the route's `n` sent upstream. */
export async function recordedRequest(c: Context, archive: Archive, conversation: Conversation): Promise<Response> {
  const turn = await archive.turns.numbered(conversation, c.req.param("n") ?? "");
  const claim = new Claim();
  const take = (bytes: number) => claim.grow({ passing: bytes, buffers: bytes * BODY_COPIES }, REQUEST_TOO_LARGE);
  const body = await archive.turns.request(conversation, turn, take).finally(() => claim.release());
  return c.body(new Uint8Array(body), 200, { "content-type": "application/json", "x-content-type-options": "nosniff" });
}
