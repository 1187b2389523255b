import type { Checkpoint } from "../history/checkpoint.js";
import { Credentials } from "../history/credentials.js";
import { pinnedBefore, type Range } from "../history/groups.js";
import type { Content, History } from "../history/message.js";
import { has } from "../history/origins.js";
import { clipText } from "../history/text.js";
import type { Carried } from "./carried.js";
import { type Clip, clipped } from "./clip.js";
import { type Lookup, lookupNote } from "./lookup.js";
import { CARRIED_HEADING, inert, skillText, withRequestAs } from "./markup.js";
import { type Prune, pruned } from "./prune.js";

/** A run of the history, or a message that a context engine wrote. */
export type Segment = ({ kind: "kept" } & Range) | { kind: "written"; content: Content };
export type Edit = Prune | Clip;

/**
 * What the model gets, as plain data. With the request and the checkpoint, it gives the bytes.
 * Each turn stores its JSON, so a released field keeps its name and meaning.
 */
export interface View {
  /** Text to put in front of the system text. */
  systemAddition?: string | undefined;
  /** What stands before the checkpoint, since it cannot be folded. */
  pinned: readonly Range[];
  /** The checkpoint's id, or in its place a context engine's own summary. */
  checkpoint?: string | undefined;
  summary?: string | undefined;
  /** What goes with the checkpoint from the folded messages. */
  carried?: Pick<Carried, "excerpts" | "attachments" | "request"> | undefined;
  /** Set where the model is told how to look the folded messages up. */
  lookup?: Lookup | undefined;
  tail: readonly Segment[];
  /** To the messages that are kept, in order. */
  edits: readonly Edit[];
  /** Each goes in front of the message at `before`, or after the checkpoint where that message is folded. */
  quotes?: readonly { text: string; before: number }[] | undefined;
  /** Signed thinking is taken out of the messages before this one. */
  thinkingFrom: number;
}

/** A view of these parts. Edits to messages that it does not keep are left out. */
export function viewOf(parts: Omit<View, "thinkingFrom">): View {
  const kept = [...parts.pinned, ...parts.tail.filter((segment) => segment.kind === "kept")];
  return { ...parts, edits: parts.edits.filter(({ at }) => kept.some((range) => holds(range, at))), thinkingFrom: 0 };
}

/** The history from a checkpoint's cut on, or all of it. */
export function foldedView(
  history: History,
  checkpoint: Checkpoint | undefined,
  edits: readonly Edit[],
  quotes?: View["quotes"],
  carried?: Carried,
): View {
  const from = checkpoint?.cut ?? 0;
  const tail = [{ kind: "kept", from, to: history.length } as const];
  const unfoldable = pinnedBefore(history, from);
  const { messages = [], excerpts = [], attachments = [], request = "open" } = carried ?? {};
  const own = messages.filter(({ at }) => !unfoldable.some((range) => holds(range, at)));
  const clips = own.flatMap(({ at, keep }): Clip[] => (keep ? [{ kind: "clipped", at, keep, keepsMedia: true }] : []));
  return viewOf({
    pinned: [...unfoldable, ...own.map(({ at }) => ({ from: at, to: at + 1 }))].sort((a, b) => a.from - b.from),
    checkpoint: checkpoint?.id,
    ...((excerpts.length + attachments.length > 0 || request !== "open") && {
      carried: { excerpts, attachments, request },
    }),
    tail,
    edits: [...clips, ...edits],
    quotes,
  });
}

/** What stands in place of the folded messages: the frames carried from them, and the checkpoint. */
export function openingOf(
  { carried, lookup }: Pick<View, "carried" | "lookup">,
  history: History,
  checkpoint: Pick<Checkpoint, "text">,
): string {
  // It goes first, since a checkpoint ends with the request that the next messages work on.
  const note = lookup ? `${lookupNote(lookup)}\n\n` : "";
  if (!carried) return note + checkpoint.text;
  const frames = carried.excerpts.map(({ at, from, to, keep }) => {
    const message = history[at];
    const own = message?.text.slice(from, to).trim() ?? "";
    // What came with a result may be part of it.
    const whole = message && has(message, "tool") ? new Credentials().mask(own) : own;
    const text = keep === undefined ? whole : clipText(whole, keep);
    return message?.role === "tool" ? skillText(text) : inert(text);
  });
  return [
    ...(frames.length > 0 ? [CARRIED_HEADING, ...frames] : []),
    note + withRequestAs(checkpoint.text, carried.request, carried.attachments.length > 0),
  ].join("\n\n");
}

export const holds = ({ from, to }: Range, index: number) => from <= index && index < to;

/** The places of the messages that it keeps, in order. */
export function keptIn({ pinned, tail }: View): number[] {
  const ranges = [...pinned, ...tail.filter((segment) => segment.kind === "kept")];
  return ranges.flatMap(({ from, to }) => Array.from({ length: to - from }, (_, offset) => from + offset));
}

/** Whether it keeps the message at this place, or carries something of it. */
export function drawsOn({ pinned, tail, carried }: View, at: number): boolean {
  const isKept =
    tail.some((part) => part.kind === "kept" && holds(part, at)) || pinned.some((range) => holds(range, at));
  return isKept || Boolean(carried?.attachments.includes(at) || carried?.excerpts.some((excerpt) => excerpt.at === at));
}

/** Whether the view is the history, and nothing else. */
export function isWhole(view: View, history: History): boolean {
  const [only, other] = view.tail;
  const keepsAll = only?.kind === "kept" && only.from === 0 && only.to === history.length && !other;
  const adds = (view.checkpoint ?? view.summary) !== undefined || view.systemAddition;
  return keepsAll && view.edits.length === 0 && view.thinkingFrom === 0 && !adds;
}

export function withEdits(history: History, edits: readonly Edit[]): History {
  const shown = [...history];
  for (const edit of edits) {
    const message = shown[edit.at];
    if (message) shown[edit.at] = edit.kind === "clipped" ? clipped(message, edit) : pruned(message, edit);
  }
  return shown;
}

/** The tail's messages, taken from a history with the edits made. */
export function tailOf({ tail }: View, shown: History): Content[] {
  const runs = tail.map((part) => (part.kind === "kept" ? shown.slice(part.from, part.to) : [part.content]));
  // Several times faster than `flat` on a long tail.
  return ([] as Content[]).concat(...runs);
}
