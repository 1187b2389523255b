import { z } from "zod";
import { InputError } from "../errors.js";
import { shortHash } from "../history/identity.js";
import { oneLine } from "../history/text.js";
import { canGrade } from "./grade.js";
import type { Part } from "./meter.js";

export interface Question {
  /** Its place in the file, from 1. */
  number: number;
  question: string;
  type: string | null;
  answer: string;
  /** `index` counts the file's messages from 0. */
  evidence: { index: number; sentence: string }[];
}

const MOST_QUESTIONS = 10_000;
const FORM = 'A question is {"question": "…", "answer": "…", "evidence": [{"index": 0, "sentence": "…"}]}';

const expecting = (what: string) => ({
  error: ({ input }: { input?: unknown }) => (input === undefined ? "is missing" : `must be ${what}`),
});
const text = z.string(expecting("text")).trim().min(1, "is empty");
const index = z.int(expecting("a whole number")).min(0, "must not be below 0");
const entry = z.object(
  {
    question: text,
    type: z.coerce.string().nullish(),
    answer: z
      .union([z.string(), z.number().transform(String)], expecting("text or a number"))
      .refine(canGrade, "has no word or figure to look for"),
    evidence: z.array(z.object({ index, sentence: text }, expecting("an object")), expecting("a list")),
  },
  expecting("an object"),
);

const flat = (words: string) => words.normalize().replace(/\s+/g, " ");

/** Reads a file's `questions`, and checks their evidence against all of its `messages`. */
export function readQuestions(listed: unknown, messages: readonly Part[]): Question[] {
  if (listed === undefined || listed === null) return [];
  if (!Array.isArray(listed)) throw new InputError(`"questions" must be a list. ${FORM}.`);
  if (listed.length > MOST_QUESTIONS)
    throw new InputError(`The file has ${listed.length} questions, and a replay takes at most ${MOST_QUESTIONS}.`);
  const texts = messages.map((message) => flat(message.text));
  return listed.map((given, at) => {
    const { data, error } = entry.safeParse(given);
    if (error) {
      const { path = [], message } = error.issues[0] ?? {};
      throw new InputError(`${z.core.toDotPath(["questions", at, ...path])} ${message}. ${FORM}.`);
    }
    for (const [nth, evidence] of data.evidence.entries()) {
      const fault = faultIn(evidence, texts);
      if (fault) throw new InputError(`questions[${at}].evidence[${nth}]: ${fault}.`);
    }
    return { ...data, number: at + 1, type: data.type ?? null };
  });
}

function faultIn({ index, sentence }: Question["evidence"][number], texts: readonly string[]): string | undefined {
  const holds = (message = "") => message.includes(flat(sentence));
  if (holds(texts[index])) return undefined;
  const fault =
    index < texts.length
      ? `messages[${index}] does not hold "${oneLine(sentence, 60)}"`
      : `the index is ${index}, but the last message is messages[${texts.length - 1}]`;
  const found = texts.findIndex(holds);
  return `${fault}. ${found < 0 ? "No message has that sentence word for word" : `The sentence is in messages[${found}]`}`;
}

/** A shuffle that is the same each time, so that a larger sample begins with a smaller one. */
export function sample(questions: readonly Question[], most = questions.length): Question[] {
  const drawn = questions.map((question) => ({ question, lot: shortHash(`${question.number} ${question.question}`) }));
  drawn.sort((a, b) => (a.lot < b.lot ? -1 : 1));
  return drawn.slice(0, most).map(({ question }) => question);
}

/** The share of a question's evidence sentences that its prompt holds, averaged over the questions that have any. */
export function evidenceInView(questions: readonly Question[], prompts: readonly (readonly Part[])[]): number | null {
  const shares = questions.flatMap(({ evidence }, at) => {
    const shown = flat(prompts[at]?.map((part) => part.text).join("\n") ?? "");
    const inView = evidence.filter(({ sentence }) => shown.includes(flat(sentence)));
    return evidence.length > 0 ? inView.length / evidence.length : [];
  });
  return shares.length > 0 ? shares.reduce((sum, share) => sum + share) / shares.length : null;
}
