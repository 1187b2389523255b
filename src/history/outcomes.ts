// OpenAI's tool results have no error flag, so how a call ended is read off the result's first and last lines.
import { asList, asObject, asText, isObject, parseJson } from "../json/values.js";
import { headAndEnd } from "./text.js";

export interface Outcome {
  /** The exit code, where the result's header or footer gives one. */
  code: number | undefined;
  /** What the tool printed, without the header, the footer and blank lines. */
  lines: string[];
}

const READ_CHARS = 40_000;
const HEADER_LINES = 8;
/** Colours, and the label or tag before a result that comes in a user message. */
const DRESSING =
  // biome-ignore lint/suspicious/noControlCharactersInRegex: colours begin with an escape
  /\x1b\[[\d;]{0,20}[A-Za-z]|^\s*(?:observation:|\[[^\n]{1,400}\] Result:|tool (?:result|output|response):)|<\/?(?:tool|function)_(?:response|results?|output)>/gi;
const OUTPUT_OPENS = /^(?:(?:output|stdout):|<(?:output|stdout)>) ?/i;
/** The line that repeats the command says nothing of how it ended. */
const EXIT_LINE =
  /^(?!command:)(?:[[(<]?\p{L}.{0,200}?\b|[[(<])?(?:exit(?:ed)?(?: with)?[ _]?(?:code|status)|return[ _]?code)[:=> ]{1,3}(-?\d{1,10})(?:<\/\w+>|[.)\]]{0,2})$/iu;
const FOOTER_LINE = /^(?:\p{Lu}[\p{L} ]{1,24}: .{0,200}|\[.{1,200}\]|<\/?\w+>)$/u;
const EMPTY_FIELD = /^(?:[\w ]{1,24}: )?\((?:none|empty|no output)\)$|^<\/?\w+>$/;
const CODE_FIELD = /^(?:exit_?(?:code|status)|return_?code)$/i;

export function outcomeOf(result: string): Outcome {
  const text = headAndEnd(result, READ_CHARS).replace(DRESSING, "").trim();
  const all = linesOf(text);
  const opens = all.slice(0, HEADER_LINES).findIndex((line) => OUTPUT_OPENS.test(line));
  const header = all.slice(0, Math.max(0, opens));
  const body = all.slice(header.length).map((line, at) => (at === 0 ? line.replace(OUTPUT_OPENS, "") : line));
  const lines = body.filter(Boolean);
  const last = lines.findLastIndex((line) => EXIT_LINE.test(line) || !FOOTER_LINE.test(line));
  // What a command prints may speak of exit codes too, so the places that it cannot write to come first.
  const status = [...header, lines[last], lines[0]].find((line) => line && EXIT_LINE.test(line));
  const verdicts = header.filter((line) => OPENS_FAILED.test(line));
  if (status === undefined)
    return inJson(lines.join("\n")) ?? { code: undefined, lines: worded([...verdicts, ...lines]) };
  const printed = status === lines[last] && last > 0 ? lines.slice(0, last) : lines.filter((line) => line !== status);
  return { code: Number(EXIT_LINE.exec(status)?.[1]), lines: worded(printed) };
}

const linesOf = (text: string) => text.split(/[\r\n]+/).flatMap((line) => line.trimEnd() || []);
const worded = (lines: string[]) => lines.filter((line) => !EMPTY_FIELD.test(line));

/** A result that is an object with the code and the output as fields. Its middle may have been clipped. */
function inJson(text: string): Outcome | undefined {
  const code = text.startsWith("{") && /"(\w{8,11})"\s*:\s*(-?\d+)/g;
  const found = code ? [...text.matchAll(code)].find(([, key]) => CODE_FIELD.test(key ?? "")) : undefined;
  if (!found) return undefined;
  const top = asObject(parseJson(text));
  const holder = asList(top.output).find(isObject) ?? top;
  const printed = [holder.output, holder.stdout, holder.stderr, holder.error].map(asText).join("\n");
  return { code: Number(found[2]), lines: linesOf(printed.trim() || text.replaceAll("\\n", "\n")) };
}

const OPENS_FAILED =
  /^(?:\W{0,3}(?:\w*error|\w*exception|failed|failure|fatal|traceback|denied|could not|cannot|unable to|no such file|invalid|fehler)\b(?![./-]\w)|错误|失败|(?:\w+ ){1,3}(?:failed|denied|rejected|aborted|timed out|was called)(?<!\b(?:0|no|none) \w+)(?:$|[\n.:,!]| (?:with (?:the|exit|invalid)|to|by|after|this)\b)|the user doesn't want|\{\s*"(?:error"\s*:\s*(?!\s|null|false)|(?:success|ok)"\s*:\s*false|is_?error"\s*:\s*true|status"\s*:\s*"(?:error|denied)"))/i;
const ENDS_FAILED = /(?:command not found|No such file or directory|Permission denied)\W{0,4}$/i;

/** Whether a result's words tell of a failure. */
export function soundsFailed({ lines }: Outcome): boolean {
  return OPENS_FAILED.test(lines.slice(0, 2).join("\n").slice(0, 200)) || ENDS_FAILED.test(lines.at(-1) ?? "");
}

export function looksFailed(result: string): boolean {
  const outcome = outcomeOf(result);
  return outcome.code === undefined ? soundsFailed(outcome) : outcome.code !== 0;
}

const TRACEBACK = /^Traceback \(most recent call last\)/;
const DIAGNOSIS =
  /(?:(?:\b|[a-z])(?:[Ee]rror|Exception)|ERROR|\b(?:fatal|panic))(?: ?[[(]?[A-Z_]{1,30}\d{0,5}[\])]?)?: \S|^E {2,}\S/;
const COMPLAINT =
  /\b(?:errors?|fail\w*|cannot|could not|unable|not found|no such|denied|refused|invalid|timed out)\b|^\s*[×✖✗]/i;
/** A line that only announces a failure, quotes the source, or tells of something that went well. */
const ASIDE =
  /^\s*[=_⎯─-]{3}|:$|^\w+ failed$|^(?:FAIL|ERROR): \w+ \(|^[\s>]*\d+ ?[│|]|^\W{0,8}(?:warn|pass|ok\b|[✓✔])|\b0 (?:errors|fail)/i;
const TALLY = /\b[1-9]\d* (?:failed|failing|errors?)\b|^(?:FAIL|npm (?:error|ERR!)|make.{0,8}: \*\*\*)/;

/** Whether a program's output ends as a crash, a failed build or a failed test run does. */
export function endsBadly({ lines }: Outcome): boolean {
  return lines.slice(-5).some((line) => TALLY.test(line) || (DIAGNOSIS.test(line) && !ASIDE.test(line)));
}

/** The line that says why a call failed. */
export function reasonOf({ lines }: Outcome): string {
  const traceback = lines.findLastIndex((line) => TRACEBACK.test(line));
  const raised = traceback < 0 ? undefined : lines.slice(traceback + 1).find((line) => /^\S/.test(line));
  const telling = lines.filter((line) => !ASIDE.test(line));
  const first = (sign: RegExp) => telling.find((line) => sign.test(line));
  return (
    raised ?? first(DIAGNOSIS) ?? first(COMPLAINT) ?? (telling.length > 3 ? telling.at(-1) : lines.join(" ")) ?? ""
  );
}
