// What governs the work is in no checkpoint. The view takes it from the folded part of the request at hand.
import { NOTE, TIME } from "../history/frames.js";
import { pinnedBefore, type Range } from "../history/groups.js";
import { type CountedHistory, type CountedMessage, mediaTokens, readingStart, type Span } from "../history/message.js";
import { examplesEnd, isFromApp } from "../history/origins.js";
import { isExample } from "../history/signs.js";
import { mayHold } from "../history/tally.js";
import type { EstimatedTokens } from "../history/tokens.js";
import { requestAt, turnStartsIn } from "../history/turns.js";
import { requestTokens } from "./cut.js";
import type { RequestState } from "./markup.js";

/** The characters `from` to `to` of the message at `at`. One that outgrew its room keeps only `keep` of them. */
export type Excerpt = Range & { at: number; keep?: number };

export interface Carried {
  /** System messages and examples, which stay messages of their own. */
  messages: readonly { at: number; keep?: number }[];
  /** Frames from other messages. They go in front of the checkpoint. */
  excerpts: readonly Excerpt[];
  /** The open request's messages whose images and files follow the checkpoint. */
  attachments: readonly number[];
  /** Whether the turn that the cut splits, and so the request in the checkpoint, is still open. */
  request: RequestState;
  tokens: EstimatedTokens;
  /** How many instructions are cut short or left out. */
  outgrown: number;
}

type Candidate = { at: number; message: CountedMessage; span: Span; keep?: number };

/** The choice goes by bytes, since counts that become exact a turn later would change what was already sent. */
const BYTES_PER_TOKEN = 3.6;
/** The newest few notes this short go first: they switch modes, and cost next to nothing. */
const SHORT_NOTE = 400;
const FIRST_NOTES = 8;
const MOST_CANDIDATES = 256;
const SMALLEST_EXCERPT = 100;
/** What the mark in a clipped text takes. */
const MARK_TOKENS = 24;
/** Of the room for all that is carried. Long notes that come with every turn are most often retrieved text. */
const SHARES = { recurringNotes: 0.3, skills: 0.5, scaffolding: 0.2, examples: 0.2 };

const lengthOf = ({ span }: Candidate) => span.to - span.from;
const costOf = ({ message, span }: Candidate) =>
  Buffer.byteLength(message.text.slice(span.from, span.to)) / BYTES_PER_TOKEN + 4;
/** A system message that also sets something may be in the view for that already. */
function pinnedSetters(history: CountedHistory, cut: number): (at: number) => boolean {
  let pinned: Set<number> | undefined;
  return (at) => {
    if (!history[at]?.sets) return false;
    pinned ??= new Set(pinnedBefore(history, cut).map(({ from }) => from));
    return pinned.has(at);
  };
}
const isSkill = ({ span }: Candidate) => /^skill(?![a-z_])/.test(span.kind ?? "");
const isNote = ({ span }: Candidate) => span.doubt === NOTE;
const isGuess = ({ span }: Candidate) => Boolean(span.doubt && span.apart);

/** Room that goes to whoever asks first. */
class Room {
  left: number;

  constructor(private readonly size: number) {
    this.left = size;
  }

  /** Those that fit, in turn, within a share of the whole. */
  take<T>(all: readonly T[], cost: (one: T) => number, share = 1): T[] {
    const floor = Math.max(0, this.left - this.size * share);
    return all.slice(0, MOST_CANDIDATES).filter((one) => {
      const rest = this.left - cost(one);
      if (rest >= floor) this.left = rest;
      return rest >= floor;
    });
  }

  /** Its head and end, in all that is left. */
  takePart(one: Candidate | undefined): Candidate[] {
    if (!one || this.left < SMALLEST_EXCERPT) return [];
    const keep = Math.floor((lengthOf(one) * (this.left - MARK_TOKENS)) / costOf(one));
    this.left = 0;
    return [{ ...one, keep }];
  }
}

/**
 * What stays in the view of the messages before `cut`, within `size`. All but the chief instructions and the
 * attachments also yield to a tail that leaves only `spare`. Scaffolding from `horizon` on replaces none, since that is
 * not worth changing what was sent. A new instruction is, and so is the end of the turn.
 */
export function carriedPast(
  history: CountedHistory,
  cut: number,
  horizon: number,
  size: EstimatedTokens,
  spare = size,
): Carried {
  const finished = turnStartsIn(history, cut, history.length);
  // An answered poll, or the time of an old message, would read as the current one.
  const isOver = ({ at, span }: Candidate) =>
    (span.use === "break" || (span.kind === TIME && !span.apart)) && (finished || turnStartsIn(history, at + 1, cut));
  const isPinned = pinnedSetters(history, cut);
  const candidates = newestOfEachKind(history, cut, horizon).filter((one) => !isOver(one) && !isPinned(one.at));
  const instructions = candidates.filter((one) => one.span.origin === "instruction" && !isSkill(one));
  const scaffolding = candidates.filter(({ span }) => span.origin === "scaffolding");
  const notes = instructions.filter(isNote);
  const firstNotes = notes.filter((note) => lengthOf(note) <= SHORT_NOTE).slice(0, FIRST_NOTES);
  const recurring = notes.some((note) => !note.span.apart && lengthOf(note) > SHORT_NOTE);
  const attached = (at: number) => (history[at]?.role === "user" ? mediaTokens(history[at]) : 0);
  const asked = finished ? [] : requestAt(history, cut).filter((at) => attached(at) > 0 && at >= readingStart(history));

  const room = new Room(size);
  const taken = room.take([...firstNotes, ...instructions.filter((one) => !isNote(one))], costOf);
  const attachments = room.take(asked.reverse(), attached).reverse();
  room.left -= Math.max(0, size - spare);
  const otherNotes = notes.filter((note) => !firstNotes.includes(note));
  taken.push(...room.take(otherNotes, costOf, recurring ? SHARES.recurringNotes : 1));
  const outgrown = instructions.length - taken.length;
  taken.push(...room.takePart(instructions.find((one) => !taken.includes(one) && !(recurring && isNote(one)))));

  // These may be what the person pasted, and no summary reads them before their turn is over.
  const guesses = scaffolding.filter(isGuess);
  taken.push(...room.take(guesses, costOf));
  const isOpen = ({ at }: Candidate) => !turnStartsIn(history, at + 1, history.length);
  taken.push(...room.takePart(guesses.slice(0, 1).find((one) => !taken.includes(one) && isOpen(one))));
  taken.push(...room.take(candidates.filter(isSkill), costOf, SHARES.skills));
  const known = scaffolding.filter((one) => !isGuess(one));
  taken.push(...room.take(known, costOf, SHARES.scaffolding));
  const costOfAll = (all: readonly Candidate[]) => all.reduce((sum, one) => sum + costOf(one), 0);
  const examples = room.take([examplesBefore(history, cut)], costOfAll, SHARES.examples).flat();

  const all = [...taken, ...examples].sort((a, b) => a.at - b.at || a.span.from - b.span.from);
  const staysMessage = (one: Candidate) => one.message.role === "system" || examples.includes(one);
  const excerpts = all.filter((one) => !staysMessage(one));
  const tokens = [...all.map(tokensOf), ...attachments.map(attached)].reduce((sum, own) => sum + own, 0);
  return {
    messages: all.filter(staysMessage).map(({ at, keep }) => ({ at, keep })),
    excerpts: excerpts.map(({ at, span: { from, to }, keep }) => ({ at, from, to, keep })),
    attachments,
    request: finished ? "finished" : "open",
    tokens: Math.ceil(tokens),
    outgrown,
  };
}

/** What governs the work, were all but the last message folded: the chief instructions and attachments, and the open request. */
export function governingIn(history: CountedHistory) {
  const cut = history.length - 1;
  const isChief = (one: Candidate) => one.span.origin === "instruction" && !isSkill(one) && !isNote(one);
  const instructions = newestOfEachKind(history, cut, history.length).filter(isChief).map(costOf);
  const attachments = requestAt(history, cut).map((at) => (history[at] ? mediaTokens(history[at]) : 0));
  const carried = [...instructions, ...attachments].reduce((sum, tokens) => sum + tokens, 0);
  return { carried, request: requestTokens(history, cut) };
}

/**
 * The spans that were set apart on a guess and that no view will hold whole, so that a summary must read them. Those
 * of the open turn may yet turn out to be passing.
 */
export function guessesLeftOut(history: CountedHistory, cut: number, size: EstimatedTokens): Set<Span> {
  const { messages, excerpts } = carriedPast(history, cut, history.length, size);
  const whole = [...messages, ...excerpts].filter(({ keep }) => keep === undefined);
  const isCarried = (at: number, { from }: Span) =>
    whole.some((one) => one.at === at && (!("from" in one) || one.from === from));
  const [leftOut, isPinned] = [new Set<Span>(), pinnedSetters(history, cut)];
  for (let at = readingStart(history); at < cut; at++)
    for (const span of history[at]?.spans ?? []) {
      if (!span.doubt || !span.apart || span.kind === TIME || isCarried(at, span) || isPinned(at)) continue;
      if (turnStartsIn(history, at + 1, history.length)) leftOut.add(span);
    }
  return leftOut;
}

function tokensOf(one: Candidate): number {
  const { message, keep } = one;
  const share = (keep ?? lengthOf(one)) / Math.max(1, message.text.length);
  return (message.tokens - mediaTokens(message)) * share + (keep ? MARK_TOKENS : 0);
}

const wholeOf = (at: number, message: CountedMessage, span: Omit<Span, "from" | "to">): Candidate => ({
  at,
  message,
  span: { ...span, from: 0, to: message.text.length },
});

/** Newest first. The spans of one message do not replace each other, and a system message stays or goes as one. */
function newestOfEachKind(history: CountedHistory, cut: number, horizon: number): Candidate[] {
  if (!mayHold(history, "spans")) return [];
  const [newest, found] = [new Map<string, number>(), [] as Candidate[]];
  for (let at = history.length - 1; at >= 0; at--) {
    const message = history[at];
    if (!message?.spans?.length) continue;
    for (const span of message.spans) {
      if (span.kind === undefined || (newest.get(span.kind) ?? at) > at) continue;
      if (at >= Math.max(cut, horizon) && span.origin !== "instruction") continue;
      newest.set(span.kind, at);
      if (at >= cut) continue;
      if (message.role !== "system") found.push({ at, message, span });
      else if (found.at(-1)?.at !== at) found.push(wholeOf(at, message, span));
    }
  }
  const start = found.length > 0 ? readingStart(history) : 0;
  return found.filter(({ at }) => at >= start);
}

/** The app's made-up exchanges, where they are whole and so can stand before the checkpoint. */
function examplesBefore(history: CountedHistory, cut: number): Candidate[] {
  const end = examplesEnd(history);
  const shown = history.slice(0, Math.min(cut, Math.max(end + 1, 64))).flatMap((message, at) => {
    const belongs = at < end || isExample(message) || (end > 0 && at === end && isFromApp(message));
    return belongs ? [wholeOf(at, message, { origin: "scaffolding" })] : [];
  });
  const alternate = shown.every(
    ({ message }, n) => message.role === (n % 2 ? "assistant" : "user") && message.calls.length === 0,
  );
  return alternate && shown.length % 2 === 0 && cut >= end ? shown : [];
}
