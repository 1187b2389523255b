import { posix } from "node:path";
import { type Outcome, soundsFailed } from "../../../history/outcomes.js";
import { oneLine } from "../../../history/text.js";
import { type Call, field, jsonOf, scalar, wordsOf } from "./calls.js";
import { aimAt, type Effect, failure } from "./effect.js";
import { filesOfCall } from "./files.js";

const UNREADABLE =
  /not found|no such file|not exist|is a directory|denied|\bE[A-Z]{4,6}:|(?:cannot|could not|unable to|failed to|error) (?:read|open|access)|tool.execution failed|tool_use_error|exceeds|beyond end/i;
const EDIT_MISSED =
  /^(?:no replacement|found \d+ (?:occurrences|matches))|^.{0,40}\b(?:not found|not exist|not been read)/i;
const NO_HITS = /\bno (?:\w+ )?(?:match|files?|results?)/i;

/** A file may say anything, so only a short notice counts, and none that is about another file. */
function readFailed({ lines }: Outcome, paths: string[]): boolean {
  const notice = lines.length <= 4 ? lines.join(" ") : "";
  if (notice.length > 600 || !UNREADABLE.test(notice)) return false;
  const [opening = ""] = notice.split(". ");
  if (paths.some((path) => notice.includes(posix.basename(path)))) return true;
  return /file|path|tool|operation|ENOENT/i.test(opening) && !/\w\.\w|\w\/\w/.test(opening);
}

/** What came of a call that runs no shell. */
export function toolEffect(call: Call, outcome: Outcome): Effect {
  const { lines, code } = outcome;
  const files = filesOfCall(call);
  const paths = files.map(({ path }) => path);
  const attempt = `${oneLine(call.name, 60)} ${paths.join(" ") || oneLine(jsonOf(call.input), 300)}`;
  // Another try at the same record may have other arguments.
  const record = scalar(field(call.input, /\bid$/));
  const aims =
    files.length > 0 ? files.map(aimAt) : [{ what: record ? `${call.name} ${record}` : attempt, folder: "" }];
  const opening = lines[0] ?? "";
  const failed = () => {
    if (files.length > 0 && files.every(({ verb }) => verb === "read")) return readFailed(outcome, paths);
    if (/grep|glob|search|find/.test(wordsOf(call.name)) && NO_HITS.test(opening)) return false;
    if (code !== undefined) return code !== 0;
    return soundsFailed(outcome) || (files.length > 0 && EDIT_MISSED.test(opening));
  };
  if (!failed()) return { files, lines, reached: aims };
  return { files: [], lines, reached: [], failure: failure(attempt, outcome, aims) };
}
