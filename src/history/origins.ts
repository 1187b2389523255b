// A role names no author, since apps add to user messages. This is what each piece of a message is.
import type { Frame, Origin } from "../clients/client.js";
import { FrameReader } from "./frames.js";
import type { Content, History, Span } from "./message.js";
import { isByApp } from "./signs.js";

export type { Origin };

const QUOTED = /```[\s\S]*?(?:```|$(?![\s\S]))|^>.*$/gm;
/** Each match takes memory. Quotations past this many are not looked for. */
const MOST_QUOTED = 20_000;
/** An app's examples stand at the very start. */
export const MOST_EXAMPLES = 24;

const builtInFrames = new FrameReader();

/** A message's spans. One that has no frames is all its role's. */
export function spansOf(content: Content): readonly Span[] {
  const { role, text, spans = role === "user" ? builtInFrames.read(content) : [] } = content;
  if (spans.length > 0) return spans;
  return [{ origin: role === "user" ? "person" : role === "system" ? "instruction" : role, from: 0, to: text.length }];
}

/** A message's text, split by origin, with what the person quotes told from their own words. */
export function splitByOrigin(content: Content): { origin: Origin; text: string }[] {
  return spansOf(content).flatMap(({ origin, from, to }) => {
    const text = content.text.slice(from, to);
    return origin === "person" ? splitQuotations(text) : [{ origin, text }];
  });
}

function splitQuotations(text: string) {
  const parts: { origin: Origin; text: string }[] = [];
  let done = 0;
  for (const { 0: quoted, index } of text.matchAll(QUOTED)) {
    parts.push({ origin: "person", text: text.slice(done, index) }, { origin: "quotation", text: quoted });
    done = index + quoted.length;
    if (parts.length >= MOST_QUOTED) break;
  }
  parts.push({ origin: "person", text: text.slice(done) });
  return parts.filter((part) => part.text !== "");
}

/** The message with each span's text replaced by what `change` makes of it. */
export function withSpans<T extends Content>(message: T, change: (text: string, span: Span) => string): T {
  let text = "";
  const spans = spansOf(message).map((span) => {
    const from = text.length;
    text += change(message.text.slice(span.from, span.to), span);
    return { ...span, from, to: text.length };
  });
  return { ...message, text, spans: message.spans?.length === 0 ? message.spans : spans };
}

const VOICES: Record<Origin, Content["role"]> = {
  person: "user",
  quotation: "user",
  instruction: "system",
  scaffolding: "system",
  tool: "tool",
  assistant: "assistant",
};

/** A message's text under the roles that its authors would have. */
export function bySpeaker(content: Content): Pick<Content, "role" | "text">[] {
  const said: Pick<Content, "role" | "text">[] = [];
  for (const { origin, from, to } of spansOf(content)) {
    const [last, role, text] = [said.at(-1), VOICES[origin], content.text.slice(from, to)];
    if (last?.role === role) last.text += text;
    else if (text !== "" || (role === "assistant" && content.calls.length > 0)) said.push({ role, text });
  }
  return said;
}

const isSent = ({ origin }: Span) => origin === "person" || origin === "quotation";
export const has = ({ spans }: Content, origin: Origin) => spans?.some((span) => span.origin === origin) ?? false;
export const isUsedAs = ({ spans }: Content, use: Frame["use"]) => spans?.some((span) => span.use === use) ?? false;

/** Whether the person typed or attached any of it. */
export function isFromPerson(content: Content): boolean {
  const { role, spans, media } = content;
  if (!spans?.length) return role === "user";
  return spans.some(isSent) || (role === "user" && media.length > 0 && !has(content, "tool"));
}

/** What the person typed and pasted. */
export function wordsOf(content: Content): string {
  const { text, spans } = content;
  if (!spans?.length) return content.role === "user" ? text : "";
  const pieces = spans.filter(isSent).map(({ from, to }) => text.slice(from, to).trim());
  return pieces.filter(Boolean).join("\n");
}

/** Whether it is a tool's result and nothing of the person's, whatever its role. */
export const isResult = (content: Content) =>
  (content.role === "tool" || has(content, "tool")) && !isFromPerson(content);

/** Whether the app wrote all of it: instructions, scaffolding, or a reply that it made up. */
export function isFromApp(content: Content): boolean {
  const { role, spans = [] } = content;
  const byApp = ({ origin }: Span) => isByApp(origin);
  return role === "system" || (role !== "tool" && spans.length > 0 && spans.every(byApp) && !isFromPerson(content));
}

/** The index of the newest message of the person's, or -1. */
export const lastPersonIndex = (history: History) => history.findLastIndex(isFromPerson);

export const hasReply = (history: History, end = history.length) =>
  history.some(({ role }, index) => role === "assistant" && index < end);

/** How many of the first messages are examples, with the line that dismisses them. */
export function examplesEnd(history: readonly Content[]): number {
  return history.slice(0, MOST_EXAMPLES).findLastIndex((message) => isUsedAs(message, "dismissal")) + 1;
}
