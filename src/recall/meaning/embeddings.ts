// Calls to an OpenAI-compatible `/embeddings` route.
import { openAiApi } from "../../../providers/apis.js";
import { sliceText } from "../../history/text.js";
import { asCount, asList, asObject, type JsonObject, parseJson } from "../../json/values.js";
import type { UpstreamClient } from "../../upstream/client.js";
import { decodedText, readAll } from "../../upstream/encoding.js";
import type { Target } from "../../upstream/target.js";
import { type Vector, vectorOf } from "./vector.js";

export interface EmbeddingModel {
  target: Target;
  /** The request's fields that limit who may see its text. */
  privacy: JsonObject;
}

/** The endpoint answered, but with no vectors. `code` quotes nothing of the answer. */
export class NoVectors extends Error {
  readonly code: string;

  constructor(
    readonly status: number,
    readonly retryAfterMs = 0,
  ) {
    super();
    this.code = status < 300 ? "not embeddings" : `status ${status}`;
  }
}

export const PROBE = "Hello.";
const ROUTE = { api: openAiApi, path: "embeddings" };
const CALL_MS = 60_000;
const LARGEST_ANSWER = 16 * 1024 * 1024;
/** How servers refuse a text or a batch that is too long. llama-server's is a 500. */
const MAY_BE_SIZE = [400, 413, 422, 500];
const SHORTEST_CUT = 80;

/** One call, which gives a vector for each text, and the tokens that it read where it says. */
export async function embedOnce(
  client: UpstreamClient,
  { target, privacy }: EmbeddingModel,
  texts: readonly string[],
  stop: AbortSignal,
): Promise<{ vectors: Vector[]; tokens: number | undefined }> {
  // With no `encoding_format`, on whose values servers differ.
  const input = texts.map((text) => text.toWellFormed());
  const sent = Buffer.from(JSON.stringify({ ...privacy, model: target.model, input }));
  const timeout = AbortSignal.timeout(CALL_MS);
  try {
    const signal = AbortSignal.any([stop, timeout]);
    const { statusCode: status, headers, body } = await client.ask(target, ROUTE, "embedding", sent, signal);
    const bytes = await readAll(body, (size) => size > LARGEST_ANSWER && body.destroy(new NoVectors(status)));
    const answer = asObject(status < 300 && parseJson(await decodedText(bytes, headers)));
    const [vectors, usage] = [vectorsIn(answer, texts.length), asObject(answer.usage)];
    if (vectors) return { vectors, tokens: asCount(usage.prompt_tokens ?? usage.total_tokens) };
    throw new NoVectors(status, Number(headers["retry-after"]) * 1000 || 0);
  } catch (error) {
    // Naming `timeout` here also keeps it alive: Node 20 collects one that only `AbortSignal.any` refers to.
    throw timeout.reason ?? error;
  }
}

function vectorsIn(answer: unknown, count: number): Vector[] | undefined {
  const entries = asList(asObject(answer).data).map(asObject);
  if (entries.length !== count) return undefined;
  const vectors = entries
    .sort((a, b) => (asCount(a.index) ?? 0) - (asCount(b.index) ?? 0))
    .flatMap(({ embedding }) => vectorOf(embedding) ?? []);
  return vectors.length === count && vectors.every(({ length }) => length === vectors[0]?.length) ? vectors : undefined;
}

/**
 * Embeds within limits that no server states alike: a batch that is refused is halved, and then a text. `limits` learns
 * the size of batch that works.
 */
export async function embedWithin(
  limits: { batch: number },
  texts: readonly string[],
  call: (texts: readonly string[]) => Promise<Vector[]>,
): Promise<Vector[]> {
  let refusals = 0;
  async function embed(own: readonly string[]): Promise<Vector[]> {
    try {
      if (own.length <= limits.batch) return await call(own);
    } catch (error) {
      if (!(error instanceof NoVectors && MAY_BE_SIZE.includes(error.status))) throw error;
      refusals++;
      // Where this fails too, the size was not to blame.
      await call([PROBE]);
    }
    const [only = ""] = own;
    if (own.length === 1)
      return only.length > SHORTEST_CUT ? embed([sliceText(only, 0, only.length >> 1)]) : [new Int8Array()];
    const [half, before] = [Math.ceil(own.length / 2), refusals];
    const vectors = [...(await embed(own.slice(0, half))), ...(await embed(own.slice(half)))];
    if (refusals === before && own.length <= limits.batch) limits.batch = half;
    return vectors;
  }
  return embed(texts);
}
