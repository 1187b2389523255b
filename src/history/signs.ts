// The signs by which a piece shows its origin in an app that Pleat has never met.
import type { Frame, Origin } from "../clients/client.js";
import type { Content } from "./message.js";

/** What a tag or a label suggests. Where that is not `sure`, the rest of the history may show otherwise. */
export type Guess = Pick<Frame, "origin" | "use"> & { sure: boolean };

const anyWord = (words: string) => new RegExp(`(?:^| )(?:${words.trim().split(/\s+/).join("|")})s?(?: |$)`);

/** The first that matches counts, so `user instructions` are instructions and a `user query` is the person's. */
const NAMES: readonly (readonly [RegExp, Guess])[] = [
  [anyWord("reminder"), { origin: "scaffolding", use: "several", sure: true }],
  [anyWord("instruction rule guideline convention directive skill"), { origin: "instruction", sure: true }],
  [/^(?:environment|env|runtime) | (?:environment|env)$|^env$/, { origin: "scaffolding", sure: true }],
  [anyWord("retrieved search rag knowledge"), { origin: "scaffolding", sure: false }],
  [anyWord("result observation stdout stderr returncode"), { origin: "tool", sure: true }],
  [/\b(?:tool|function|command|shell|bash) (?:output|response|error)\b/, { origin: "tool", sure: true }],
  [
    /^(?:(?:user|human) )?(?:task|query|question|request|prompt)$|^(?:user|human) (?:message|input)$/,
    { origin: "person", sure: true },
  ],
  [
    anyWord(
      "context system state status metadata memory memorie workspace time date datetime timestamp note notice hint ooc environment",
    ),
    { origin: "scaffolding", sure: false },
  ],
  [anyWord("document source file attachment attached pasted code snippet"), { origin: "quotation", sure: true }],
];

/** By the words in a name such as `project_rules`, `ideContext` or `Author's note`. */
export function guessByName(name: string): Guess | undefined {
  const words = name.replace(/(?<=[a-z])(?=[A-Z])|[^A-Za-z]+/g, " ").toLowerCase();
  return NAMES.find(([pattern]) => pattern.test(words.trim()))?.[1];
}

/** People and templates write `<email>`. A name of several words is most often a program's. */
export const isCompound = (name: string) => /[A-Za-z][-_ ][A-Za-z]|[a-z][A-Z]/.test(name);

const TIME_LABEL = `(?:(?:the )?(?:current|today's|local)(?: local)? (?:date(?: (?:and|&) time|/?time)?|time)|timestamp|sent(?: at)?|today|now)(?: is:?|:)`;
/** Where a time may stand: in brackets before the words, on a line with a label, or as a line of its own. */
const STAMPED = new RegExp(
  [
    String.raw`^\[(?=[^\]\n]{0,80}\d:\d\d)(?:${TIME_LABEL})?([^\]\n]{4,80})\]`,
    String.raw`^[[(]?${TIME_LABEL}([^\r\n]{4,80})(?=\r?\n|$)`,
    String.raw`^(\d{4}-\d\d-\d\d[T ]\d\d:\d\d[^\r\n]{0,30})(?=\r?\n)`,
  ].join("|"),
  "i",
);
const CALENDAR_WORD =
  /^(?:(?:mon|tue|wed|thu|fri|sat|sun|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}|[a-z]+\/[a-z_]+|[a-z]{0,3}t|z|nd|rd|th|utc|[ap]m|of)$/i;

/** The time with which a text opens, where that stretch gives nothing else. */
export function timestampIn(text: string): RegExpExecArray | null {
  const match = STAMPED.exec(text.slice(0, 200));
  const time = match?.[1] ?? match?.[2] ?? match?.[3] ?? "";
  const words = time.match(/\p{L}[\p{L}_]*(?:\/[\p{L}_]+)?/gu) ?? [];
  return /\d/.test(time) && words.every((word) => CALENDAR_WORD.test(word)) ? match : null;
}

/** Passages that were retrieved for one question, up to the label under which that question stands. */
export const RETRIEVED =
  /^\W{0,4}(?:context\b|(?:retrieved|relevant|search) [a-z ]{3,24}:|(?:use|given|answer [a-z ]{0,30}(?:using|on|from)) (?:only )?the [a-z ]{0,24}(?:context|passages|documents|sources))[\s\S]*\n\W{0,4}(?:user(?:'s)? )?(?:question|query)\**:\**/i;

/** The label under which such a template leaves room for the answer. */
export const ANSWER_LABEL = /^\W{0,4}(?:\w+ )?(?:answer|response)\**:\**$/i;

const RULES_FILE = String.raw`(?:(?:AGENTS?|CLAUDE|GEMINI|QWEN|CONVENTIONS|RULES|[\w-]*instructions)\.md|\.\w+rules)\b`;
/** A heading that names a file of instructions, or says that it has a project's. */
export const RULES_HEADING = new RegExp(
  String.raw`^(?:(?:#{1,3} |-{3} |={3} |\[|(?=contents of|\w+ from))(?:(?:the|project|repository|user|contents?|context|instructions|rules|file|from|of|in):? ){0,4}\S{0,160}?${RULES_FILE}|\W{0,4}(?:project|repository|workspace|custom) (?:instructions|rules|guidelines|conventions)(?=[^\w\n]{0,4}(?:\n|\(|from\b|for\b)))[^\n]{0,160}\n`,
  "i",
);

const ACKNOWLEDGES =
  /^\W{0,3}(?:ok(?:ay)?|got it|understood|acknowledged|noted|thanks|thank you|[A-Z]+_OK|NO_REPLY)\b/i;

/** Whether a reply says no more than that it has read what came before. */
export const onlyAcknowledges = ({ text, calls, opaque }: Content) =>
  calls.length === 0 && !opaque && text.length <= 160 && ACKNOWLEDGES.test(text);

const NAMES_PICTURE = /\b(?:tool|result|image|screen|attach|captur|media|picture|photo|file)/i;
const CAPTION = /:$|\btool|^(?:\W|here|this is|the |image|screen|attach|captur|result|current|media|file)/i;
const PERSONAL = /\?|\b(?:i|my|me|we|our|please|no|not|like|instead|should|make|use|fix|match|look|stop|wait)\b/i;

/** Chat Completions takes no image in a tool's result, so apps send it in a user message after that, with a caption. */
export const carriesImage = ({ media }: Content, words: string) =>
  media.length > 0 &&
  words.length <= 200 &&
  (words === "" || (NAMES_PICTURE.test(words) && CAPTION.test(words) && !PERSONAL.test(words)));

const ENDS_IN_CALL = /(?:<\/[\w:-]+>|```|\}|(?:^|\n)Action[ \w]{0,8}:.*|<end_\w+>)\s*$/;
const RESULT_LABEL =
  /^(?:[\w ]{1,20}: ?\S{1,60}\n){0,2}\W{0,3}(?!(?:the|this|that|here|my|i|it|what|why|expected|desired|wrong)\b)(?:[\w.'"`-]+ ){0,3}(?:results?|output|observation|returned|exit ?(?:code|status)|stdout)\b(?: (?:of|for|from) [^\n:]{1,120}| ?[[(][^\n:]{1,120})?[:\]]/i;
const RESULT_MEMBER = /^[[{][\s\S]{0,200}?"(?:\w{0,12}(?:result|output|observation)s?|stdout|error)"\s*:/i;
const SHELL_PROMPT = /\n[\w@:~/.-]{1,60}\$$/;

export const endsInCall = ({ role, text }: Content) => role === "assistant" && ENDS_IN_CALL.test(text.slice(-300));

/** Whether a message that follows a call in text reads as its result. */
export function readsAsResult(words: string, call: Content): boolean {
  const label = RESULT_LABEL.exec(words)?.[0];
  // A reply that ends in code may be for the person to run, who then reports in a sentence.
  const isReport =
    label &&
    call.text.trimEnd().endsWith("```") &&
    !/observation|exit/i.test(label) &&
    /^ \S/.test(words.slice(label.length));
  return Boolean(label && !isReport) || RESULT_MEMBER.test(words) || SHELL_PROMPT.test(words.slice(-64));
}

/** The first and the last line of several, without their figures, where they look like a program's and not like prose. */
function frameLinesOf(words: string): string[] {
  const text = words.trim();
  const [first, last] = [text.indexOf("\n"), text.lastIndexOf("\n")];
  const lines = first < 0 ? [] : [text.slice(0, first), text.slice(last + 1)];
  const isMechanical = (line: string) =>
    line.length <= 120 && /\p{L}{3}/u.test(line) && /[=[(>#*]|--|: \S/.test(line) && !/[.?!]$/.test(line);
  return lines.filter(isMechanical).map((line) => line.replace(/\d+/g, ""));
}

export const shareFrame = (one: string, other: string) =>
  frameLinesOf(one).some((line) => frameLinesOf(other).includes(line));

/** What stays the same in the words with which an app prods the model after each result. */
export const nudgeOf = (text: string) => (text.length < 2000 ? text.trim().replace(/\d+/g, "") : undefined);

/** The convention by which an app names the speakers of its examples. */
export const isExample = ({ name }: Content) => name === "example_user" || name === "example_assistant";

/** A tool that puts a skill's instructions into the conversation. */
export const loadsSkill = (tool: string) => /^(?:(?:load|use|activate|read|get|invoke)[_-]?)?skill$/i.test(tool);

/** A tool with which the model ends its work, or speaks to the person. */
export const endsWork = (tool: string) =>
  /(?:^|[_-])(?:finish|final|completion|done|respond|reply|answer|ask|send_?message)(?:[_-]|$)/i.test(tool);

export const isByApp = (origin: Origin) => origin === "instruction" || origin === "scaffolding";
