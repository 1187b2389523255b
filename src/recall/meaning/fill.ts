// The background job that gives a conversation's passages their vectors.
import { setImmediate } from "node:timers/promises";
import type { Conversation } from "../../history/conversation.js";
import type { Target } from "../../upstream/target.js";
import type { Passage } from "../passages.js";
import type { EmbeddingModel } from "./embeddings.js";
import type { Endpoint } from "./endpoint.js";
import type { VectorSet } from "./vector-set.js";

/** How background calls keep out of the way of users and of each other. */
export interface Manners {
  /** Whether the server does one thing at a time. */
  isSerial(target: Target): Promise<boolean>;
  /** Runs `call` when it is its turn, and again where it had to make way. */
  schedule<T>(target: Target, stop: AbortSignal, call: (signal: AbortSignal) => Promise<T>): Promise<T>;
  /** Waits until no other process is embedding for this conversation, and gives what lets the next one in. */
  lease(conversation: Conversation, signal: AbortSignal): Promise<() => Promise<void>>;
}

/** What a job works with. It holds no history, and of its request only the headers in `model`. */
export interface Filling {
  conversation: Conversation;
  model: EmbeddingModel;
  endpoint: Endpoint;
  vectors: VectorSet;
  mask(text: string): string;
  /** Counts the set at its new size, and says whether memory has room for more. */
  mayGrow(): boolean;
}

const READ_AT_ONCE = 400;
/** A question waits behind the batch that such a server is working on. */
const SERIAL_BATCH = 8;

/** Reads what the store has, then asks the model for the rest, newest first. It ends at the first failure. */
export async function fill(job: Filling, passages: readonly Passage[], manners: Manners, signal: AbortSignal) {
  const { conversation, model, endpoint, vectors, mask, mayGrow } = job;
  const hidden = new Map(passages.map(({ text, masked }) => [text, masked ?? text]));
  const [texts, lacking] = [[...hidden.keys()].reverse(), [] as string[]];
  for (let from = 0; from < texts.length && mayGrow(); from += READ_AT_ONCE) {
    lacking.push(...(await vectors.load(texts.slice(from, from + READ_AT_ONCE))));
    await setImmediate(undefined, { signal });
  }

  const most = lacking.length > 0 && (await manners.isSerial(model.target)) ? SERIAL_BATCH : Number.POSITIVE_INFINITY;
  while (mayGrow() && lacking.length > 0 && !endpoint.resting) {
    const batch = lacking.splice(0, Math.min(most, endpoint.limits.batch));
    const release = await manners.lease(conversation, signal);
    try {
      // Another process may have made them meanwhile.
      const own = await vectors.load(batch);
      if (own.length === 0) continue;
      const sent = own.map((text) => mask(hidden.get(text) ?? text));
      const made = await manners.schedule(model.target, signal, (turn) => endpoint.embed(job, sent, turn));
      if (!made) return;
      vectors.add(own, made);
      await vectors.save();
    } finally {
      await release();
    }
  }
}
