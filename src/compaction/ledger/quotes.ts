// Finds the sentences of the person's that a model has quoted. What is found is always their own text, and whole.
import type { History, Message } from "../../history/message.js";
import { isFromPerson, wordsOf } from "../../history/origins.js";
import { headAndEnd, sentencesOf } from "../../history/text.js";
import { paced } from "../../pace.js";
import { isPlainlyNoRule, isPlainRule } from "./cues.js";
import { memoised } from "./memo.js";
import { ownSentences, type Sentence } from "./sentences.js";

/** The sentence numbered `nth` of the message at `index`. */
export interface Quoted extends Sentence {
  index: number;
  nth: number;
}

/** Something in a line that may be a quote. */
interface Attempt {
  text: string;
  key: string;
  /** How much of a sentence it must be, at the least. */
  share: number;
  found?: Quoted;
  rank: number;
  /** The person wrote it, whether or not as a rule. */
  seen: boolean;
}

const READ_CHARS = 200_000;
/** In bytes, so that a Chinese character counts as a short word does. Anything less matches by chance. */
const LEAST = { sentence: 6, part: 8, partOfLong: 12 };

/** Without quotation marks, a few words of a sentence are likelier the model's own: "Use Go" of "Should I use Go or C". */
const SHARE = { any: 0, half: 0.5, whole: 1 };

const BULLET = /^\s*(?:[-*•>–]+|\d+[.)、])\s*/;
const QUOTATION = /["“„«「『]([^"“„«「『”»」』]+)["”“»」』]|(?<!\p{L})['‘`](.+?)['’`](?!\p{L})/gu;
const LABEL = /^[^:：]{1,40}[:：]/;
const REMARK = /\s*(?:[(（[]|\s[-–—]\s)[^(（[]*$/;

/** Models change case, punctuation, emphasis and spacing as they copy. */
const keyOf = (text: string) =>
  text
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[^\p{L}\p{N}\p{M}]+/gu, "");
const size = (key: string) => Buffer.byteLength(key);

const sentencesIn = memoised(
  (message: Message) => ownSentences(message, READ_CHARS).map((sentence) => ({ sentence, key: keyOf(sentence.text) })),
  ({ key }) => 250 + key.length * 6,
);

/** Cheap to keep for a whole history, where the sentences are not. It shows which few messages are worth splitting. */
const wholeKeyOf = memoised(
  (message: Message) => [keyOf(headAndEnd(wordsOf(message), READ_CHARS))],
  (key) => key.length * 2,
);

/** The stretches of a line that stand in quotation marks. One is `main` where the line is little else. */
function quotationsIn(line: string) {
  return [...line.matchAll(QUOTATION)].map(([, double, single]) => {
    const text = double ?? single ?? "";
    return { text, main: text.length * 3 >= line.length };
  });
}

/** The ways to read a line, of which the first that finds anything counts. */
function readingsOf(line: string): Attempt[][] {
  const attempt = (text: string, share: number) => ({ text, key: keyOf(text), share, rank: 0, seen: false });
  const pieces = (text: string, share: number) =>
    text.split(/…|\.{3}/).flatMap((part) => sentencesOf(part).map((piece) => attempt(piece, share)));
  const bare = [line.replace(LABEL, ""), line.replace(REMARK, ""), line.replace(LABEL, "").replace(REMARK, "")];
  return [
    [attempt(line, SHARE.half)],
    quotationsIn(line).flatMap(({ text, main }) => pieces(text, main ? SHARE.any : SHARE.whole)),
    [line, ...bare].flatMap((text) => pieces(text, SHARE.whole)),
  ].map((reading) => reading.filter(({ key }) => size(key) >= LEAST.sentence));
}

/** Whether the person only passes these words on, between quotation marks. */
function isPassedOn({ text, unquoted }: Sentence, key: string): boolean {
  return text !== unquoted && keyOf(text.replace(/./gs, (one, at) => (unquoted[at] === one ? "" : one))).includes(key);
}

function consider(attempt: Attempt, quoted: Quoted, key: string): void {
  const [whole, own] = [attempt.key === key, size(attempt.key)];
  if (!whole && own < LEAST.part) return;
  attempt.seen = true;
  if (!whole && own < LEAST.partOfLong && own * 2 < size(key)) return;
  if (isPassedOn(quoted, attempt.key) || isPlainlyNoRule(quoted.unquoted) || quoted.leadIn?.forOnce) return;
  // Sentences that differ only in their signs have one key: "in C++." and "in C#?"
  const rank = whole ? 3 + Number(attempt.text.includes(quoted.text)) : isPlainRule(quoted.unquoted) ? 2 : 1;
  if (rank >= attempt.rank) Object.assign(attempt, { rank, found: quoted });
}

async function search(history: History, attempts: readonly Attempt[]): Promise<void> {
  if (attempts.length === 0) return;
  await paced(history.entries(), ([index, message]) => {
    if (!isFromPerson(message)) return;
    const [whole = ""] = wholeKeyOf(message);
    const held = attempts.filter(({ key }) => whole.includes(key));
    if (held.length === 0) return;
    for (const [nth, { sentence, key }] of sentencesIn(message).entries())
      for (const attempt of held)
        if (attempt.key.length >= key.length * attempt.share && key.includes(attempt.key))
          consider(attempt, { ...sentence, index, nth }, key);
  });
}

/**
 * The person's sentences that a model's `lines` quote as rules, oldest first, and the lines that are its own `remarks`.
 * A line is neither where it has made a quote up, or has copied words that set no rule.
 */
export async function findQuoted(history: History, lines: readonly string[]) {
  const read = lines.map((line) => {
    const text = line.replace(BULLET, "").trim();
    return { line, text, readings: readingsOf(text) };
  });
  // Rules that are carried on match as they stand, which spares a search for their pieces.
  for (const way of [0, 1, 2])
    await search(
      history,
      read.flatMap(({ readings }) => (readings.flat().some(({ found }) => found) ? [] : (readings[way] ?? []))),
    );
  const rules = new Map<string, Quoted>();
  const remarks: string[] = [];
  await paced(read, ({ line, text, readings }) => {
    const attempts = readings.flat();
    for (const { found } of attempts) if (found) rules.set(found.text, found);
    if (attempts.some(({ seen }) => seen) || quotationsIn(text).some(({ main }) => main)) return;
    const words = text.replace(/[.。!！]$/, "");
    if (size(words) < LEAST.partOfLong || !history.some((message) => message.text.includes(words))) remarks.push(line);
  });
  return { rules: [...rules.values()].sort((a, b) => a.index - b.index || a.nth - b.nth), remarks };
}

/** The same sentence in a history that is masked in another way. */
export function quotedIn(history: History, quoted: Quoted, foundIn: History): Quoted {
  const [own, other] = [history[quoted.index], foundIn[quoted.index]];
  if (!own || !other || own.text === other.text) return quoted;
  const sentences = sentencesIn(own);
  return sentences.length === sentencesIn(other).length ? { ...quoted, ...sentences[quoted.nth]?.sentence } : quoted;
}
