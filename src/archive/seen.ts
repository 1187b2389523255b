// What a model saw on one turn. Every text comes from the recorded body. The view and the transcript only label it.
import { CARRIED_HEADING, RECORD_TAG } from "../context/markup.js";
import { type Edit, holds, keptIn, type View, withEdits } from "../context/view.js";
import type { Dialect } from "../dialects/dialect.js";
import { type Displayed, displayOf, type NamedJson } from "../dialects/display.js";
import { type Content, messageOf, textContent } from "../history/message.js";
import type { TranscriptMessage } from "../history/transcript.js";
import type { WindowPart } from "../history/turn-record.js";

/** A message of the prompt, or a text that Pleat put in front of one. */
export interface Block {
  part: WindowPart;
  content: Displayed;
  /** The stored message that it stands for, and what the view did to that. */
  original?: TranscriptMessage | undefined;
  edit?: Edit["kind"] | undefined;
  /** A context engine wrote it. */
  written?: boolean;
}

export interface Seen {
  /** In the order of the prompt. */
  blocks: Block[];
  tools: NamedJson[];
  /** The request's other members. */
  settings: NamedJson[];
  view: View | undefined;
  /** The request's messages as the transcript has them. */
  history: readonly TranscriptMessage[];
}

export const isInTail = ({ part }: Block) => part === "tail" || part === "quotes";

type Kept = { at: number; shown: Content; original: TranscriptMessage };

/** How far from its place in the history a message is looked for, as some formats demand another order. */
const REACH = 64;
const UNPLACED = { fingerprint: "", core: "", ordinal: 0, from: 0, to: 0, piece: 0, pieces: 1 };

const added = (part: WindowPart, text: string, role: Content["role"] = "user"): Block[] =>
  text.trim() === "" ? [] : [{ part, content: { ...textContent(role, text), body: "" } }];

export function seenIn(
  dialect: Dialect,
  body: Buffer,
  view: View | undefined,
  history: readonly TranscriptMessage[],
): Seen {
  const { instructions, messages, tools, settings } = displayOf(dialect, body);
  const originalOf = matcher(keptBy(view, history));
  const edits = new Map(view?.edits.map(({ at, kind }) => [at, kind]));
  let [leading, opens] = [true, (view?.checkpoint ?? view?.summary) !== undefined];

  const blocks = messages.flatMap((content): Block[] => {
    const kept = originalOf(content);
    leading &&= content.role === "system" && !kept;
    if (leading) return [{ part: "system", content }];
    const pinned = kept && view?.pinned.some((range) => holds(range, kept.at));
    const isOpener = opens && content.role === "user" && !pinned;
    const own = kept?.shown.text ?? (isOpener ? "" : content.text);
    const front = additionsIn(content.text.slice(0, content.text.length - own.length), view, isOpener);
    opens &&= !isOpener;
    if (isOpener && !kept)
      return content.media.length > 0 ? [...front, { part: "instructions", content: { ...content, text: "" } }] : front;
    const written = !kept && view?.tail.some((part) => part.kind === "written" && part.content.text === own);
    const [original, edit] = [kept?.original, kept && edits.get(kept.at)];
    return [
      ...front,
      { part: pinned ? "instructions" : "tail", content: { ...content, text: own }, original, edit, written },
    ];
  });
  return { blocks: [...added("system", instructions, "system"), ...blocks], tools, settings, view, history };
}

function keptBy(view: View | undefined, history: readonly TranscriptMessage[]): Kept[] {
  const messages = history.map((stored) => messageOf(stored, { ...UNPLACED, hash: stored.hash }, 0));
  const shown = withEdits(messages, view?.edits ?? []);
  return (view ? keptIn(view) : [...history.keys()]).flatMap((at) => {
    const [own, original] = [shown[at], history[at]];
    return own && original ? [{ at, shown: own, original }] : [];
  });
}

/** Gives a function that finds each sent message among those kept, once. */
function matcher(kept: readonly Kept[]) {
  const taken = new Set<Kept>();
  let next = 0;
  return (sent: Content): Kept | undefined => {
    const isIt = ({ shown }: Kept, at: number) =>
      shown.role === sent.role &&
      shown.callId === sent.callId &&
      shown.calls[0]?.id === sent.calls[0]?.id &&
      Boolean(shown.opaque) === Boolean(sent.opaque) &&
      // Pleat adds only to the front of a user's message.
      (shown.text === sent.text ||
        (sent.role === "user" && (at === 0 || shown.text !== "") && sent.text.endsWith(shown.text)));
    const near = [...kept.slice(next, next + REACH), ...kept.slice(Math.max(0, next - REACH), next)];
    const found = near.find((one, at) => !taken.has(one) && isIt(one, at));
    if (!found) return undefined;
    taken.add(found);
    next = Math.max(next, kept.indexOf(found, Math.max(0, next - REACH)) + 1);
    return found;
  };
}

/** What stands in front of a message: what is carried and the checkpoint where it `opens` the tail, and then quotes. */
function additionsIn(text: string, view: View | undefined, opens: boolean): Block[] {
  let rest = text.trimEnd();
  const quotes: Block[] = [];
  for (const { text: quoted } of view?.quotes?.toReversed() ?? []) {
    if (!rest.endsWith(quoted)) continue;
    quotes.unshift(...added("quotes", quoted));
    rest = rest.slice(0, -quoted.length).trimEnd();
  }
  const carried = opens && rest.startsWith(CARRIED_HEADING) ? Math.max(0, rest.indexOf(RECORD_TAG)) : 0;
  const opening = added(opens ? "checkpoint" : "tail", rest.slice(carried));
  return [...added("instructions", rest.slice(0, carried).trimEnd()), ...opening, ...quotes];
}
