import type { Logger } from "pino";
import { causeOf } from "../../errors.js";
import type { Conversation } from "../../history/conversation.js";
import { calledModel, type OwnCall } from "../../history/turn-record.js";
import type { Metrics } from "../../telemetry/metrics.js";
import type { UpstreamClient } from "../../upstream/client.js";
import { type EmbeddingModel, embedOnce, embedWithin, NoVectors } from "./embeddings.js";
import type { Vector } from "./vector.js";

/** The default limit of Hugging Face's server, and below that of most. */
const BATCH = 32;
const FIRST_REST_MS = 5000;
const LONGEST_REST_MS = 300_000;

export interface EndpointDeps {
  client: UpstreamClient;
  metrics: Metrics;
  log: Logger;
  /** Stores what calls have cost a conversation. Nothing waits for that. */
  record(conversation: Conversation, calls: readonly OwnCall[]): void;
}

/** Whose texts are embedded, and by what. */
type Job = { conversation: Conversation; model: EmbeddingModel };

/** How one embedding model has been answering one account. */
export class Endpoint {
  readonly limits = { batch: BATCH };
  /** The latest question outlasted its wait, so the next is not waited for. */
  slow = false;
  #failures = 0;
  #restsUntil = 0;

  constructor(private readonly deps: EndpointDeps) {}

  /** It has failed, and is left alone for a time that doubles with each failure in a row. */
  get resting(): boolean {
    return Date.now() < this.#restsUntil;
  }

  /** A vector for each text, or `undefined` where the endpoint fails or rests. It throws only once it is stopped. */
  async embed(
    { conversation, model }: Job,
    texts: readonly string[],
    signal: AbortSignal,
  ): Promise<Vector[] | undefined> {
    const { client, metrics } = this.deps;
    if (this.resting) return undefined;
    const calls: OwnCall[] = [];
    const call = async (own: readonly string[]) => {
      const { vectors, tokens } = await embedOnce(client, model, own, signal);
      const usage = { input: tokens, output: undefined };
      calls.push({ at: Date.now(), purpose: "embedding", usage, ...calledModel(model.target) });
      return vectors;
    };
    try {
      const vectors = await embedWithin(this.limits, texts, call);
      metrics.embedding("ok");
      this.#failures = 0;
      return vectors;
    } catch (error) {
      signal.throwIfAborted();
      metrics.embedding("failed");
      // A large model on a small machine may manage fewer.
      if (causeOf(error) === "TimeoutError" && texts.length > 1) this.limits.batch = texts.length >> 1;
      if (!this.resting) this.#rest(error, model);
      return undefined;
    } finally {
      if (calls.length > 0) this.deps.record(conversation, calls);
    }
  }

  /** Notes whether a question was answered within its wait. */
  answered(inTime: boolean, { target }: EmbeddingModel): void {
    if (!inTime && !this.slow)
      this.deps.log.warn({ upstream: target.upstream.id }, "embedding model is slow; recalling by words alone");
    this.slow = !inTime;
  }

  #rest(error: unknown, { target }: EmbeddingModel): void {
    const asked = error instanceof NoVectors ? error.retryAfterMs : 0;
    const restMs = Math.min(Math.max(FIRST_REST_MS * 2 ** this.#failures++, asked), LONGEST_REST_MS);
    this.#restsUntil = Date.now() + restMs;
    const facts = { upstream: target.upstream.id, cause: causeOf(error), restMs };
    this.deps.log.warn(facts, "embedding model failed; recalling by words alone");
  }
}
