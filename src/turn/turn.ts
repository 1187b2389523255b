import type { Logger } from "pino";
import type { CheckpointCache } from "../compaction/checkpoint/cache.js";
import type { Compactor } from "../compaction/jobs/compactor.js";
import type { Scheduler } from "../compaction/summary/scheduler.js";
import type { Settings } from "../config/settings.js";
import type { Budget } from "../context/budget.js";
import type { Dialect } from "../dialects/dialect.js";
import type { Engine } from "../engine/engine.js";
import type { ApiError } from "../errors.js";
import type { Checkpoint } from "../history/checkpoint.js";
import type { Conversation, Pruning } from "../history/conversation.js";
import type { ModelLimits, Models } from "../models/models.js";
import type { QuoteFinder } from "../recall/quotes.js";
import type { RequestReader } from "../request/reader.js";
import type { ParsedRequest, View } from "../request/request.js";
import type { StoreGuard } from "../store/guard.js";
import type { Leaser } from "../store/leases.js";
import type { Metrics } from "../telemetry/metrics.js";
import type { Count } from "../tokens/counter.js";
import type { UpstreamClient } from "../upstream/client.js";
import type { HeaderMap } from "../upstream/headers.js";
import type { Sender, Target, UrlParts } from "../upstream/target.js";
import type { Hints } from "./hints.js";

export interface Services {
  settings: Settings;
  metrics: Metrics;
  count: Count;
  guard: StoreGuard;
  leaser: Leaser;
  reader: RequestReader;
  client: UpstreamClient;
  models: Models;
  scheduler: Scheduler;
  checkpoints: CheckpointCache;
  compactor: Compactor;
  quotes: QuoteFinder;
  hints: Hints;
  engine: Engine;
}

export interface Caller extends Sender {
  tenant: string;
  /** It may spend the provider keys in the config, and read what is stored for its tenant. */
  trusted: boolean;
  /** It is one named tenant among others who may spend the same provider keys. */
  sharesKeys: boolean;
}

/** A request as it arrived. */
export interface ClientCall {
  caller: Caller;
  dialect: Dialect;
  place: UrlParts;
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
  arrivedAt: number;
  signal: AbortSignal;
  log: Logger;
}

/** The client's end of a request. */
export interface ResponseWriter {
  /** If a stream's wait lasts, sends these headers early and keeps the connection alive. */
  expectWait(headers: () => HeaderMap, errorFrame: (error: ApiError) => string): void;
  /** Whether that has happened, which fixes the status at 200. */
  readonly early: boolean;
  head(status: number, headers: HeaderMap): void;
  /** Gives a promise only where the client is behind. */
  write(chunk: Buffer | string): Promise<void> | undefined;
  end(chunk?: Buffer | string): void;
  /** Ends the connection so that the client sees the response as broken. */
  break(): void;
}

export type Degradation = "digest" | "clipped" | "store" | "engine";

/** A request whose conversation is known. */
export interface Turn {
  services: Services;
  call: ClientCall;
  request: ParsedRequest;
  target: Target;
  conversation: Conversation;
  /** Something like a title request under the conversation's id, which leaves its state alone. */
  isSideCall: boolean;
  /** When waiting for summaries ends. */
  deadline: number;
  /** Called before the request starts to wait for a summary. */
  waiting(): void;
  waited: boolean;
  storeFailed: boolean;
}

/** What the upstream's refusals have shown so far. */
export interface RetryState {
  refusals: number;
  /** The most that the next try may send, in estimated tokens, where the figures did not explain the refusal. */
  ceiling: number | undefined;
  /** Whether to take the ceiling for the model's window, should the try go through. */
  guessing: boolean;
  outputCap: number | undefined;
}

/** A view, with how it came about. */
export interface Prepared {
  view: View;
  /** In estimated tokens. */
  size: number;
  budget: Budget;
  limits: ModelLimits;
  checkpoint: Checkpoint | undefined;
  /** Compactions behind the view. */
  generation: number;
  pruning: Pruning;
  clipped: boolean;
  /** Set where `size` is still an upper bound: gives the same view, counted. */
  exact?: () => Promise<Prepared>;
  /** Set where a plugin's engine made the view: whether it compacted for this turn, changed the messages, or failed. */
  foreign?: { compacted: boolean; changed: boolean; failed: boolean };
}
