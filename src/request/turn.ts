import type { Logger } from "pino";
import type { Dialect } from "../dialects/dialect.js";
import type { Conversation } from "../history/conversation.js";
import type { Arrival, Target } from "../upstream/target.js";
import type { Claim } from "./memory.js";
import type { ParsedRequest } from "./request.js";

/** A turn's request as it arrived. */
export interface ClientCall extends Arrival {
  dialect: Dialect;
  /** As sent, and decompressed. */
  raw: Buffer;
  body: Buffer;
  /** The client's conversation id. */
  label: string | undefined;
  compaction: "auto" | "off" | "force";
  /** The request holds only new messages. */
  stored: boolean;
  /** The seed of the stored messages that Pleat has put in front. */
  seed?: string;
  /** Their conversation as it was read, so that an erasure since then keeps them from being stored again. */
  conversation?: Conversation;
  /** The memory that it may take. */
  claim: Claim;
  arrivedAt: number;
  log: Logger;
}

/** A request whose conversation is known. It never changes: each step returns what it did. */
export interface Turn {
  readonly call: ClientCall;
  readonly request: ParsedRequest;
  readonly target: Target;
  readonly conversation: Conversation;
  /** Something like a title request under the conversation's id, which leaves its state alone. */
  readonly isSideCall: boolean;
  /** When waiting for summaries ends. */
  readonly deadline: number;
  /** To be called before a wait that may be long, so that a stream is kept alive. */
  readonly onWait: () => void;
}
