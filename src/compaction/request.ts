import type { Budget } from "../context/budget.js";
import type { Dialect } from "../dialects/dialect.js";
import type { Checkpoint, Trigger } from "../history/checkpoint.js";
import type { Conversation } from "../history/conversation.js";
import type { History } from "../history/message.js";
import type { Target } from "../upstream/target.js";

/** One compaction to carry out. */
export interface CompactionRequest {
  conversation: Conversation;
  history: History;
  /** The checkpoint that the view has now, and all that were known when the order was made. */
  base: Checkpoint | undefined;
  known: readonly Checkpoint[];
  cut: number;
  trigger: Trigger;
  focus?: string | undefined;
  budget: Budget;
  dialect: Dialect;
  /** The request's own model, then those to ask for the summary, in order, and for the memory flush. */
  target: Target;
  summarisers: readonly Target[];
  flusher: Target;
  /** Stores the original messages, and says whether that worked. */
  commit(): Promise<boolean>;
}

/** A summary, and how many messages it covers. */
export interface Progress {
  summary: string;
  summarised: number;
}
