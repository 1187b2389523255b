// What a checkpoint says that the person asked.
import { requestText } from "../../context/markup.js";
import { type CountedHistory, type History, mediaTokens, textContent } from "../../history/message.js";
import { isFromPerson, wordsOf } from "../../history/origins.js";
import { clipText } from "../../history/text.js";
import type { EstimatedTokens } from "../../history/tokens.js";

/** Text that stands in this many messages, and in all of them, is a template's. */
const LEAST_REPEATS = 3;
const SHORTEST_FRAME = 24;
const GO_AHEAD = 24;

/** The person's messages at `asked`, word for word as far as `room` allows. */
export function openRequest(history: CountedHistory, asked: readonly number[], room: EstimatedTokens): string {
  const messages = asked.flatMap((at) => history[at] ?? []);
  if (messages.length === 0) return "";
  const words = messages.map(wordsOf).join("\n\n");
  const tokens = messages.reduce((sum, message) => sum + message.tokens - mediaTokens(message), 0);
  const keep = (messages.reduce((sum, { text }) => sum + text.length, 0) * room) / tokens;
  const attachments = messages.flatMap(({ role, media }) => (role === "user" ? media.map(({ kind }) => kind) : []));
  return requestText(keep < words.length ? clipText(words, keep) : words, attachments);
}

/** The paragraphs that every one of the person's messages holds, beside words of its own. */
export function repeatedFrame(history: History, cut: number): string[] {
  const said = history.slice(0, cut).filter(isFromPerson);
  const [first] = said;
  if (!first || said.length < LEAST_REPEATS) return [];
  const paragraphs = wordsOf(first)
    .trim()
    .split(/\n\r?\n/, 64);
  const everywhere = (paragraph: string) => said.every((message) => wordsOf(message).includes(paragraph));
  const shared = paragraphs
    .map((paragraph) => paragraph.trim())
    .filter((one) => one.length >= SHORTEST_FRAME && everywhere(one));
  return shared.length < paragraphs.length ? shared : [];
}

/** What the person asked before a request that is a bare go-ahead, and means nothing without that. */
export function continuedBy(history: History, asked: readonly number[]): number | undefined {
  const isBare = (at: number) => wordsOf(history[at] ?? textContent("user", "")).trim().length <= GO_AHEAD;
  if (asked.length === 0 || !asked.every(isBare)) return undefined;
  const at = history.findLastIndex(
    (message, index) => index < (asked[0] ?? 0) && isFromPerson(message) && !isBare(index),
  );
  return at < 0 ? undefined : at;
}
