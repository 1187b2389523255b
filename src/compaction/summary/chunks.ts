import { inert, SPEAKERS } from "../../context/markup.js";
import { type CountedHistory, type CountedMessage, countedText, mediaTokens } from "../../history/message.js";
import { clipText, sliceText } from "../../history/text.js";
import { type Count, countOne, type EstimatedTokens, toEstimated } from "../../history/tokens.js";
import type { Models } from "../../models/models.js";
import type { CompactionRequest, JobContext } from "../request.js";
import type { ModelCall, ModelCaller } from "./model-caller.js";

interface Passage {
  index: number;
  text: string;
  tokensPerChar: number;
  continued: boolean;
}

/** Tool traffic is bulky and mostly stale, and the ledger has its identifiers. */
const TOOL_TOKENS = 1500;
/** One message fills no more chunks than this. */
const MOST_CHUNKS = 4;
const LABEL_TOKENS = 6;

function passageOf(message: CountedMessage, index: number, speechOnly: boolean): Passage[] {
  const tokensPerChar = (message.tokens - mediaTokens(message)) / (countedText(message).length + 16);
  const brief = (text: string) => clipText(text, TOOL_TOKENS / tokensPerChar);
  const speaks = message.role === "user" || message.role === "assistant";
  const text = message.role === "tool" ? brief(message.text) : message.text;
  const extras = [
    ...message.media.map(({ kind }) => `[${kind}]`),
    ...message.calls.map((call) => `[calls ${call.name} with ${brief(call.arguments)}]`),
  ];
  const body = (speechOnly ? (speaks ? [text] : []) : [text, ...extras]).filter(Boolean).join("\n");
  const speaker = SPEAKERS[message.role] + (message.name ? ` (${message.name})` : "");
  return body ? [{ index, text: inert(`${speaker}: ${body}`), tokensPerChar, continued: false }] : [];
}

const tokensOf = ({ text, tokensPerChar }: Passage) => text.length * tokensPerChar + LABEL_TOKENS;

/** A stretch of history as plain text, handed out in chunks of whatever size is asked for. */
export class TranscriptChunker {
  #left: Passage[];

  constructor(
    history: CountedHistory,
    from: number,
    private readonly to: number,
    speechOnly = false,
  ) {
    this.#left = history.slice(from, to).flatMap((message, at) => passageOf(message, from + at, speechOnly));
  }

  get done(): boolean {
    return this.#left.length === 0;
  }

  /** How many messages of the history have been taken, or `undefined` in the middle of one. */
  get position(): number | undefined {
    return this.#left[0]?.continued ? undefined : (this.#left[0]?.index ?? this.to);
  }

  /** The next chunk. It stays the next until `take` is called. */
  peek(room: number): { text: string; tokens: number; take(): void } {
    const [first] = this.#left;
    if (first && tokensOf(first) > room) {
      const length = Math.max(16, Math.floor((room - LABEL_TOKENS) / first.tokensPerChar));
      const text = first.continued ? first.text : clipText(first.text, length * MOST_CHUNKS - 100);
      const rest = { ...first, text: sliceText(text, length), continued: true };
      return {
        text: sliceText(text, 0, length),
        tokens: room,
        take: () => this.#left.splice(0, 1, ...(rest.text ? [rest] : [])),
      };
    }
    let tokens = 0;
    const taken: string[] = [];
    for (const passage of this.#left) {
      if (tokens + tokensOf(passage) > room) break;
      tokens += tokensOf(passage);
      taken.push(passage.text);
    }
    return { text: taken.join("\n\n"), tokens, take: () => this.#left.splice(0, taken.length) };
  }
}

const LARGEST_CHUNK = 100_000;
const SMALLEST_CHUNK = 48;
const MOST_REFUSALS = 4;

/** What to ask about a chunk, given the room for the whole call and for its answer. */
export type ChunkPrompt = (window: EstimatedTokens, answer: EstimatedTokens) => Promise<(transcript: string) => string>;

type Reader = Pick<ModelCall, "purpose" | "target" | "system" | "signal">;

/** One model reading a transcript in chunks that fit its own window, and shrink when it refuses one. */
export class ChunkSizer {
  #ceiling: EstimatedTokens;
  #refusals = 0;

  constructor(
    private readonly deps: { modelCaller: ModelCaller; models: Models; count: Count },
    private readonly request: CompactionRequest,
    private readonly context: JobContext,
    readonly reader: Reader,
  ) {
    const { budget, target } = request;
    // A retry's budget may know better than the model's limits do.
    this.#ceiling = reader.target === target ? Math.max(budget.limit, toEstimated(2000, budget.ratio)) : Infinity;
  }

  /** Asks about the next chunk. `roomy` doubles the output cap, for a model that thinks at length. */
  async ask(chunker: TranscriptChunker, prompt: ChunkPrompt, roomy = false) {
    const { modelCaller, models, count } = this.deps;
    const { reader, request } = this;
    for (;;) {
      const limits = await models.limits(reader.target, request.history);
      const window = Math.min(toEstimated(limits.window, limits.ratio) * (limits.silent ? 0.85 : 0.92), this.#ceiling);
      const usual = Math.min(Math.max((window * limits.ratio) / 7, 256), 8192) * (roomy ? 2 : 1);
      const cap = Math.floor(Math.min(usual, limits.maxTokens ?? usual));
      const answerRoom = toEstimated(cap, limits.ratio);
      const write = await prompt(window, answerRoom);
      const taken = (await countOne(count, reader.system + write(""))) + answerRoom;
      if (window - taken < SMALLEST_CHUNK) return { kind: "failed", cause: "no room" } as const;

      const chunk = chunker.peek(Math.min(window - taken, LARGEST_CHUNK));
      const call = { ...reader, limits, dialect: request.dialect, user: write(chunk.text), cap };
      const outcome = await modelCaller.ask(call, this.context);
      if (outcome.kind !== "overflow") return { ...outcome, chunk, answerRoom };
      if (!outcome.explained) this.#ceiling = (taken + chunk.tokens) * (this.#refusals === 0 ? 0.6 : 0.35);
      if (++this.#refusals > MOST_REFUSALS) return { kind: "failed", cause: "overflow" } as const;
    }
  }
}
