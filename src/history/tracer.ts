// Follows a history message by message, and gives each its spans and its core. Both depend only on the messages so far.
import { clients } from "../clients/index.js";
import { around, type FrameReader, groupsOf, NOTE, noteKind } from "./frames.js";
import { chain, fingerprintOf, shortHash } from "./identity.js";
import type { Content, Span, Traced } from "./message.js";
import { has, isFromApp, isFromPerson, isResult, MOST_EXAMPLES, wordsOf } from "./origins.js";
import {
  carriesImage,
  endsInCall,
  isByApp,
  isExample,
  loadsSkill,
  nudgeOf,
  onlyAcknowledges,
  readsAsResult,
  shareFrame,
} from "./signs.js";

type Earlier = Content & { hash: string; core: string };

const NONE: readonly Span[] = [];
/** No app moves more notes than this. Any other frame that comes back in a second message is one that stays. */
const MOST_MOVING_NOTES = 12;
/** How far back the call of a result is looked for, and the earlier copy of a nudge. */
const LOOK_BACK = 64;
/** A shorter result only says that the skill follows. */
const SHORTEST_SKILL = 80;
const ASKING = clients.flatMap(({ asks }) => asks ?? []);

const whole = ({ text }: Content, span: Omit<Span, "from" | "to">): Span[] => [{ ...span, from: 0, to: text.length }];

const noteSpans = (content: Content) =>
  whole(content, { origin: "instruction", apart: true, kind: noteKind(content.text), doubt: NOTE });

/** By doubt, the spans that were taken to be passing. `null` once they have turned out to stay. */
type Doubted = Map<string, { message: Content; span: Span }[] | null>;

export class Tracer {
  #doubted: Doubted | undefined;

  /** The caller adds each message to `history` before it traces the next. */
  constructor(
    private readonly frames: FrameReader,
    private readonly history: readonly Earlier[],
    private readonly seed: string,
  ) {}

  /** `fingerprint` and `hash` are the message's as it came. `moves` says that it was seen to move with the end. */
  trace(content: Content, fingerprint: string, hash: string, moves = false): Traced {
    const { history, seed } = this;
    const [{ spans, staying }, last] = [
      this.#settle(content, moves ? noteSpans(content) : this.#spans(content)),
      history.at(-1),
    ];
    const before = last?.core ?? seed;
    if (history.length < MOST_EXAMPLES && spans.some(({ use }) => use === "dismissal")) return { spans, core: seed };
    // Apps trim what they add to, so white space at the ends does not count either.
    const text = content.role === "user" || spans.length > 0 ? textWithout(content.text, spans).trim() : content.text;
    if (spans.length > 0 && text === "" && staying === "" && content.media.length === 0 && content.role !== "tool")
      return { spans, core: before };
    const own = text === content.text || content.role === "tool" ? fingerprint : fingerprintOf({ ...content, text });
    const same = own === fingerprint && staying === "" && before === (last?.hash ?? seed);
    return { spans, core: same ? hash : chain(before, own + staying) };
  }

  #spans(content: Content): readonly Span[] {
    if (isExample(content)) return whole(content, { origin: "scaffolding", apart: true });
    if (content.role === "tool") return this.#inResult(content);
    if (content.role === "system") return this.#inNote(content);
    if (content.role === "user") return this.#inUserMessage(content);
    return onlyAcknowledges(content) && this.#onlyAppSpoke()
      ? whole(content, { origin: "scaffolding", apart: true })
      : NONE;
  }

  /** Whether the app alone has spoken since the last reply. */
  #onlyAppSpoke(): boolean {
    const recent = this.history.slice(-8);
    const since = recent.slice(recent.findLastIndex(({ role }) => role === "assistant") + 1);
    return since.some(({ role }) => role === "user") && since.every(isFromApp);
  }

  /** A system message is one piece, of the kind of its frame where it is nothing but that. */
  #inNote(content: Content): Span[] {
    const framed = this.frames.read(content);
    const [first] = framed;
    if (!first || !framed.every(({ origin }) => isByApp(origin))) return noteSpans(content);
    return whole(content, framed.find(({ origin }) => origin === "instruction") ?? first);
  }

  #inResult(content: Content): readonly Span[] {
    const { history } = this;
    for (let at = history.length - 1; at >= Math.max(0, history.length - LOOK_BACK); at--) {
      const call = history[at]?.calls.find(({ id }) => id === content.callId);
      if (!call) continue;
      if (loadsSkill(call.name) && content.text.length >= SHORTEST_SKILL)
        return whole(content, { origin: "tool", kind: `skill ${shortHash(call.arguments)}` });
      const words = ASKING.find(({ tools }) => tools.includes(call.name))?.words;
      return words ? around({ origin: "tool", from: 0, to: content.text.length }, groupsOf(words, content.text)) : NONE;
    }
    return NONE;
  }

  /** What no frame claims is the person's, unless the message before shows it to be a tool's or the app's. */
  #inUserMessage(content: Content): readonly Span[] {
    const spans = this.frames.read(content);
    const previous = this.history.at(-1);
    const framed = { ...content, spans };
    if (!previous || !isFromPerson(framed) || (has(framed, "tool") && has(framed, "person"))) return spans;
    const unclaimed = (span: Omit<Span, "from" | "to">) =>
      spans.length === 0 ? whole(content, span) : spans.map((own) => (own.apart ? own : { ...own, ...span }));
    if (has(framed, "tool")) return unclaimed({ origin: "tool" });
    const words = wordsOf(framed).trim();
    if (endsInCall(previous) && (readsAsResult(words) || this.#repeatsResult(content)))
      return unclaimed({ origin: "tool" });
    if (!isResult(previous)) return spans;
    if (carriesImage(content, words)) return unclaimed({ origin: "tool" });
    return content.media.length === 0 && this.#followedResultBefore(words)
      ? unclaimed({ origin: "scaffolding", apart: true })
      : spans;
  }

  /** Whether it is framed as the answer to the call before. A frame that the opening has too is a template's. */
  #repeatsResult({ text }: Content): boolean {
    const [call, answer] = this.history.slice(-3);
    if (!call || answer?.role !== "user" || !endsInCall(call) || !shareFrame(text, answer.text)) return false;
    return !shareFrame(text, this.history.find(isFromPerson)?.text ?? "");
  }

  /** People do not break into a tool loop with the same words again and again. */
  #followedResultBefore(words: string): boolean {
    const recent = this.history.slice(-LOOK_BACK);
    const nudge = nudgeOf(words);
    if (!nudge) return false;
    return recent.some(({ role, text, media }, at) => {
      const before = recent[at - 1];
      return (
        role === "user" && media.length === 0 && before !== undefined && isResult(before) && nudgeOf(text) === nudge
      );
    });
  }

  /** Doubted frames that keep coming are part of the history. `staying` stands for the earlier ones, which now count too. */
  #settle(content: Content, given: readonly Span[]): { spans: readonly Span[]; staying: string } {
    if (!given.some(({ doubt }) => doubt)) return { spans: given, staying: "" };
    // An app may drop a poll that led to nothing, with all that came with it.
    if (given.some(({ use }) => use === "poll"))
      return { spans: given.map((span) => ({ ...span, doubt: undefined })), staying: "" };
    const doubted = this.#doubts();
    let staying = "";
    for (const doubt of new Set(given.flatMap((span) => span.doubt ?? []))) {
      const earlier = doubted.get(doubt);
      if (!earlier || earlier.length < (doubt === NOTE ? MOST_MOVING_NOTES : 1)) continue;
      staying += shortHash(earlier.map(({ message, span }) => message.text.slice(span.from, span.to)).join("\n"));
      doubted.set(doubt, null);
    }
    const spans = given.map((span) =>
      span.doubt && doubted.get(span.doubt) === null ? { ...span, apart: false } : span,
    );
    this.#note({ ...content, spans }, doubted);
    return { spans, staying };
  }

  #doubts(): Doubted {
    if (this.#doubted) return this.#doubted;
    this.#doubted = new Map();
    for (const message of this.history) this.#note(message, this.#doubted);
    return this.#doubted;
  }

  #note(message: Content, doubted: Doubted): void {
    for (const span of message.spans ?? NONE)
      if (span.doubt)
        doubted.set(span.doubt, span.apart ? [...(doubted.get(span.doubt) ?? []), { message, span }] : null);
  }
}

/** The text without the spans that are apart from the conversation. */
function textWithout(text: string, spans: readonly Span[]): string {
  if (!spans.some(({ apart }) => apart)) return text;
  return spans.reduce((kept, { from, to, apart }) => (apart ? kept : kept + text.slice(from, to)), "");
}
