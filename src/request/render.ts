import { lateResultText } from "../context/markup.js";
import { holds, isWhole, openingOf, type Segment, tailOf, type View, withEdits } from "../context/view.js";
import { packed } from "../dialects/index.js";
import type { Checkpoint } from "../history/checkpoint.js";
import { within } from "../history/groups.js";
import { type Content, type History, type Message, textContent } from "../history/message.js";
import { pairResults } from "../history/pairs.js";
import { mayHold } from "../history/tally.js";
import { encode, joinBytes, withMembers } from "../json/bytes.js";
import { bytesOf, type ParsedRequest, wholeItem } from "./request.js";

const paragraphs = (...texts: (string | undefined | false)[]) => texts.filter(Boolean).join("\n\n");
const keeps = ({ tail }: View, at: number) => tail.some((part) => part.kind === "kept" && holds(part, at));
const isNote = ({ dialect }: ParsedRequest, { role }: Content) => role === "system" && dialect.strictOrder;

/** The request's body with `view` for its messages, or `undefined` where that changes nothing. */
export function renderView(request: ParsedRequest, view: View, checkpoint?: Pick<Checkpoint, "text">) {
  const { dialect, history, envelope } = request;
  const hasEdits = mayHold(history, "edited") && history.some(({ edited }) => edited);
  if (isWhole(view, history) && request.whole && !hasEdits) return undefined;

  const shown = withEdits(history, view.edits);
  const { opening, kept, written } = writerOf(request, view, shown, checkpoint);
  const segment = (part: Segment) =>
    part.kind === "kept" ? kept(shown.slice(part.from, part.to)) : written(part.content);
  const pinned = within(shown, view.pinned);
  // Where a system message may only follow a user's, those from the folded part go after the tail's first such run.
  const notes = pinned.filter((one) => isNote(request, one)).flatMap((note) => kept([note]));
  const [asked, rest] = notes.length > 0 ? partedAfterUser(view.tail, shown) : [[], view.tail];

  const system = view.systemAddition
    ? dialect.prependSystem(view.systemAddition, request.systemMessages, Buffer.concat(envelope))
    : { messages: request.systemMessages, members: undefined };
  const items = [
    ...system.messages,
    ...kept(pinned.filter((one) => !isNote(request, one))),
    ...opening,
    ...asked.flatMap(segment),
    ...notes.map((note) => dialect.unmarked?.(note) ?? note),
    ...rest.flatMap(segment),
  ];
  const body = joinBytes(envelope[0], items, envelope[1]);
  return system.members ? withMembers(body, system.members) : body;
}

function partedAfterUser(tail: View["tail"], shown: History): [View["tail"], View["tail"]] {
  for (const [n, part] of tail.entries()) {
    const run = part.kind === "kept" ? shown.slice(part.from, part.to) : [part.content];
    const other = run.findIndex(({ role }) => role !== "user");
    if (other < 0) continue;
    if (part.kind !== "kept") return [tail.slice(0, n), tail.slice(n)];
    const at = part.from + other;
    return [
      [...tail.slice(0, n), { ...part, to: at }],
      [{ ...part, from: at }, ...tail.slice(n + 1)],
    ];
  }
  return [tail, []];
}

/** Gives the items for a view's messages. `opening` holds the checkpoint, unless that joins a message of the tail. */
function writerOf(request: ParsedRequest, view: View, shown: History, checkpoint?: Pick<Checkpoint, "text">) {
  const { dialect, history } = request;
  const { quotes = [], carried } = view;
  const quoted = new Map<Content | undefined, string>();
  for (const { before, text } of quotes) if (keeps(view, before)) quoted.set(shown[before], text);
  const opening = paragraphs(
    view.checkpoint ? checkpoint && openingOf(view, history, checkpoint) : view.summary,
    ...quotes.filter(({ before }) => !keeps(view, before)).map(({ text }) => text),
  );
  // Strict templates demand alternation, so the checkpoint joins a user message that follows it.
  const first = tailOf(view, shown).find(({ role }) => role !== "system");
  const joined = first?.role === "user" && !first.reference ? first : undefined;
  const opener = joined ?? textContent("user", "");
  const attached = (carried?.attachments ?? []).flatMap((at) => (history[at] ? wholeItem(request, history[at]) : []));
  const unbound = new Set(shown.slice(0, view.thinkingFrom).filter(({ bound }) => bound));
  const orphans = orphansIn(view, shown);

  const prefixed = (message: Content, item: Buffer) => {
    const recalled = quoted.get(message);
    const own = recalled ? dialect.prepend(item, recalled) : item;
    if (!opening || message !== opener) return own;
    return dialect.prepend(
      attached.length > 0 ? dialect.attach(own, attached) : own,
      opening,
      foldedMark(request, view),
    );
  };
  const written = (content: Content) => dialect.items(content).map((item) => prefixed(content, encode(item)));
  const rewritten = (message: Message) => {
    const told = orphans.get(message);
    if (told) return written(textContent("user", "")).map((item) => dialect.prepend(item, told, message.cacheMark));
    const item = message.edited ? wholeItem(request, message) : bytesOf(request, message);
    const left = unbound.has(message) ? dialect.unbind(item) : item;
    return left ? [prefixed(message, left)] : [];
  };
  // Results come first in their item, and an orphan no longer is one.
  const isResult = (message: Message) => Number(message.role === "tool" && !orphans.has(message));
  const repacked = (item: Message[]) => {
    const ordered = item.some((one) => orphans.has(one)) ? item.toSorted((a, b) => isResult(b) - isResult(a)) : item;
    return packed(dialect, ordered.flatMap(rewritten));
  };
  const asSent = (message: Message) =>
    !message.edited && !unbound.has(message) && message !== joined && !quoted.has(message) && !orphans.has(message);
  return {
    opening: opening && !joined ? written(opener) : [],
    kept: (messages: History) => spliced(request, messages, asSent, repacked),
    written,
  };
}

/** The last cache mark before the tail moves to the checkpoint, unless its own message stays in front of that. */
function foldedMark(request: ParsedRequest, { tail, pinned }: View) {
  if (!mayHold(request.history, "cacheMark")) return undefined;
  const folded = request.history.slice(0, tail.find((part) => part.kind === "kept")?.from);
  const at = folded.findLastIndex(({ cacheMark }) => cacheMark);
  const marked = folded[at];
  return marked && (isNote(request, marked) || !pinned.some((range) => holds(range, at)))
    ? marked.cacheMark
    : undefined;
}

/** The late results of calls that are folded away, each as text, since a provider takes no result without its call. */
function orphansIn(view: View, shown: History): Map<Content | undefined, string> {
  if (!mayHold(shown, "running") || !shown.some(({ running }) => running)) return new Map();
  const lost = [...pairResults(shown)].filter(([, { late, index }]) => late && !keeps(view, index));
  return new Map(lost.map(([at, { call }]) => [shown[at], shown[at] ? lateResultText(call, shown[at]) : ""]));
}

/** A run of items that go as they came is one slice of the body, which spares a long tail hundreds of copies. */
function spliced(
  { items }: ParsedRequest,
  messages: History,
  asSent: (message: Message) => boolean,
  repacked: (item: Message[]) => Buffer[],
): Buffer[] {
  const parts: ({ from: number; last: Message } | Buffer)[] = [];
  let item: Message[] = [];
  for (const [at, message] of messages.entries()) {
    item.push(message);
    if (messages[at + 1]?.from === message.from) continue;
    const run = parts.at(-1);
    if (item.length < message.pieces || !item.every(asSent)) parts.push(...repacked(item));
    else if (run && "last" in run && run.last.ordinal + item.length === message.ordinal) run.last = message;
    else parts.push({ from: message.from, last: message });
    item = [];
  }
  return parts.map((part) => ("last" in part ? items.subarray(part.from, part.last.to) : part));
}
