// Some tools stamp each result with an id of the call itself, which no later call can use. It looks like a record's id,
// and losing one of those costs far more than keeping a stamp. So a field counts only where every sign agrees.

import type { History, Message } from "../../history/message.js";
import { splitByOrigin } from "../../history/origins.js";
import { pairResults } from "../../history/pairs.js";
import { headAndEnd } from "../../history/text.js";
import { paced } from "../../pace.js";
import { type Mention, mentionsIn, READ_CHARS } from "./mentions.js";
import { Shortlist } from "./shortlist.js";

interface Field {
  name: string;
  tools: Set<string>;
  /** Of the results that have it: all, those with one new value, and those where that stands outside the payload. */
  results: number;
  fresh: number;
  outside: number;
  /** Those that came after the person had asked for such a thing. */
  asked: number;
  /** A call has passed one of its values on. */
  used: boolean;
}

const FEWEST_RESULTS = 3;
/** No kind of record comes from this many tools. */
const MANY_TOOLS = 3;
const FRAME_LINES = 4;
const QUESTION_CHARS = 2000;
const PAYLOAD = /^(?:data|results?|output|stdout|response|payload)$/i;
const FIELD_LINE = /^\W{0,4}\w[\w -]{0,30}[:=] ?\S/;
/** Codes in capitals are made for people to read out. */
const FOR_PEOPLE = /^[^a-z]*[A-Z][^a-z]*$/;

/** What a name says beside that it is an id. Cut short, so that `doc` is found in `documents`. */
function nounsOf(name: string): string[] {
  const words = name.match(/\p{Lu}?\p{Ll}+|\p{Lu}+(?!\p{Ll})/gu) ?? [];
  return words
    .map((word) => word.toLowerCase().slice(0, 5))
    .filter((word) => !/^(?:.{1,2}|ids|[ug]uid|numbe)$/.test(word));
}

/** The members beside the payload, or `undefined` where the text is no JSON that can be read. */
function jsonFrameOf(text: string): string | undefined {
  if (!/^\s*[{[]/.test(text)) return undefined;
  try {
    const members = Object.entries(JSON.parse(text) as object);
    const others = members.filter(([key]) => !PAYLOAD.test(key));
    return others.length < members.length ? JSON.stringify(others) : "";
  } catch {
    return undefined;
  }
}

/** The lines before and after free text. A result that is all fields is a record, and has no frame. */
function textFrameOf(text: string): string {
  const lines = text.trim().split("\n");
  const free = lines.reduce((sum, line) => sum + (FIELD_LINE.test(line) ? 0 : line.length), 0);
  const ends = [...lines.slice(0, FRAME_LINES), ...lines.slice(-FRAME_LINES)];
  return free < text.length / 4 ? "" : ends.filter((line) => line.length < 160 && /[:=]/.test(line)).join("\n");
}

const textFrom = (message: Message, wanted: Mention["source"]) =>
  splitByOrigin(message).reduce((sum, { origin, text }) => (origin === wanted ? sum + text : sum), "");

class FieldSurvey {
  readonly #fields = new Shortlist<Field>(
    () => 1000,
    ({ results }) => results,
  );
  readonly #values = new Shortlist<{ field: Field; bytes: number }>(
    ({ bytes }) => bytes,
    ({ field }) => field.results,
  );
  readonly #resultsOf = new Map<string, number>();
  /** The names of tools and of their parameters, which say what the tools deal in. */
  #vocabulary = "";
  #question = "";

  /** `tool` is empty where a model calls its tools in text. */
  add(message: Message, tool: string): void {
    for (const { name, arguments: given } of message.calls)
      for (const word of [name, ...(given.slice(0, 4000).match(/(?<=[{,] ?")\w{1,40}(?=":)/g) ?? [])])
        if (this.#vocabulary.length < 20_000 && !this.#vocabulary.includes(word.toLowerCase()))
          this.#vocabulary += ` ${word.toLowerCase()}`;
    const mentions = mentionsIn(message);
    for (const { value, source } of mentions) {
      const field = this.#values.get(value)?.field;
      if (field && (source === "call" || (source === "assistant" && field.tools.has("")))) field.used = true;
    }
    const result = textFrom(message, "tool");
    if (result)
      this.#addResult(
        result,
        tool,
        mentions.filter(({ source, note }) => source === "tool" && note),
      );
    this.#question = headAndEnd(textFrom(message, "person").trim(), QUESTION_CHARS).toLowerCase() || this.#question;
  }

  #addResult(result: string, tool: string, mentions: readonly Mention[]): void {
    this.#resultsOf.set(tool, (this.#resultsOf.get(tool) ?? 0) + 1);
    const text = mentions.length > 0 ? headAndEnd(result, READ_CHARS) : "";
    const frame = jsonFrameOf(text) ?? textFrameOf(text);
    for (const { value, note: name } of mentions) {
      const field = this.#fields.get(name) ?? {
        name,
        tools: new Set(),
        results: 0,
        fresh: 0,
        outside: 0,
        asked: 0,
        used: false,
      };
      const alone = mentions.every((other) => other.note !== name || other.value === value);
      field.tools.add(tool);
      field.results++;
      if (alone && !this.#values.get(value) && !FOR_PEOPLE.test(value)) field.fresh++;
      if (frame.includes(value)) field.outside++;
      if (nounsOf(name).some((noun) => this.#question.includes(noun))) field.asked++;
      this.#fields.set(name, field);
      this.#values.set(value, { field, bytes: 100 + value.length });
    }
  }

  stamps(): string[] {
    return this.#fields.values().flatMap((field) => (this.#isStamp(field) ? [field.name] : []));
  }

  #isStamp({ name, tools, results, fresh, outside, asked, used }: Field): boolean {
    const all = [...tools].reduce((sum, tool) => sum + (this.#resultsOf.get(tool) ?? 0), 0);
    if (used || fresh < Math.max(FEWEST_RESULTS, results * 0.9, all / 2)) return false;
    const nouns = nounsOf(name);
    if (nouns.length === 0 || nouns.some((noun) => this.#vocabulary.includes(noun))) return false;
    return tools.size >= MANY_TOOLS || (outside > results / 2 && asked < results / 2);
  }
}

/** The names of the fields in a history's results that hold an id of the call, and of no record. */
export async function perCallFields(history: History): Promise<Set<string>> {
  const [survey, pairs] = [new FieldSurvey(), pairResults(history)];
  await paced(history.entries(), ([index, message]) => survey.add(message, pairs.get(index)?.call.name ?? ""));
  return new Set(survey.stamps());
}
