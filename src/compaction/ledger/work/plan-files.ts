import { READ_CHARS } from "./calls.js";
import type { Edit, FileUse } from "./files.js";
import { checklistIn } from "./lists.js";
import { sameFile } from "./shell.js";

export interface PlanFile {
  path: string;
  text: string;
  /** It has changed since, in a way that the call does not show. */
  outdated: boolean;
}

const MOST_FILES = 4;
const MOST_EDITS = 50;
const PLAN_FILE =
  /(?:^|[^a-z])(?:to-?dos?|plan|tasks?|checklist|progress)(?:[^a-z/][^/]*)?(?<=\.(?:md|txt|org)|todo)$/i;
const PLAN_TITLE = /^\s*# .{0,80}\b(?:plan|to-?dos?|tasks)\b/i;
const LINE_NUMBER = /^ {0,8}\d{1,6}(?:\t|→|: | ?\| ?)/;

/** Follows the text of the files that hold a plan, as they are read, written and edited. */
export class PlanFiles {
  #files: PlanFile[] = [];

  /** The file after this use, if it holds a plan. `printed` is what a read showed. */
  follow(use: FileUse, printed: string[]): PlanFile | undefined {
    const known = this.#files.find(({ path }) => sameFile(path, use.path));
    const text = use.verb === "read" ? textRead(use, printed, known) : use.text;
    if (use.verb === "read" && text === undefined) return undefined;
    if (!known && !(text && holdsPlan(use.path, text))) return undefined;
    const file = known ?? { path: use.path, text: "", outdated: false };
    if (use.verb === "deleted" || text !== undefined) Object.assign(file, { text: text ?? "", outdated: false });
    else edit(file, use.edits);
    this.#files = [...this.#files.filter((other) => other !== file), file].slice(-MOST_FILES);
    return file;
  }
}

const holdsPlan = (path: string, text: string) =>
  PLAN_FILE.test(path) || (path.endsWith(".md") && PLAN_TITLE.test(text));

function textRead({ path, whole }: FileUse, printed: string[], known: PlanFile | undefined): string | undefined {
  if (!whole || !(known || PLAN_FILE.test(path))) return undefined;
  const text = printed.map((line) => line.replace(LINE_NUMBER, "")).join("\n");
  // A long file comes back in part, whatever the call asked for.
  return known && !known.outdated && checklistIn(text).length < checklistIn(known.text).length ? undefined : text;
}

/** Blank lines are left out, as they are from a result. */
const dense = (text: string) =>
  text
    .split("\n")
    .flatMap((line) => line.trimEnd() || [])
    .join("\n");

function edit(file: PlanFile, edits: Edit[] | undefined): void {
  file.outdated ||= !edits || edits.length > MOST_EDITS;
  file.text = dense(file.text);
  for (const change of edits?.slice(0, MOST_EDITS) ?? []) {
    const [before, after] = [dense(change.before), dense(change.after)];
    if (before === "") file.text += after && `\n${after}`;
    else if (file.text.includes(before)) file.text = file.text.replace(before, () => after);
    else file.outdated = true;
  }
  file.text = file.text.slice(0, READ_CHARS);
}
