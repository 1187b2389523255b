import { holds, isWhole, openingOf, tailOf, type View, withEdits } from "../context/view.js";
import { packed } from "../dialects/index.js";
import type { Checkpoint } from "../history/checkpoint.js";
import { within } from "../history/groups.js";
import { type Content, type History, type Message, textContent } from "../history/message.js";
import { encode, joinBytes, withMembers } from "../json/bytes.js";
import { bytesOf, type ParsedRequest, wholeItem } from "./request.js";

const paragraphs = (...texts: (string | undefined | false)[]) => texts.filter(Boolean).join("\n\n");

/** The request's body with `view` for its messages, or `undefined` where that changes nothing. */
export function renderView(request: ParsedRequest, view: View, checkpoint?: Pick<Checkpoint, "text">) {
  const { dialect, history, envelope } = request;
  if (isWhole(view, history) && request.whole && !history.some((message) => message.edited)) return undefined;

  const { quotes, tail } = view;
  const shown = withEdits(history, view.edits);
  const quoted =
    quotes && tail.some((part) => part.kind === "kept" && holds(part, quotes.before)) && shown[quotes.before];
  const opening = paragraphs(
    view.checkpoint ? checkpoint && openingOf(view, history, checkpoint) : view.summary,
    !quoted && quotes?.text,
  );
  // Strict templates demand alternation, so the checkpoint joins a user message that follows it.
  const first = tailOf(view, shown).find(({ role }) => role !== "system");
  const joined = first?.role === "user" && !first.reference ? first : undefined;
  const opener = joined ?? textContent("user", "");

  const isNote = ({ role }: Content) => role === "system" && dialect.movedNote !== undefined;

  // The last cache mark before the tail moves to the checkpoint, unless its own message stays in front of that.
  const folded = history.slice(0, tail.find((part) => part.kind === "kept")?.from);
  const markedAt = folded.findLastIndex((own) => own.cacheMark);
  const marked = folded[markedAt];
  const stays = marked && !isNote(marked) && view.pinned.some((range) => holds(range, markedAt));
  const cacheMark = stays ? undefined : marked?.cacheMark;

  const attached = (view.carried?.attachments ?? []).flatMap((at) =>
    history[at] ? wholeItem(request, history[at]) : [],
  );
  const prefixed = (message: Content, item: Buffer) => {
    const own = quotes && message === quoted ? dialect.prepend(item, quotes.text) : item;
    if (!opening || message !== opener) return own;
    return dialect.prepend(attached.length > 0 ? dialect.attach(own, attached) : own, opening, cacheMark);
  };
  const written = (content: Content) => dialect.items(content).map((item) => prefixed(content, encode(item)));
  const unbound = new Set(shown.filter(({ bound }, at) => bound && at < view.thinkingFrom));
  const rewritten = (message: Message) => {
    const item = message.edited ? wholeItem(request, message) : bytesOf(request, message);
    const left = unbound.has(message) ? dialect.unbind(item) : item;
    return left ? [prefixed(message, left)] : [];
  };
  const asSent = (message: Message) =>
    !message.edited && !unbound.has(message) && message !== joined && message !== quoted;
  const kept = (messages: History) => spliced(request, messages, asSent, rewritten);

  const pinned = within(shown, view.pinned);
  // Where system messages may only follow a user's, those from the folded part go after the first run of these.
  const notes = pinned
    .filter(isNote)
    .flatMap(rewritten)
    .map((item) => dialect.movedNote?.(item) ?? item);
  const [run, ...others] = tail;
  const leading = run?.kind === "kept" ? shown.slice(run.from, run.to) : [];
  const noteAt = notes.length > 0 ? leading.findIndex(({ role }) => role !== "user") : 0;
  const [asked, rest] = noteAt < 0 ? [leading, []] : [leading.slice(0, noteAt), leading.slice(noteAt)];

  const system = view.systemAddition
    ? dialect.prependSystem(view.systemAddition, request.systemMessages, Buffer.concat(envelope))
    : { messages: request.systemMessages, members: undefined };
  const items = [
    ...system.messages,
    ...kept(pinned.filter((message) => !isNote(message))),
    ...(opening && !joined ? written(opener) : []),
    ...kept(asked),
    ...notes,
    ...kept(rest),
    ...(run?.kind === "kept" ? others : tail).flatMap((part) =>
      part.kind === "kept" ? kept(shown.slice(part.from, part.to)) : written(part.content),
    ),
  ];
  const body = joinBytes(envelope[0], items, envelope[1]);
  return system.members ? withMembers(body, system.members) : body;
}

/** A run of items that go as they came is one slice of the body, which spares a long tail hundreds of copies. */
function spliced(
  { items, dialect }: ParsedRequest,
  messages: History,
  asSent: (message: Message) => boolean,
  rewritten: (message: Message) => Buffer[],
): Buffer[] {
  const parts: ({ from: number; last: Message } | Buffer)[] = [];
  let item: Message[] = [];
  for (const [at, message] of messages.entries()) {
    item.push(message);
    if (messages[at + 1]?.from === message.from) continue;
    const run = parts.at(-1);
    if (item.length < message.pieces || !item.every(asSent)) parts.push(...packed(dialect, item.flatMap(rewritten)));
    else if (run && "last" in run && run.last.ordinal + item.length === message.ordinal) run.last = message;
    else parts.push({ from: message.from, last: message });
    item = [];
  }
  return parts.map((part) => ("last" in part ? items.subarray(part.from, part.last.to) : part));
}
