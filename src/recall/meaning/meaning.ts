import { setTimeout as sleep } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import { type Caches, type OwnedCache, tenantKey } from "../../caches.js";
import { MB, scaled } from "../../heap.js";
import type { Conversation } from "../../history/conversation.js";
import { Credentials } from "../../history/credentials.js";
import type { History } from "../../history/message.js";
import { detached, headAndEnd } from "../../history/text.js";
import { paced } from "../../pace.js";
import type { PassageIndex } from "../passage-index.js";
import { learning, type Passage } from "../passages.js";
import type { EmbeddingModel } from "./embeddings.js";
import { Endpoint, type EndpointDeps } from "./endpoint.js";
import { type Filling, fill, type Manners } from "./fill.js";
import { Tasks } from "./tasks.js";
import { cosine, type Vector } from "./vector.js";
import { VectorSet, type VectorStore } from "./vector-set.js";

/** The longest that a search waits, for its question's vector and for a job that has only just begun. */
export const WAIT_MS = 2000;
/** A task that is cut short is taken up again by the next search. */
const TASK_MS = 600_000;
const MOST_JOBS = 16;
const VECTOR_BYTES = 128 * MB;
/** For how long after a turn its conversation may be searched with that turn's credential. */
const MODEL_KEPT_MS = 3_600_000;
/** Far more of a question is masked than is sent, since half of a credential is no longer recognised. */
const QUESTION_CHARS = { masked: 32_000, sent: 1000 };

/** The folded part of a history: the messages before `before`, all of which `index` holds. */
export type Folded = { conversation: Conversation; history: History; index: PassageIndex; before: number };

type Deps = EndpointDeps & { caches: Caches; manners: Manners; store: VectorStore | undefined };

/** Tells how close in meaning passages are to a question, where an embedding model answers in time. */
export class Meaning {
  readonly #models: OwnedCache<EmbeddingModel>;
  readonly #vectors: OwnedCache<VectorSet>;
  readonly #endpoints: LRUCache<string, Endpoint>;
  readonly #tasks: Tasks;
  /** Each running job's first `WAIT_MS`. */
  readonly #jobs = new Map<VectorSet, Promise<unknown>>();
  /** What is not folded may give away a credential in what is, or in the question. One turn may search many times. */
  readonly #later = new WeakMap<History, Credentials>();

  constructor(private readonly deps: Deps) {
    const { caches, log } = deps;
    this.#models = caches.create({ max: 5000, ttl: MODEL_KEPT_MS });
    this.#vectors = caches.create({
      maxSize: VECTOR_BYTES,
      sizeCalculation: ({ bytes }) => Math.min(bytes, scaled(VECTOR_BYTES)),
    });
    this.#endpoints = new LRUCache({ max: 10_000, memoMethod: () => new Endpoint(deps) });
    this.#tasks = new Tasks(caches, log);
  }

  /** Only a turn shows which model may have a conversation's text, and with which key. Lookups follow the latest. */
  allow(conversation: Conversation, model: EmbeddingModel | undefined): void {
    if (model) this.#models.set(conversation.key, model, conversation);
    else this.#models.delete(conversation.key);
  }

  /** Starts on the vectors of what is being folded, so that the first question finds them. */
  prepare(conversation: Conversation, folding: () => Promise<Folded>): Promise<void> {
    return this.#tasks.run(conversation, TASK_MS, async () => {
      if (this.#models.get(conversation.key)) await this.#begin(await folding());
    });
  }

  /**
   * A cosine for each folded passage, which is NaN where it has no vector yet. Without any, words must do.
   * A `past` question is not sent to the model, so that it finds what it found when it was asked.
   */
  async closeness(folded: Folded, question: string, past = false): Promise<Float32Array | undefined> {
    const begun = question.trim() && (await this.#begin(folded));
    if (!begun) return undefined;
    const { job, passages } = begun;
    const waits = !job.endpoint.slow && !job.endpoint.resting;
    const asking = this.#question(job, question, past);
    const [asked] = waits ? await Promise.all([asking, this.#jobs.get(job.vectors)]) : [];
    const closeness = asked && (await compared(asked, passages, job.vectors));
    const known = closeness?.some(Number.isFinite);
    if (!past) this.deps.metrics.search(known ? "meaning" : "words");
    return known ? closeness : undefined;
  }

  /** Resolves when no vectors are being made. */
  idle(): Promise<void> {
    return this.#tasks.idle();
  }

  close(): Promise<void> {
    return this.#tasks.close();
  }

  async #begin({ conversation, history, index, before }: Folded) {
    const model = this.#models.get(conversation.key);
    const passages = index.passages.slice(0, index.totals(before).passages);
    if (!model || passages.length === 0) return undefined;
    const later = this.#later.get(history) ?? (await credentialsOf(history.slice(before)));
    this.#later.set(history, later);
    const job = this.#filling(conversation, model, [index.credentials, later]);
    this.#fill(job, passages);
    return { job, passages };
  }

  #filling(conversation: Conversation, model: EmbeddingModel, known: readonly Credentials[]): Filling {
    const { upstream, prefix, model: id, account } = model.target;
    const name = `${upstream.baseUrl} ${prefix.startsWith("/") ? "" : prefix} ${id}`;
    const key = `${conversation.key} ${name}`;
    const vectors = this.#vectors.get(key) ?? new VectorSet(conversation, name, this.deps.store);
    this.#vectors.set(key, vectors, conversation);
    return {
      conversation,
      model,
      vectors,
      endpoint: this.#endpoints.memo(tenantKey(account, name)),
      mask: (text) => known.reduce((masked, credentials) => credentials.mask(masked), text),
      mayGrow: () => {
        if (this.#vectors.get(key) !== vectors) return false;
        this.#vectors.set(key, vectors, conversation);
        return vectors.bytes < scaled(VECTOR_BYTES);
      },
    };
  }

  #fill(job: Filling, passages: readonly Passage[]): void {
    const { conversation, vectors, endpoint } = job;
    if (this.#jobs.has(vectors) || this.#jobs.size >= MOST_JOBS || endpoint.resting) return;
    const lacking = passages.filter(({ text }) => !vectors.get(text));
    if (lacking.length === 0) return;
    const done = this.#tasks
      .run(conversation, TASK_MS, (signal) => fill(job, lacking, this.deps.manners, signal))
      .finally(() => this.#jobs.delete(vectors));
    this.#jobs.set(vectors, Promise.race([done, sleep(WAIT_MS, undefined, { ref: false })]));
  }

  /** The question's vector, if it comes in time. A late call goes on, since its server may be loading the model. */
  #question({ conversation, model, endpoint, vectors, mask }: Filling, whole: string, past: boolean) {
    const text = detached(headAndEnd(mask(headAndEnd(whole, QUESTION_CHARS.masked)), QUESTION_CHARS.sent));
    return new Promise<Vector | undefined>((resolve) => {
      let late = false;
      const timer = setTimeout(() => {
        late = true;
        endpoint.answered(false, model);
        resolve(undefined);
      }, WAIT_MS).unref();
      const settle = () => {
        clearTimeout(timer);
        resolve(vectors.get(text));
      };
      const asking = this.#tasks.run(conversation, TASK_MS, async (signal) => {
        const lacking = await vectors.load([text]);
        const made = lacking.length > 0 && !past && (await endpoint.embed({ conversation, model }, lacking, signal));
        if (made) vectors.add(lacking, made);
        if (made && !late) endpoint.answered(true, model);
        settle();
        await vectors.save();
      });
      void asking.then(settle);
    });
  }
}

async function credentialsOf(messages: History): Promise<Credentials> {
  const credentials = new Credentials();
  function* steps() {
    for (const message of messages) yield* learning(message, credentials);
  }
  await paced(steps(), () => {});
  return credentials;
}

async function compared(asked: Vector, passages: readonly Passage[], vectors: VectorSet): Promise<Float32Array> {
  const closeness = new Float32Array(passages.length);
  await paced(passages.entries(), ([n, { text }]) => {
    closeness[n] = cosine(asked, vectors.get(text));
  });
  return closeness;
}
