// Cuts the text of one message at the frames in it. What the messages around it add is the tracer's affair.
import type { Frame, Origin } from "../clients/client.js";
import { clients } from "../clients/index.js";
import { shortHash } from "./identity.js";
import type { Content, Span } from "./message.js";
import { ANSWER_LABEL, guessByName, isByApp, isCompound, RETRIEVED, RULES_HEADING, timestampIn } from "./signs.js";
import { detached } from "./text.js";

/** `inner` is what stands between its tags, and `doubt` is set where the frame is only a guess. */
type Found = Omit<Frame, "opens"> & { from: number; to: number; inner?: [number, number]; doubt?: string };

/** Frames past this many in one message are not looked for. */
const MOST_FRAMES = 64;
/** Each costs a search of all the rest. */
const MOST_UNCLOSED = 8;
/** After this many lines and tags that open no frame, only the end of a part is still looked at. */
const MOST_STEPS = 2000;
/** An opening shows within this many characters. */
const OPENING = 2000;
/** A longer frame is never taken for scaffolding on a guess. It is most likely a document. */
const LONGEST_GUESS = 16_000;
/** The doubt that all notes share: they may move, or they may be part of the history. */
export const NOTE = "note";
export const TIME = "time";

const NEXT = /```|<([A-Za-z][\w:-]{0,48}(?: instructions)?)(\s[^<>]{0,400})?>|\n(?=\S)/g;
const LABELLED = /^\[([A-Za-z][A-Za-z' ]{1,30}):[^\]]{1,2000}\](?!\()/;

const firstWords = (text: string) =>
  (text.slice(0, 300).match(/\p{L}\S*/gu) ?? []).slice(0, 4).join(" ").replace(/\d+/g, "");
/** A note is replaced by one that differs in nothing but a date or a time. */
export const noteKind = (text: string) => shortHash(text.replace(/\d{4}-\d\d-\d\d|\d\d?(?::\d\d){1,2}(?:\.\d+)?/g, ""));

export class FrameReader {
  readonly #tags = new Map<string, Frame>();
  readonly #openings: (Frame & { opens: RegExp })[] = [];
  readonly #trailing: (Frame & { opens: RegExp })[];

  /** `own` are the frames that the config names. They go before those of the known apps. */
  constructor(own: readonly Frame[] = []) {
    for (const frame of [...own, ...clients.flatMap(({ frames = [] }) => frames)]) {
      const { opens } = frame;
      if (typeof opens !== "string") this.#openings.push({ ...frame, opens, kind: frame.kind ?? opens.source });
      else if (!this.#tags.has(opens)) this.#tags.set(opens, frame);
    }
    this.#trailing = this.#openings.filter(({ trails }) => trails);
  }

  /** Spans that cover the whole text, or none where it has no frame. */
  read({ text, seams = [] }: Pick<Content, "text" | "seams">): Span[] {
    const frames = this.#framesIn(text, seams);
    if (frames.length === 0) return [];
    const spans: Span[] = [];
    let done = 0;
    const between = (to: number) => {
      const last = spans.at(-1);
      if (text.slice(done, to).trim() !== "") spans.push({ origin: "person", from: done, to });
      else if (last) last.to = to;
    };
    for (const frame of frames) {
      between(frame.from);
      spans.push(...spansFor(frame, text));
      done = frame.to;
    }
    between(text.length);
    return spans;
  }

  #framesIn(text: string, seams: readonly number[]): Found[] {
    const found: Found[] = [];
    const unclosed = new Set<string>();
    let [at, afterResult] = [0, false];
    for (const end of [...seams, text.length]) {
      while (at < end && found.length < MOST_FRAMES) {
        const start = at + Math.max(0, text.slice(at, end).search(/\S/));
        // What a result seems to end with may be part of it, and so counts as scaffolding at most.
        afterResult ||= found.at(-1)?.origin === "tool" && !found.at(-1)?.closes && !found.at(-1)?.inner;
        const opening = afterResult ? undefined : this.#opening(this.#openings, text, start, end);
        const frame = opening ?? this.#next(text, start, end, unclosed);
        if (frame) found.push(frame);
        at = frame?.to ?? end;
      }
    }
    return found;
  }

  /** The frame that opens at `from`, by its first words. `end` is where the part ends. */
  #opening(frames: readonly (Frame & { opens: RegExp })[], text: string, from: number, end: number): Found | undefined {
    const head = text.slice(from, Math.min(end, from + OPENING));
    const frame = frames.find(({ opens }) => opens.test(head));
    if (!frame) return guessedOpening(text, from, end, frames === this.#openings);
    const rest = frame.origin === "tool" ? this.#resultEnd(text, from) : end;
    const closing = frame.closes?.exec(text.slice(from));
    const kind = frame.kind + (frame.opens.exec(head)?.[1] ?? "");
    return { ...frame, kind, from, to: closing ? from + Math.max(1, closing.index + closing[0].length) : rest };
  }

  /** A result may hold anything, so only one known frame at the message's very end is no part of it. */
  #resultEnd(text: string, from: number): number {
    const name = /<\/([\w-]+)>\s*$/.exec(text.slice(-80))?.[1] ?? "";
    const start = this.#tags.get(name)?.origin === "scaffolding" ? text.lastIndexOf(`<${name}>`) : -1;
    return start > from && text.indexOf(`</${name}>`, start) === text.lastIndexOf(`</${name}>`) ? start : text.length;
  }

  /** The first tag or trailing frame from `from` on. Nothing inside code opens one. */
  #next(text: string, from: number, end: number, unclosed: Set<string>): Found | undefined {
    const part = text.slice(0, end);
    for (let at = from, steps = 0; ; steps++) {
      NEXT.lastIndex = steps < MOST_STEPS ? at : Math.max(at, end - LONGEST_GUESS);
      const match = NEXT.exec(part);
      if (!match) return undefined;
      at = match.index + match[0].length;
      if (match[0] === "```") at = part.indexOf("```", at) + 3;
      if (at < match.index + match[0].length) return undefined;
      const startsLine = match.index === from || text[match.index - 1] === "\n";
      const frame =
        match[0] === "\n"
          ? this.#opening(this.#trailing, text, at, end)
          : match[1] && this.#tag(text, match, startsLine, unclosed);
      if (frame) return frame;
    }
  }

  #tag(text: string, match: RegExpExecArray, startsLine: boolean, unclosed: Set<string>): Found | undefined {
    const [{ 0: opening, 1: name = "", 2: attributes = "", index: from }, known] = [
      match,
      this.#tags.get(match[1] ?? ""),
    ];
    // An unknown tag in mid-sentence is being talked about.
    if (!known && (!startsLine || unclosed.size >= MOST_UNCLOSED)) return undefined;
    const guess = known ? { ...known, sure: true } : guessByName(name);
    if (unclosed.has(name)) return undefined;
    const [start, closing] = [from + opening.length, `</${name}>`];
    const close = closeOf(text, start, name, guess?.origin);
    if (close < 0) unclosed.add(name);
    if (close < 0) return known?.origin === "tool" ? { ...known, from, to: text.length } : undefined;

    const to = close + closing.length;
    const place = { from, to, inner: [start, close] as [number, number] };
    const inner = text.slice(start, close);
    // So is one of an app's own with words on both sides.
    if (
      known &&
      isByApp(known.origin) &&
      /\S $/.test(text.slice(Math.max(0, from - 2), from)) &&
      /^ ?[^\s<]/.test(text.slice(to, to + 2))
    )
      return undefined;
    // After the person's words, something like `<expected_result>` is theirs.
    if (!known && guess?.origin === "tool" && /[^>\s]\s*$/.test(text.slice(Math.max(0, from - 80), from)))
      return { origin: "quotation", ...place };
    const alone = !/\S/.test(text.slice(0, from)) && !/\S/.test(text.slice(to));
    if (!guess && alone) return { origin: "person", from, to };
    if (!guess?.sure && (inner.length > LONGEST_GUESS || !(guess || isCompound(name))))
      return { origin: "quotation", ...place };
    if (!guess?.sure) return { origin: "scaffolding", kind: name, doubt: name, ...place };
    // Templates put each turn's own task into a bare `<instructions>`.
    if (!known && guess.origin === "instruction" && !isCompound(name) && attributes === "")
      return { origin: "instruction", kind: noteKind(inner), doubt: NOTE, ...place };
    const kind = known?.kind ?? name + (guess.origin === "instruction" ? attributes : "");
    return { ...guess, kind, ...place };
  }
}

/** A frame may hold its own closing tag. So a result ends at the last, and others at the last before they open again. */
function closeOf(text: string, start: number, name: string, origin: Origin | undefined): number {
  const [rest, closing] = [text.slice(start), `</${name}>`];
  const first = rest.indexOf(closing);
  if (first < 0) return -1;
  const near = rest.slice(first, origin === "tool" ? undefined : first + LONGEST_GUESS);
  const again = origin === "tool" ? -1 : near.indexOf(`<${name}`);
  return start + first + (again < 0 ? near : near.slice(0, again)).lastIndexOf(closing);
}

/** By general signs. A note or a time may be any line that ends its part, and the rest only what opens it. */
function guessedOpening(text: string, from: number, end: number, first: boolean): Found | undefined {
  if (!first && end - from > OPENING) return undefined;
  const head = text.slice(from, Math.min(end, from + LONGEST_GUESS));
  const taking = (match: RegExpExecArray | null) =>
    match && (first || head.slice(match[0].length).trim() === "") ? { from, to: from + match[0].length } : undefined;
  const time = taking(timestampIn(head));
  if (time) return { origin: "scaffolding", kind: TIME, doubt: TIME, ...time };
  const labelled = LABELLED.exec(head);
  const note = isByApp(guessByName(labelled?.[1] ?? "")?.origin ?? "person") && taking(labelled);
  if (note) return { origin: "instruction", kind: noteKind(text.slice(from, note.to)), doubt: NOTE, ...note };
  if (!first) return ANSWER_LABEL.test(head.trimEnd()) ? { origin: "scaffolding", from, to: end } : undefined;
  const retrieved = taking(RETRIEVED.exec(head));
  if (retrieved) return { origin: "scaffolding", kind: "retrieved", doubt: "retrieved", ...retrieved };
  const heading = RULES_HEADING.exec(head)?.[0];
  return heading ? { origin: "instruction", kind: heading.replace(/\d+/g, "").trim(), from, to: end } : undefined;
}

/** A frame's spans: the person's words in it, and what stands around them. */
function spansFor({ origin, from, to, inner, words, kind, use, doubt }: Found, text: string): Span[] {
  if (origin === "person" && !inner && !words) return [{ origin, from, to }];
  const own = words ? groupsOf(words, text, from, to) : origin === "person" && inner ? [inner] : [];
  if (origin === "person") return around({ origin: "scaffolding", apart: true, from, to }, own);
  if (!isByApp(origin)) return around({ origin, from, to }, own);
  const named = use === "several" ? `${kind} ${firstWords(text.slice(inner?.[0] ?? from, to))}` : kind;
  const held = {
    kind: named && use !== "once" && use !== "dismissal" ? detached(named) : undefined,
    doubt: doubt && detached(doubt),
  };
  return [{ origin, from, to, apart: true, use, ...held }];
}

/** Where a pattern's groups stand in a stretch of the text. */
export function groupsOf(pattern: RegExp, text: string, from = 0, to = text.length): [number, number][] {
  const [, ...groups] = new RegExp(pattern, `${pattern.flags}d`).exec(text.slice(from, to))?.indices ?? [];
  return groups.flatMap((group): [number, number][] => (group ? [[from + group[0], from + group[1]]] : []));
}

/** The span, broken by the person's `words`. */
export function around(span: Span, words: readonly [number, number][]): Span[] {
  const spans = words.flatMap(([from, to], at): Span[] => [
    { ...span, from: words[at - 1]?.[1] ?? span.from, to: from },
    { origin: "person", from, to },
  ]);
  return [...spans, { ...span, from: words.at(-1)?.[1] ?? span.from }].filter(({ from, to }) => to > from);
}
