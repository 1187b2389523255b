// Takes a model's thinking off its answer, where the server left the markup in the text.
import { hasHeading, opensSummary } from "./audit.js";

const NAME = `(?:[a-z]{1,12}[:_])?(?:think(?:ing)?|thoughts?|reason(?:ing)?|analysis|scratchpad|reflection)(?:_[a-z]{1,12})?`;
const anyOf = (...patterns: string[]) => `(?:${patterns.join("|")})`;
const raw = String.raw;

/** Tags in any brackets, tokens that name a start, channels with or without their tokens, and folded blocks. */
const OPENING = new RegExp(
  `^${anyOf(
    raw`(?:<\|start\|>assistant)?<\|channel\|?>(?:analysis|thought)(?:<\|message\|>)?`,
    raw`[<[◁]\|?(?:begin_of_)?${NAME}(?: [^>\n]{0,80})?\|?[>\]▷]`,
    raw`<details[^>\n]{0,40}reasoning[^>\n]{0,80}>`,
    raw`analysis(?=[\s\S]*assistantfinal)`,
  )}`,
  "i",
);
const CLOSING = new RegExp(
  anyOf(
    raw`(?:<\|end\|>\s?)?(?:<\|start\|>assistant)?<\|channel\|>final<\|message\|>|<channel\|>|assistantfinal`,
    raw`[<[◁]\|?(?:/|end_(?:of_)?)${NAME}\|?[>\]▷]`,
  ),
  "gi",
);
const FOLD_CLOSING = /<\/details>/gi;
const WRAPPER = raw`(?:</?(?:previous-summary|summary|notes?|answer|final|response|output)\b[^>\n]{0,80}>|<\|\w{1,30}\|>)`;
/** A wrapper stands at either end or on a line of its own. Elsewhere it is a mention. */
const WRAPPERS = new RegExp(`(?<![^])${WRAPPER}|${WRAPPER}(?![^])|^${WRAPPER}$`, "gim");
const FENCED = /^```(?:markdown|md|text)?\n([\s\S]*)\n```$/;
const MOST_BLOCKS = 8;

/** Only thinking that opens the text is taken off, since a summary may well be about such tags. */
export function splitThinking(text: string): { answer: string; thinking: string } {
  const thoughts: string[] = [];
  let rest = text.trim();
  while (thoughts.length < MOST_BLOCKS) {
    const opening = OPENING.exec(rest)?.[0] ?? "";
    const body = rest.slice(opening.length);
    const end = endOfThinking(body, opening);
    if (!end && !opening) break;
    thoughts.push(body.slice(0, end?.index));
    rest = end ? body.slice(end.index + end[0].length).trim() : "";
    // After the first block only an opening mark begins another.
    if (!OPENING.test(rest)) break;
  }
  const answer = rest.replace(WRAPPERS, "").trim().replace(FENCED, "$1");
  return { answer, thinking: thoughts.join("\n").trim() };
}

/** The closing mark that is not merely mentioned. Without an `opening`, the chat template may have written that. */
function endOfThinking(text: string, opening: string) {
  const marks = [...text.matchAll(opening.startsWith("<details") ? FOLD_CLOSING : CLOSING)].slice(0, 50).map((mark) => {
    const [before, after] = [text.slice(0, mark.index), text.slice(mark.index + mark[0].length)];
    const endsSentence = /(?:^|[\n.!?。！？…]) {0,4}$/.test(before.slice(-8));
    const endsLine = /^ *(?:\n|$)/.test(after);
    const alone = endsLine && /(?:^|\n) *$/.test(before.slice(-8));
    const goesOn = /^(?: \p{Ll}|[`'",.;)])/u.test(after);
    const inSentence = /[\p{L}\p{N}:,] +$/u.test(before.slice(-8));
    const inSummary = hasHeading(before) || (!opening && /^##? /.test(before));
    const likely = opening
      ? !goesOn && (endsSentence || !inSummary)
      : (endsSentence || (endsLine && !inSentence)) && !inSummary && !goesOn;
    return { mark, sure: opensSummary(after), likely: likely || (alone && after.trim() === "") };
  });
  return (marks.find(({ sure }) => sure) ?? marks.find(({ likely }) => likely))?.mark;
}
