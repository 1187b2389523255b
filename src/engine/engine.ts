import type { Budget } from "../context/budget.js";
import type { Carried } from "../context/carried.js";
import type { View } from "../context/view.js";
import type { ReplyMessage } from "../dialects/index.js";
import type { Checkpoint } from "../history/checkpoint.js";
import type { Pruning } from "../history/conversation.js";
import type { CountedHistory } from "../history/message.js";
import { type EstimatedTokens, type ModelTokens, toModelTokens } from "../history/tokens.js";
import type { ModelLimits } from "../models/models.js";
import type { Turn } from "../request/turn.js";

/** What the upstream's refusals have shown so far. */
export interface RetryState {
  refusals: number;
  /** The most that the next try may send, where the figures did not explain the refusal. */
  ceiling?: EstimatedTokens;
  /** Whether to take the ceiling for the model's window, should the try go through. */
  guessing?: boolean;
  outputCap?: ModelTokens;
  /** Only the number of images was refused so far, which is no reason to clip. */
  onlyImages?: boolean;
}

/** What a turn has been through so far. A step that adds to it returns a new one. */
export type TurnState = Readonly<{
  retry?: RetryState | undefined;
  /** It waited for a built-in compaction. */
  waited?: boolean;
  /** A plugin's engine compacted for it. */
  pluginCompacted?: boolean;
  storeFailed?: boolean;
  /** The upstream would not take the signed thinking that the view kept. */
  thinkingRefused?: boolean;
}>;

/** A view, with how it came about. */
export interface Prepared {
  view: View;
  size: EstimatedTokens;
  /** The history as it came, and with the view's edits made. */
  history: CountedHistory;
  shown: CountedHistory;
  budget: Budget;
  limits: ModelLimits;
  checkpoint: Checkpoint | undefined;
  /** Compactions behind the view. */
  generation: number;
  pruning: Pruning;
  degradations: readonly ("digest" | "clipped" | "instructions" | "engine")[];
  /** What the view holds of the folded messages beside the checkpoint. */
  carried: Carried | undefined;
  /** What its quotes take. */
  quoted: EstimatedTokens;
  /** The newest question's quotes lack room. */
  cramped?: boolean | undefined;
  changedByPlugin?: boolean;
  state: TurnState;
  /** Set where the view was planned on the `overcounted` history. Gives the same view with its true sizes. */
  recount?: () => Promise<Prepared>;
}

/** A compaction that the user asked for. `keep` is what stays unfolded. */
export type ManualRequest = { keep: "nothing" | "turn" | "tail"; focus?: string | undefined };

/** `before` and `after` are the view's size. */
export type ManualResult = { before: ModelTokens; window: ModelTokens; state: TurnState } & (
  | { outcome: "compacted"; after: ModelTokens; generation: number; digest: boolean }
  | { outcome: "skipped" | "failed"; reason: string }
);

/** Decides what the model sees. A plugin may replace the built-in one. */
export interface Engine {
  /** The view for the next try. */
  prepare(turn: Turn, state: TurnState): Promise<Prepared>;
  /** The view as it stands, with no compaction started and nothing clipped. */
  inspect(turn: Turn, state: TurnState): Promise<Prepared>;
  /** Set where `inspect` would tell a plugin of the turn. Gives the built-in view, for a request that is no turn. */
  preview?(turn: Turn, state: TurnState): Promise<Prepared>;
  compact(turn: Turn, state: TurnState, request: ManualRequest): Promise<ManualResult>;
  /** Told of each answered turn, before its response ends. It never throws. */
  afterTurn?(turn: Turn, reply: readonly ReplyMessage[]): Promise<void>;
  close?(): Promise<void>;
}

export const modelSize = ({ size, budget }: Pick<Prepared, "size" | "budget">) => toModelTokens(size, budget.ratio);
