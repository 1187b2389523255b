import { quotedTurn, SPEAKERS } from "../../context/markup.js";
import {
  type Content,
  type CountedHistory,
  type CountedMessage,
  countedText,
  mediaTokens,
} from "../../history/message.js";
import { bySpeaker } from "../../history/origins.js";
import { clipText, headAndEnd, sliceText } from "../../history/text.js";

interface Passage {
  index: number;
  speaker: string;
  text: string;
  tokensPerChar: number;
  /** It follows another speaker's words in the same message. */
  follows: boolean;
  continued: boolean;
}

/** Tool traffic is bulky and mostly stale, and the ledger has its identifiers. */
const TOOL_TOKENS = 1500;
/** One message fills no more chunks than this. */
const MOST_CHUNKS = 4;
const LABEL_TOKENS = 6;
const LONGEST_NAME = 64;
/** Quoting takes many times a text's size in memory, so its cost in tokens is judged on this much. */
const SAMPLE_CHARS = 100_000;

/** A message's attachments go with the person's words in it. */
function speakersOf(message: CountedMessage): Pick<Content, "role" | "text" | "media" | "calls">[] {
  const said = bySpeaker(message);
  if (said.length <= 1) return [{ ...message, role: said[0]?.role ?? message.role }];
  const holder = said.findLast(({ role }) => role === "user") ?? said.at(-1);
  return said.map((part) => ({
    ...part,
    text: part.text.trim(),
    calls: part === said.at(-1) ? message.calls : [],
    media: part === holder ? message.media : [],
  }));
}

function passagesOf(message: CountedMessage, index: number, speechOnly: boolean): Passage[] {
  const tokensPerChar = (message.tokens - mediaTokens(message)) / (countedText(message).length + 16);
  const brief = (text: string) => clipText(text, TOOL_TOKENS / tokensPerChar);
  const name = sliceText(message.name ?? "", 0, LONGEST_NAME).replace(/[^\p{L}\p{M}\p{N}_.-]+/gu, " ");
  const passages: Passage[] = [];
  for (const { role, text: whole, media, calls } of speakersOf(message)) {
    const speaks = role === "user" || role === "assistant";
    const said = message.role === "tool" ? brief(whole) : whole;
    const extras = [
      ...media.map(({ kind }) => `[${kind}]`),
      ...calls.map((call) => `[calls ${call.name} with ${brief(call.arguments)}]`),
    ];
    const text = (speechOnly ? (speaks ? [said] : []) : [said, ...extras]).filter(Boolean).join("\n");
    if (!text) continue;
    const speaker = SPEAKERS[role] + (name ? ` (${name})` : "");
    const sample = headAndEnd(text, SAMPLE_CHARS);
    const indents = Math.max(0, (quotedTurn("", sample).length - sample.length) / sample.length);
    const follows = passages.length > 0;
    passages.push({ index, speaker, text, tokensPerChar: tokensPerChar + indents, follows, continued: false });
  }
  return passages;
}

/** Text is quoted only once it has been cut, so that no cut can bare the start of a line. */
const written = ({ speaker, continued }: Passage, text: string) =>
  quotedTurn(continued ? `${speaker}, continued` : speaker, text);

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
    this.#left = history.slice(from, to).flatMap((message, at) => passagesOf(message, from + at, speechOnly));
  }

  get done(): boolean {
    return this.#left.length === 0;
  }

  /** How many messages of the history have been taken, or `undefined` in the middle of one. */
  get position(): number | undefined {
    const [next] = this.#left;
    return next?.continued || next?.follows ? undefined : (next?.index ?? this.to);
  }

  /** The next chunk. It stays the next until `take` is called. */
  peek(room: number): { text: string; tokens: number; take(): void } {
    const [first] = this.#left;
    if (first && tokensOf(first) > room) {
      const length = Math.max(16, Math.floor((room - LABEL_TOKENS) / first.tokensPerChar));
      const text = first.continued ? first.text : clipText(first.text, length * MOST_CHUNKS - 100);
      const rest = { ...first, text: sliceText(text, length), continued: true };
      return {
        text: written(first, sliceText(text, 0, length)),
        tokens: room,
        take: () => this.#left.splice(0, 1, ...(rest.text ? [rest] : [])),
      };
    }
    let tokens = 0;
    const taken: string[] = [];
    for (const passage of this.#left) {
      if (tokens + tokensOf(passage) > room) break;
      tokens += tokensOf(passage);
      taken.push(written(passage, passage.text));
    }
    return { text: taken.join("\n\n"), tokens, take: () => this.#left.splice(0, taken.length) };
  }
}
