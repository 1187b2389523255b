import { holds, isWhole, tailOf, type View, withEdits } from "../context/view.js";
import type { Checkpoint } from "../history/checkpoint.js";
import type { Range } from "../history/groups.js";
import { type Content, type History, type Message, textContent } from "../history/message.js";
import { encode, joinBytes } from "../json/bytes.js";
import { bytesOf, type ParsedRequest, wholeItem } from "./request.js";

const paragraphs = (...texts: (string | undefined | false)[]) => texts.filter(Boolean).join("\n\n");

/** The request's body with `view` for its messages, or `undefined` where that changes nothing. */
export function renderView(
  request: ParsedRequest,
  view: View,
  checkpoint?: Pick<Checkpoint, "text">,
): Buffer | undefined {
  const { dialect, history, envelope } = request;
  if (isWhole(view, history) && request.whole && !history.some((message) => message.edited)) return undefined;

  const { quotes, tail } = view;
  const shown = withEdits(history, view.edits);
  const quoted =
    quotes && tail.some((part) => part.kind === "kept" && holds(part, quotes.before)) && shown[quotes.before];
  const opening = paragraphs(view.summary ?? checkpoint?.text, !quoted && quotes?.text);
  // Strict templates demand alternation, so the checkpoint joins a user message that follows it.
  const first = tailOf(view, shown).find(({ role }) => role !== "system");
  const joined = first?.role === "user" && !first.reference ? first : undefined;

  const prefixed = (message: Content, item: Buffer) => {
    const prefix = paragraphs(message === joined && opening, message === quoted && quotes?.text);
    return prefix ? dialect.prepend(item, prefix) : item;
  };
  const written = (content: Content) => dialect.items(content).map((item) => prefixed(content, encode(item)));
  const rewritten = (message: Message) => {
    const item = message.edited ? wholeItem(request, message) : bytesOf(request, message);
    const left = message.bound && view.dropsThinking ? dialect.unbind(item) : item;
    return left ? [prefixed(message, left)] : [];
  };
  const asSent = (message: Message) => !message.edited && !message.bound && message !== joined && message !== quoted;
  const kept = ({ from, to }: Range) => spliced(request, shown.slice(from, to), asSent, rewritten);

  const items = [
    ...withSystemAddition(request, view.systemAddition),
    ...view.pinned.flatMap(kept),
    ...(opening && !joined ? written(textContent("user", opening)) : []),
    ...tail.flatMap((part) => (part.kind === "kept" ? kept(part) : written(part.content))),
  ];
  return joinBytes(envelope[0], items, envelope[1]);
}

/** A run of messages that go as they came is one slice of the body, which spares a long tail hundreds of copies. */
function spliced(
  { items }: ParsedRequest,
  messages: History,
  asSent: (message: Message) => boolean,
  rewritten: (message: Message) => Buffer[],
): Buffer[] {
  const parts: ({ from: number; last: Message } | Buffer)[] = [];
  for (const message of messages) {
    const run = parts.at(-1);
    if (!asSent(message)) parts.push(...rewritten(message));
    else if (run && "last" in run && run.last.ordinal + 1 === message.ordinal) run.last = message;
    else parts.push({ from: message.from, last: message });
  }
  return parts.map((part) => ("last" in part ? items.subarray(part.from, part.last.to) : part));
}

function withSystemAddition(
  { dialect, systemMessages }: ParsedRequest,
  addition: string | undefined,
): readonly Buffer[] {
  const [first, ...rest] = systemMessages;
  if (!addition) return systemMessages;
  return first
    ? [dialect.prepend(first, addition), ...rest]
    : dialect.items(textContent("system", addition)).map(encode);
}
