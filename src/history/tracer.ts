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

export class Tracer {
  /** By doubt, how many messages have such spans. */
  #doubts: Map<string, number> | undefined;

  /** The caller adds each message to `history` before it traces the next. */
  constructor(
    private readonly frames: FrameReader,
    private readonly history: readonly Earlier[],
    private readonly seed: string,
  ) {}

  /** `fingerprint` and `hash` are the message's as it came. `moves` says that it was seen to move with the end. */
  trace(content: Content, fingerprint: string, hash: string, moves = false): Traced {
    const { history, seed } = this;
    const spans = this.#settled(moves ? noteSpans(content) : this.#spans(content));
    const last = history.at(-1);
    const before = last?.core ?? seed;
    if (history.length < MOST_EXAMPLES && spans.some(({ use }) => use === "dismissal")) return { spans, core: seed };
    // Apps trim what they add to, so white space at the ends does not count either.
    const text = content.role === "user" || spans.length > 0 ? textWithout(content.text, spans).trim() : content.text;
    if (spans.length > 0 && text === "" && content.media.length === 0 && content.role !== "tool")
      return { spans, core: before };
    const own = text === content.text || content.role === "tool" ? fingerprint : fingerprintOf({ ...content, text });
    const same = own === fingerprint && before === (last?.hash ?? seed);
    return { spans, core: same ? hash : chain(before, own) };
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

  /** All of a system message is an instruction. Where it is nothing but frames, it has their kinds. */
  #inNote(content: Content): Span[] {
    const framed = this.frames.read(content);
    if (framed.length === 0 || !framed.every(({ origin }) => isByApp(origin))) return noteSpans(content);
    return framed.map((span) => ({ ...span, origin: "instruction" }));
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
    if (!previous || !isFromPerson(framed)) return spans;
    const asResult = () => {
      // Whatever a result holds is data. Only the app's own frames before it, and its last one, are not.
      const first = spans.findIndex(({ apart }) => !apart);
      const isOwn = (span: Span, at: number) =>
        at < first || (at === spans.length - 1 && span.origin === "scaffolding" && span.apart);
      const all = spans.length > 0 ? spans : whole(content, { origin: "tool" });
      return all.map((span, at): Span => (isOwn(span, at) ? span : { origin: "tool", from: span.from, to: span.to }));
    };
    const words = wordsOf(framed).trim();
    if (spans.find(({ apart }) => !apart)?.origin === "tool") return has(framed, "person") ? spans : asResult();
    if (endsInCall(previous) && (readsAsResult(words, previous) || this.#repeatsResult(content))) return asResult();
    if (!isResult(previous)) return spans;
    if (carriesImage(content, words)) return asResult();
    return spans.length + content.media.length === 0 && this.#isNudge(words)
      ? whole(content, { origin: "scaffolding" })
      : spans;
  }

  /** Whether it is framed as the answer to the call before. A frame that the opening has too is a template's. */
  #repeatsResult({ text }: Content): boolean {
    const [call, answer] = this.history.slice(-3);
    if (!call || answer?.role !== "user" || !endsInCall(call) || !shareFrame(text, answer.text)) return false;
    return !shareFrame(text, this.history.find(isFromPerson)?.text ?? "");
  }

  /** People do not break into a tool loop with the same words twice, nor three times with only the figures changed. */
  #isNudge(words: string): boolean {
    const [recent, nudge] = [this.history.slice(-LOOK_BACK), nudgeOf(words)];
    const alike = recent.filter(({ role, text }, at) => {
      const before = recent[at - 1];
      return nudge && role === "user" && before && isResult(before) && nudgeOf(text) === nudge;
    });
    return alike.length > 1 || alike[0]?.text.trim() === words;
  }

  /** Doubted frames that keep coming are part of the history. */
  #settled(spans: readonly Span[]): readonly Span[] {
    if (!spans.some(({ doubt }) => doubt)) return spans;
    // An app may drop a poll that led to nothing, with all that came with it.
    if (spans.some(({ use }) => use === "break")) return spans.map((span) => ({ ...span, doubt: undefined }));
    const doubts =
      this.#doubts ?? this.history.reduce((counts, one) => counted(counts, one.spans), new Map<string, number>());
    const stays = (doubt: string) => (doubts.get(doubt) ?? 0) >= (doubt === NOTE ? MOST_MOVING_NOTES : 1);
    const settled = spans.map((span) => (span.doubt && stays(span.doubt) ? { ...span, apart: false } : span));
    this.#doubts = counted(doubts, spans);
    return settled;
  }
}

function counted(doubts: Map<string, number>, spans = NONE): Map<string, number> {
  if (spans.length > 0)
    for (const doubt of new Set(spans.flatMap((span) => span.doubt ?? [])))
      doubts.set(doubt, (doubts.get(doubt) ?? 0) + 1);
  return doubts;
}

/** The text without the spans that are apart from the conversation. */
function textWithout(text: string, spans: readonly Span[]): string {
  if (!spans.some(({ apart }) => apart)) return text;
  return spans.reduce((kept, { from, to, apart }) => (apart ? kept : kept + text.slice(from, to)), "");
}
