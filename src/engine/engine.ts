import type { Content } from "../history/message.js";
import type { Prepared, RetryState, Turn } from "../turn/turn.js";

export interface ManualRequest {
  /** What stays unfolded. */
  keep: "nothing" | "turn" | "tail";
  focus: string | undefined;
}

/** `before` and `after` are the view's size in the model's tokens. */
export type ManualResult =
  | { outcome: "compacted"; before: number; after: number; window: number; generation: number; digest: boolean }
  | { outcome: "skipped" | "failed"; reason: string; before: number; window: number };

/** Decides what the model sees. The built-in one is `legacy`; a plugin may supply another. */
export interface Engine {
  /** The view for one try. Under `pressure` the upstream has refused the one before. */
  prepare(turn: Turn, retry: RetryState | undefined): Promise<Prepared>;
  /** The view as it stands, with no compaction started and nothing clipped. */
  inspect(turn: Turn, retry?: RetryState): Promise<Prepared>;
  /** A compaction that the user asked for. */
  compact(turn: Turn, request: ManualRequest): Promise<ManualResult>;
  /** Told of each answered turn, before its response ends. It never throws. */
  afterTurn?(turn: Turn, reply: readonly Content[]): Promise<void>;
  close?(): Promise<void>;
}
