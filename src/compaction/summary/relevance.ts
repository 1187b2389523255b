// Tells prose about a conversation from what else a model may answer: a refusal, a question, musing or a tool call.
import { termsOf } from "../../history/terms.js";

const anyOf = (flags: string, ...patterns: string[]) => new RegExp(patterns.join("|"), flags);
const raw = String.raw;

/** Every syntax for a call opens a line or follows a sentence, and names a tool, a function or its arguments. */
const CALL = anyOf(
  "imu",
  raw`(?:^|[.:!。] ?)(?:[<[]|${"```"})[^\s>\]]{0,24}(?:tool|function|invoke|python_tag|action)`,
  raw`"(?:arguments|parameters|args|tool\w{0,8}|function\w{0,8}|action\w{0,8})" ?:`,
  raw`\bto=[\w.]+|^action input:|^\[?[\w.]{1,80}\((?:\w+ ?=|["'{]|\))`,
);
const MARKUP = /^(?:[<{]|\[[{"]|```)/m;

/** An apology, or "I cannot", in the languages that models refuse in most. Other refusals fail by their words. */
const DECLINES = anyOf(
  "iu",
  raw`^\P{L}{0,4}(?:sorry|apologies|unfortunately|as an ai|leider|entschuldig|lo siento|lamento|désolé|desculp|mi dispiace|извини|к сожалению)`,
  raw`(?<!\p{L})(?:i(?: a|')m (?:\p{L}+ )?(?:sorry|afraid|unable|not (?:able|going|allowed|comfortable))|i (?:\p{L}+ )?(?:can ?not|can't|won't|will not|don't|do not|apologi[sz]e|decline|refuse)|tut mir leid|(?:ich kann|kann ich) [^.]{0,80}nicht|no puedo|je ne (?:peux|suis)|não posso|non posso|(?:ik kan|kan ik) [^.]{0,80}niet|nie mogę|не могу)(?!\p{L})`,
  "^.{0,6}(?:抱歉|对不起|對不起|申し訳|すみません|죄송)|我(?:无法|無法|不能)",
);
const MUSES = anyOf(
  "i",
  raw`^(?:(?:ok(?:ay)?|hmm+|alright|so|well|first)\W{1,4}){0,2}(?:let(?: me|'s)|(?:i|we) (?:need to|should)|the user wants me)\b[^:]*$`,
  raw`^\W*(?:thinking|thought|reasoning)(?: process)?\W*$`,
);
const QUOTED = /(?<=\S.*)["“„«][^"“”»]*["“”»]/g;
const BULLET = /^\s*(?:[-*•]|\d+\.) /;
/** English that reports: it speaks neither of itself nor to its reader, and tells of no failure. */
const REPORTS =
  /^(?=.*\b(?:the|and|they)\b)(?!.*(?:\b(?:i|me|my|you|your|please|cannot|unable|not|no|policy|policies|guidelines|error|unavailable|blocked)\b|n't\b))/is;

const OPENING_LENGTH = 300;
/** A text with this many terms in common with its source is about it, whatever else it holds. */
const PLENTY = 20;
const LEAST_SHARE = 0.4;
const LEAST_REPORT = 5;
/** Any answer may use the words of the task. */
const TASK_TERMS = termsOf(
  "summary summarise summarize conversation transcript minutes request help provide user assistant",
);

const SHORT_WORDS = /(?<![\p{L}\p{N}])[\p{Ll}\p{Lu}]{1,3}(?![\p{L}\p{N}])/gu;

/** Short words and single characters are common to all texts of a language. */
const tellingTerms = (text: string) =>
  [...termsOf(text.replace(SHORT_WORDS, ""))].filter((term) => term.length > 1 && !TASK_TERMS.has(term));

function firstSentences(text: string, count: number): string {
  const [line = ""] = text.slice(0, OPENING_LENGTH).replaceAll("’", "'").split("\n", 1);
  return line
    .replace(QUOTED, "")
    .split(/(?<=[.!?] |[。！？])/, count)
    .join("");
}

/** A courtesy may come first. */
const declines = (text: string) => DECLINES.test(firstSentences(text, 2));
export const muses = (text: string) => MUSES.test(firstSentences(text, 2));
export const isCall = (text: string) => CALL.test(text.slice(0, OPENING_LENGTH));

/** Whether its form alone shows that a text is a turn of the model's own. */
export function isReply(text: string): boolean {
  return isCall(text) || declines(text) || muses(text) || (text.length < OPENING_LENGTH && /[?？؟]$/.test(text));
}

/** The same for lines under headings. A rule may read like a refusal, but then more about the `source` follows. */
export function isReplyInForm([first = "", ...rest]: readonly string[], source: string | undefined): boolean {
  if (!BULLET.test(first) && isCall(first)) return true;
  const more = rest.filter((line) => !declines(line)).join("\n");
  return declines(first) && sharedTerms(more, source ?? more) < LEAST_REPORT;
}

function sharedTerms(text: string, source: string): number {
  const known = termsOf(source);
  return tellingTerms(text).filter((term) => known.has(term)).length;
}

/** Whether a text is made of the words of its `source`. */
export function drawsOn(text: string, source: string): boolean {
  const shared = sharedTerms(text, source);
  return shared >= PLENTY || (shared > 0 && shared >= tellingTerms(text).length * LEAST_SHARE);
}

/** Whether prose holds something of its `source`. Small models answer in English whatever they read, so that may pass unchecked. */
export function isAbout(text: string, source: string): boolean {
  if (MARKUP.test(text.slice(0, OPENING_LENGTH))) return sharedTerms(text, source) >= PLENTY;
  return drawsOn(text, source) || (tellingTerms(text).length >= LEAST_REPORT && REPORTS.test(text));
}

/** The `earlier` lines that a short update has lost. A long one is trusted to have dropped what is settled. */
export function forgotten(earlier: readonly string[], update: string): string[] {
  const kept = new Set(tellingTerms(update));
  const isLost = (terms: string[]) => terms.filter((term) => kept.has(term)).length <= terms.length / 2;
  return kept.size < PLENTY * 2 ? earlier.filter((line) => isLost(tellingTerms(line))) : [];
}
