// Quotes cost tokens that no cache holds, and most turns of a chat have no use for any. This tells those that do.
import { termsOf } from "../history/terms.js";
import { headAndEnd, isQuestion, sentencesOf } from "../history/text.js";
import type { Prefix } from "./passage-index.js";
import { bestOf, termsAsked, wordScores } from "./ranking.js";

const MATCHES_READ = 6;
const AT_HAND_CHARS = 4000;
/** A passage adds all that it can once its other words weigh as much as this many of the rarest. */
const TERMS_OF_NEWS = 3;
/** What the passage after a matching question counts for. */
const ANSWER = 0.25;
/** What a longer message's last question counts for by itself. */
const LAST_QUESTION = 0.6;
/** That a matter has just been mentioned does not mean that all about it is in view. */
const LEAST_FRESH = 0.25;

/** A message of the person's, with the terms that are `known` from the messages at hand. */
export type Ask = ReturnType<typeof askOf>;

export function askOf(message: string, atHand: readonly string[]) {
  const sentences = sentencesOf(headAndEnd(message, AT_HAND_CHARS));
  return { message, sentences, known: termsOf(atHand.map((text) => headAndEnd(text, AT_HAND_CHARS)).join("\n")) };
}

/**
 * From 0 to 1, how much `message` turns to the folded part: how much of it one folded passage accounts for, where the
 * messages at hand do not, and how much such passages have to add. A short, self-contained ask scores highest.
 */
export function needOf(prefix: Prefix, { message, sentences, known }: Ask): number {
  const weigh = (terms: readonly string[]) => terms.reduce((sum, term) => sum + prefix.rarity(term), 0);
  const termsIn = (n: number) => [...termsOf(prefix.passage(n).text)];
  const rarest = prefix.rarityOf(1);
  const needFor = (ask: string) => {
    const asked = termsAsked(ask);
    const matches = bestOf(wordScores(prefix, asked), MATCHES_READ);
    if (matches.length === 0) return 0;
    const whole = weigh([...asked]);
    const covered = Math.max(...matches.map((n) => weigh(termsIn(n).filter((term) => asked.has(term))))) / whole;
    const fresh = weigh([...asked].filter((term) => !known.has(term))) / whole;
    const newsIn = (n: number) =>
      n < prefix.size ? weigh(termsIn(n).filter((term) => !asked.has(term))) * (1 - prefix.asking(n)) : 0;
    // A greeting matches only other greetings. A question has nothing to add, but its answer may.
    const adding = matches.map((n) => {
      const news = newsIn(n) + newsIn(n + 1) * prefix.asking(n) * ANSWER;
      return Math.min(1, news / rarest / TERMS_OF_NEWS) / matches.length;
    });
    const telling = Math.min(1, whole / rarest);
    return covered * Math.max(LEAST_FRESH, fresh ** 2) * telling * Math.sqrt(adding.reduce((a, b) => a + b, 0));
  };
  const last = sentences.length > 1 ? sentences.findLast(isQuestion) : undefined;
  // A message of several sentences mostly reacts to the last reply, and brings its own context.
  const length = (1 + Math.min(Math.max(1, sentences.length), 3)) / 2;
  return Math.max(needFor(message), last ? needFor(last) * LAST_QUESTION : 0) / length;
}
