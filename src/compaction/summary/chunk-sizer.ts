import type { Budget } from "../../context/budget.js";
import { type Count, countOne, type EstimatedTokens, type ModelTokens, toEstimated } from "../../history/tokens.js";
import type { ModelLimits, Models } from "../../models/models.js";
import type { CompactionRequest } from "../request.js";
import type { TranscriptChunker } from "./chunks.js";
import type { ModelCall, ModelCaller } from "./model-caller.js";

const LARGEST_CHUNK = 100_000;
const SMALLEST_CHUNK = 48;
const MOST_REFUSALS = 4;
export const THINKING_ROOM = 8192;
/** The room for reasoning grows by these steps, up to half of the window. */
const THINKING_TOKENS = [0, THINKING_ROOM, 32_768];
const LONGEST_SUMMARY = 2500;
const WORDS_PER_TOKEN = 0.55;

/** What a call and its answer may take of a model's window. */
export const usableTokens = ({ window, ratio, silent }: ModelLimits) =>
  toEstimated(window, ratio) * (silent ? 0.85 : 0.92);

/** The room for the answer, in a call that may take `window`. */
export const answerTokens = ({ ratio }: ModelLimits, window: EstimatedTokens): ModelTokens =>
  Math.min(Math.max((window * ratio) / 7, 256), 8192);

/** How long a summary to ask for. */
export function summaryWords({ checkpoint }: Budget, answerRoom: EstimatedTokens): number {
  return Math.max(30, Math.round(Math.min(checkpoint * 0.35, LONGEST_SUMMARY, answerRoom / 2) * WORDS_PER_TOKEN));
}

/** What to ask about a chunk, given the room for the whole call and for its answer. */
export type ChunkPrompt = (window: EstimatedTokens, answer: EstimatedTokens) => Promise<(transcript: string) => string>;

type Reader = Pick<ModelCall, "purpose" | "context" | "signal" | "target" | "system">;

/** One model reading a transcript in chunks that fit its own window, and shrink when it refuses one. */
export class ChunkSizer {
  #ceiling: EstimatedTokens;
  #refusals = 0;

  constructor(
    private readonly deps: { modelCaller: ModelCaller; models: Models; count: Count },
    private readonly request: CompactionRequest,
    readonly reader: Reader,
  ) {
    const { budget, target } = request;
    // A retry's budget may know better than the model's limits do.
    this.#ceiling = reader.target === target ? Math.max(budget.limit, toEstimated(2000, budget.ratio)) : Infinity;
  }

  /** Asks about the next chunk. `roomy` doubles the room for the answer. */
  async ask(chunker: TranscriptChunker, prompt: ChunkPrompt, roomy = false) {
    const { modelCaller, count } = this.deps;
    const { reader, request } = this;
    for (let overthought = 0; ; ) {
      const { limits, window, cap, answerRoom } = await this.#room(roomy);
      const write = await prompt(window, answerRoom);
      const taken = (await countOne(count, reader.system + write(""))) + toEstimated(cap, limits.ratio);
      if (window - taken < SMALLEST_CHUNK) return { kind: "failed", cause: "no room" } as const;

      const room = Math.min(window - taken, LARGEST_CHUNK);
      const chunk = limits.silent ? await this.#counted(chunker, room) : chunker.peek(room);
      const outcome = await modelCaller.ask({ ...reader, limits, request, user: write(chunk.text), cap });
      if (outcome.kind === "answer" && outcome.overthought) {
        // The first time also brings other ways to turn reasoning off. After that only more room can help.
        if (overthought++ === 0 || (await this.#room(roomy)).cap > cap * 1.2) continue;
        return { kind: "failed", cause: "reasoning took the whole cap" } as const;
      }
      if (outcome.kind !== "overflow") return { ...outcome, chunk, answerRoom };
      if (!outcome.explained) this.#ceiling = (taken + chunk.tokens) * (this.#refusals === 0 ? 0.6 : 0.35);
      if (++this.#refusals > MOST_REFUSALS) return { kind: "failed", cause: "overflow" } as const;
    }
  }

  /** A part of a message may be denser than the whole, and a server that truncates would not say so. */
  async #counted(chunker: TranscriptChunker, room: EstimatedTokens) {
    for (let [aim, tries] = [room, 0]; ; tries++) {
      const chunk = chunker.peek(aim);
      const tokens = await countOne(this.deps.count, chunk.text);
      if (tokens <= room || tries === MOST_REFUSALS) return chunk;
      aim = Math.min(aim, chunk.tokens) * (room / tokens) * 0.95;
    }
  }

  /** The room for the whole call, for the answer, and for the answer with its reasoning. */
  async #room(roomy: boolean) {
    const [{ target }, { request }] = [this.reader, this];
    const limits = await this.deps.models.limits(target, request.history);
    const { ratio, maxTokens = Infinity } = limits;
    const { largestCall, thinks } = this.deps.modelCaller.bounds({ target, limits, request });
    const window = Math.min(usableTokens(limits), this.#ceiling, largestCall);
    const answer = Math.min(answerTokens(limits, window) * (roomy ? 2 : 1), maxTokens);
    const thinking = THINKING_TOKENS[Math.min(thinks, THINKING_TOKENS.length - 1)] ?? 0;
    const cap = Math.floor(Math.max(answer, Math.min(answer + thinking, (window * ratio) / 2, maxTokens)));
    return { limits, window, cap, answerRoom: toEstimated(Math.floor(answer), ratio) };
  }
}
