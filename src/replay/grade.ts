// Grades a reply by its words and figures, with no judge model. It shares no code with recall, which it measures.

/** The score from which a reply counts as right. Two of a date's three parts stay under it. */
export const PASS_MARK = 0.7;

const FILLERS = new Set(
  `a an and are as at be been by for from had has have he her his i in into is it its my of on or our she that the their
  them they this to was we were will with you your`.split(/\s+/),
);
const NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve".split(" ");
const FIGURE = /\d+(?:,\d{3}(?!\d))*(?:\.\d+)?(?:st|nd|rd|th)?/g;
const LIST_MARK = /^[ \t]*\d{1,2}[.)][ \t]+(?=\S)/gm;
/** Scripts without spaces go by characters, since their words have no agreed bounds. */
const WORD =
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]|(?:(?![\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}])[\p{L}\p{M}])+/gu;

type Term = string | number;

const isFigure = (term: Term) => typeof term === "number";
const mean = (values: readonly number[]) => values.reduce((sum, value) => sum + value, 0) / values.length;

function termsIn(text: string): Term[] {
  const plain = text
    .normalize("NFKC")
    .toLowerCase()
    .replace(/['’]s\b/g, "");
  const figures = (plain.match(FIGURE) ?? []).map((figure) => Number.parseFloat(figure.replaceAll(",", "")));
  const words = plain.replace(FIGURE, " ").match(WORD) ?? [];
  const telling = words.filter((word) => !FILLERS.has(word));
  const terms = (telling.length + figures.length > 0 ? telling : words).map((word) =>
    NUMBER_WORDS.includes(word) ? NUMBER_WORDS.indexOf(word) : stem(word),
  );
  return [...new Set([...figures, ...terms])];
}

const stem = (word: string) =>
  word
    .replace(/(?<=...)(?:ings?|ie[sd]|e[sd]|[ey]|(?<!s)s)$/, "")
    .replace(/(?<=..)(.)\1$/, "$1")
    .slice(0, 7);

const partsOf = (answer: string) =>
  answer
    .split(/[;；]/)
    .map(termsIn)
    .filter((terms) => terms.length > 0);

export const canGrade = (answer: string) => partsOf(answer).length > 0;

/** How much of `answer` the reply gives, from 0 to 1. Each part between semicolons weighs the same. */
export function grade({ question, answer }: Record<"question" | "answer", string>, reply: string): number {
  const [parts, asked] = [partsOf(answer), new Set(termsIn(question))];
  const said = new Set(termsIn(reply.replace(LIST_MARK, "")));
  const shareSaid = (terms: readonly Term[]) => mean(terms.map((term) => Number(said.has(term))));

  // Such a list holds the items of a sum, as in "coffee 7.88; lunch 15.62". A good reply may give only the result.
  const isAmount = (terms: Term[]) => terms.length <= 3 && terms.filter(isFigure).length === 1;
  if (parts.length > 1 && parts.every(isAmount)) {
    const amounts = parts.flat().filter(isFigure);
    const [average, figures] = [mean(amounts), [...said].filter(isFigure)];
    const near = (figure: number, result: number) => Math.abs(figure - result) <= Math.max(0.005, result / 10_000);
    const givesResult = figures.some(
      (figure) => !amounts.includes(figure) && (near(figure, average * amounts.length) || near(figure, average)),
    );
    return givesResult ? 1 : shareSaid(amounts);
  }

  // Echoing the question earns nothing, unless it offers the answer as a choice.
  const news = parts.map((terms) => terms.filter((term) => !asked.has(term))).filter((terms) => terms.length > 0);
  return mean((news.length > 0 ? news : parts).map(shareSaid));
}
