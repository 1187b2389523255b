import { shortHash } from "./identity.js";
import type { EstimatedTokens, ModelTokens } from "./tokens.js";

/** Why a checkpoint was made. */
export type Trigger = "ahead" | "threshold" | "overflow" | "bytes" | "manual" | "upgrade";

export const PART_KINDS = ["summary", "notes", "ledger"] as const;
export type CheckpointPart = readonly [kind: (typeof PART_KINDS)[number], from: number, to: number];

/** The folded part of a history. Immutable, so the provider's prompt cache keeps working. */
export interface Checkpoint {
  id: string;
  /** How many messages it replaces, and the chain hash of the last. */
  cut: number;
  hash: string;
  /** Where it was fitted to other scaffolding that moves no message, the hash that it was made for. It is not stored. */
  storedHash?: string | undefined;
  /** The core of those messages, by which it fits other scaffolding too. Unset, its text may hold some of its own. */
  core?: string | undefined;
  /** The hashes of the frames outside that core which it was made from. It fits only a history that has them. */
  framesRead?: readonly string[] | undefined;
  /** A `digest` has messages that no model has summarised. A `draft` only saves finished chunks. */
  kind: "summary" | "digest" | "draft";
  trigger: Trigger;
  /** The conversation that it binds, where it is or builds on a manual one. */
  boundTo: string | undefined;
  /** Where its summary has read more than the core: its conversation's key, and a hash of that prompt, or "" for several. */
  readFor?: string | undefined;
  readPrompt?: string | undefined;
  /** The core of that conversation's last request then. A history that parts from it sooner is someone else's. */
  readAt?: string | undefined;
  /** How many compactions lead to it, itself included. */
  generation: number;
  /** The model's prose, and how many messages that covers. */
  summary: string;
  summarised: number;
  /** The core of those, for the same purpose. */
  summarisedCore?: string | undefined;
  notes: readonly string[];
  /** What the model gets in place of the messages. */
  text: string;
  tokens: EstimatedTokens;
  /** Which stretches of `text` a model wrote, and which code kept. Older and foreign checkpoints do not say. */
  parts?: readonly CheckpointPart[] | undefined;
  /** The window that it was planned for, and the tokens set aside for the text, when it was made. */
  window: ModelTokens;
  allowance: EstimatedTokens;
  /** The room for what is carried past it, which stays the same while the token ratio drifts. */
  carryRoom?: EstimatedTokens | undefined;
  /** The length and tokens of the history that it was made from. */
  historyLength: number;
  tokensBefore: EstimatedTokens;
  /** The same history with this checkpoint, and the model's tokens for each of these. Older and foreign ones do not say. */
  tokensAfter?: EstimatedTokens | undefined;
  ratio?: number | undefined;
  /** Why a digest has no summary: the cause that its last call gave, or why there was none. */
  failure?: string | undefined;
  /** The memory flush gave up. */
  flushFailed: boolean;
  /** A digest for a client that keeps breaking its prefix. It lives in memory only. */
  fleeting: boolean;
  /** The id of the transcript that starts here, where `truncateAfterCompaction` is on. */
  successor: string | undefined;
  createdAt: number;
}

/** Never starts with a dash, which a command line would take for a flag. */
export function checkpointId(basis: string): string {
  return shortHash(basis).replace(/^-/, "_");
}
