import type { Budget } from "../context/budget.js";
import type { Dialect, Fields } from "../dialects/dialect.js";
import type { Presented } from "../history/audience.js";
import type { Checkpoint, Trigger } from "../history/checkpoint.js";
import type { Conversation } from "../history/conversation.js";
import type { Content, CountedHistory } from "../history/message.js";
import type { EstimatedTokens, ModelTokens } from "../history/tokens.js";
import type { OwnCall } from "../history/turn-record.js";
import type { Target } from "../upstream/target.js";

/** One compaction to carry out. It is plain data, so a job that outlives its turn holds on to nothing else of it. */
export interface CompactionRequest extends Presented {
  conversation: Conversation;
  history: CountedHistory;
  /** The checkpoint that the view has now, and all that were known when the request was made. */
  base: Checkpoint | undefined;
  known: readonly Checkpoint[];
  cut: number;
  trigger: Trigger;
  focus?: string | undefined;
  budget: Budget;
  dialect: Dialect;
  fields: Fields;
  /** The turn's own model, then those to ask for the summary, in order, and for the memory flush. */
  target: Target;
  summarisers: readonly Target[];
  flusher: Target;
  /** The memory that the history was admitted with, which a job keeps until it ends. */
  claim: { keep(): () => void };
}

/** A view up to the cut, in the bytes that the provider has cached. */
export interface CachedPrefix {
  /** The request's members that are part of its prompt, and the items of its list. */
  shell: Buffer;
  items: Buffer;
  tokens: EstimatedTokens;
  /** What the client lets the model reason, which an output cap must exceed. */
  thinkingBudget: ModelTokens;
  /** Those in the system text and tools, to keep out of the answer. */
  credentials: readonly string[];
  lastRole: Content["role"];
  /** The client's mark from after the cut. A cache that goes by marks finds nothing without one. */
  cacheMark: Content["cacheMark"];
}

/** What a job needs of its turn. Each is called at once or never, so that no job holds on to the turn. */
export interface TurnAccess {
  /** Stores the messages to be folded, and says whether that worked. */
  storeOriginals(): Promise<boolean>;
  /** Gives no promise where it is known at once that the summariser is to read a transcript. */
  cachedPrefix(): Promise<CachedPrefix | undefined> | undefined;
}

/** A request whose history and focus hold no credential, with the means to keep them out of what a model writes. */
export type MaskedRequest = CompactionRequest & { mask(text: string): string };

/** What the model calls of one job share. */
export interface JobContext {
  /** Whose limit on calls at once they count against. */
  account: string;
  signal: AbortSignal;
  /** Those that have been made so far. */
  calls: OwnCall[];
}

/** Notes that the answer to the latest summary call was not taken. */
export function rejectSummary({ calls }: JobContext, flaw: string): void {
  const call = calls.findLast(({ purpose }) => purpose === "summary");
  if (call) call.failure ??= flaw;
}

/** A summary, and how many messages it covers. */
export type Progress = Pick<Checkpoint, "summary" | "summarised">;
