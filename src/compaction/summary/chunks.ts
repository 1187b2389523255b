import { inert, SPEAKERS } from "../../context/markup.js";
import { countedText, type History, type Message } from "../../history/message.js";
import { clipText, sliceText } from "../../history/text.js";
import type { ModelLimits, Models } from "../../models/models.js";
import type { Target } from "../../upstream/target.js";
import type { CompactionRequest } from "../request.js";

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

function passageOf(message: Message, index: number, speechOnly: boolean): Passage[] {
  const mediaTokens = message.media.reduce((sum, media) => sum + media.tokens, 0);
  const tokensPerChar = (message.tokens - mediaTokens) / (countedText(message).length + 16);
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
    history: History,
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

/** Sizes one model's calls to its own window, and shrinks them when it refuses one. */
export class ChunkSizer {
  #ceiling: number;
  #refusals = 0;

  constructor(
    private readonly models: Models,
    private readonly request: CompactionRequest,
    readonly target: Target,
  ) {
    const { budget } = request;
    // A retry's budget may know better than the model's limits do.
    this.#ceiling = target === request.target ? Math.max(budget.limit, 2000 / budget.ratio) : Number.POSITIVE_INFINITY;
  }

  /** `window` is in estimated tokens. `cap` is in the model's, and is doubled by `roomy` for one that thinks at length. */
  async sizes(roomy = false): Promise<{ limits: ModelLimits; window: number; cap: number }> {
    const limits = await this.models.limits(this.target, this.request.history);
    const window = Math.min((limits.window / limits.ratio) * (limits.silent ? 0.85 : 0.92), this.#ceiling);
    const usual = Math.min(Math.max((window * limits.ratio) / 7, 256), 8192) * (roomy ? 2 : 1);
    return { limits, window, cap: Math.floor(Math.min(usual, limits.maxTokens ?? usual)) };
  }

  /** The room for a chunk beside `taken` tokens, or `undefined` where there is too little. */
  room(window: number, taken: number): number | undefined {
    const room = Math.min(window - taken, LARGEST_CHUNK);
    return room >= SMALLEST_CHUNK ? room : undefined;
  }

  /** Notes that a call of `size` tokens was refused, and says whether to try again. */
  refused(size: number, explained: boolean): boolean {
    if (!explained) this.#ceiling = size * (this.#refusals === 0 ? 0.6 : 0.35);
    return ++this.#refusals <= MOST_REFUSALS;
  }
}
