// What governs the work is in no checkpoint. The view takes it from the folded part of the request at hand.
import { NOTE, TIME } from "../history/frames.js";
import type { Range } from "../history/groups.js";
import { type CountedHistory, type CountedMessage, mediaTokens, readingStart, type Span } from "../history/message.js";
import { examplesEnd, isFromApp } from "../history/origins.js";
import { isExample } from "../history/signs.js";
import type { EstimatedTokens } from "../history/tokens.js";
import { requestAt, turnStartsIn } from "../history/turns.js";

/** The characters `from` to `to` of the message at `at`. One that outgrew its room keeps only `keep` of them. */
export type Excerpt = Range & { at: number; keep?: number };

export interface Carried {
  /** System messages and examples, which stay messages of their own. */
  messages: readonly { at: number; keep?: number }[];
  /** Frames from other messages. They go in front of the checkpoint. */
  excerpts: readonly Excerpt[];
  /** The open request's messages whose images and files follow the checkpoint. */
  attachments: readonly number[];
  /** The turn that the cut splits is over, so the request in the checkpoint is no longer the open one. */
  finished: boolean;
  tokens: EstimatedTokens;
  /** How many instructions are cut short or left out. */
  outgrown: number;
}

type Candidate = { at: number; message: CountedMessage; span: Span };

/** The choice goes by bytes, since counts that become exact a turn later would change what was already sent. */
const BYTES_PER_TOKEN = 3.6;
/** The newest few notes this short go first: they switch modes, and cost next to nothing. */
const SHORT_NOTE = 400;
const FIRST_NOTES = 8;
const MOST_CANDIDATES = 256;
const SMALLEST_EXCERPT = 100;
/** Of the room for all that is carried. */
const SHARES = { skills: 0.5, scaffolding: 0.2, examples: 0.2 };

const costOf = ({ message, span }: Candidate) =>
  Buffer.byteLength(message.text.slice(span.from, span.to)) / BYTES_PER_TOKEN + 4;
const isSkill = ({ span }: Candidate) => /^skill(?![a-z_])/.test(span.kind ?? "");
const isNote = ({ span }: Candidate) => span.kind?.startsWith(`${NOTE} `) ?? false;

/**
 * What stays in the view of the messages before `cut`, within `room`. Scaffolding from `horizon` on replaces none,
 * since that is not worth changing what was sent. A new instruction is, and so is the end of the turn.
 */
export function carriedPast(history: CountedHistory, cut: number, horizon: number, room: EstimatedTokens): Carried {
  const finished = turnStartsIn(history, cut, history.length);
  // An old time or an answered poll would read as the current one.
  const isOver = ({ at, span }: Candidate) =>
    (span.use === "poll" || span.kind === TIME) && (finished || turnStartsIn(history, at + 1, cut));
  const candidates = newestOfEachKind(history, cut, horizon).filter((one) => !isOver(one));
  const skills = candidates.filter(isSkill);
  const instructions = candidates.filter((one) => one.span.origin === "instruction" && !isSkill(one));
  const scaffolding = candidates.filter(({ span }) => span.origin === "scaffolding");
  const notes = instructions.filter(isNote);
  const first = notes.filter(({ span }) => span.to - span.from <= SHORT_NOTE).slice(0, FIRST_NOTES);

  let left = room;
  /** Those that fit, in turn, within a share of the room. */
  const fitting = <T>(all: readonly T[], cost: (one: T) => number, share = 1): T[] => {
    const floor = Math.max(0, left - room * share);
    return all.slice(0, MOST_CANDIDATES).filter((one) => {
      const rest = left - cost(one);
      if (rest >= floor) left = rest;
      return rest >= floor;
    });
  };
  const taken: (Candidate & { keep?: number })[] = fitting(
    [...first, ...instructions.filter((one) => !isNote(one))],
    costOf,
  );
  const attached = (at: number) => (history[at]?.role === "user" ? mediaTokens(history[at]) : 0);
  const asked = finished ? [] : requestAt(history, cut).filter((at) => at >= readingStart(history) && attached(at) > 0);
  const attachments = fitting(asked.reverse(), attached).reverse();
  taken.push(
    ...fitting(
      notes.filter((note) => !first.includes(note)),
      costOf,
    ),
  );

  const outgrown = instructions.length - taken.length;
  const partial = outgrown > 0 ? instructions.find((one) => !taken.includes(one)) : undefined;
  if (partial && left > SMALLEST_EXCERPT) {
    taken.push({
      ...partial,
      keep: Math.floor(((partial.span.to - partial.span.from) * (left - 24)) / costOf(partial)),
    });
    left = 0;
  }
  taken.push(
    // No summary has read these, and they may be what the person pasted.
    ...fitting(
      scaffolding.filter(({ span }) => span.doubt && span.apart),
      costOf,
    ),
    ...fitting(skills, costOf, SHARES.skills),
    ...fitting(
      scaffolding.filter(({ span }) => !(span.doubt && span.apart)),
      costOf,
      SHARES.scaffolding,
    ),
  );
  const exampleCost = (all: readonly number[]) => all.reduce((sum, at) => sum + costOf(wholeOf(history, at)), 0);
  const examples = fitting([examplesBefore(history, cut)], exampleCost, SHARES.examples).flat();
  taken.push(...examples.map((at) => wholeOf(history, at)));

  taken.sort((a, b) => a.at - b.at || a.span.from - b.span.from);
  const staysMessage = ({ at, message }: Candidate) => message.role === "system" || examples.includes(at);
  return {
    messages: taken.filter(staysMessage).map(({ at, keep }) => ({ at, keep })),
    excerpts: taken
      .filter((one) => !staysMessage(one))
      .map(({ at, span: { from, to }, keep }) => ({ at, from, to, keep })),
    attachments,
    finished,
    tokens: Math.ceil(
      taken.reduce((sum, one) => sum + tokensOf(one), 0) + attachments.reduce((sum, at) => sum + attached(at), 0),
    ),
    outgrown,
  };
}

function tokensOf({ message, span, keep }: Candidate & { keep?: number }): number {
  const share = (keep ?? span.to - span.from) / Math.max(1, message.text.length);
  return (message.tokens - mediaTokens(message)) * share + (keep ? 24 : 0);
}

function wholeOf(history: CountedHistory, at: number): Candidate {
  const message = history[at] as CountedMessage;
  return { at, message, span: { origin: "scaffolding", from: 0, to: message.text.length } };
}

/** Newest first. The spans of one message do not replace each other. */
function newestOfEachKind(history: CountedHistory, cut: number, horizon: number): Candidate[] {
  const [newest, found] = [new Map<string, number>(), [] as Candidate[]];
  for (let at = history.length - 1, start = readingStart(history); at >= start; at--) {
    const message = history[at];
    if (!message?.spans?.length) continue;
    for (const span of message.spans) {
      if (span.kind === undefined || (newest.get(span.kind) ?? at) > at) continue;
      if (at >= Math.max(cut, horizon) && span.origin !== "instruction") continue;
      newest.set(span.kind, at);
      if (at < cut) found.push({ at, message, span });
    }
  }
  return found;
}

/** The app's made-up exchanges, where they are whole and so can stand before the checkpoint. */
function examplesBefore(history: CountedHistory, cut: number): number[] {
  const end = examplesEnd(history);
  const shown = history.slice(0, Math.min(cut, Math.max(end + 1, 64))).flatMap((message, at) => {
    const belongs = at < end || isExample(message) || (end > 0 && at === end && isFromApp(message));
    return belongs ? [at] : [];
  });
  const alternate = shown.every(
    (at, n) => history[at]?.role === (n % 2 ? "assistant" : "user") && history[at]?.calls.length === 0,
  );
  return alternate && shown.length % 2 === 0 && cut >= end ? shown : [];
}
