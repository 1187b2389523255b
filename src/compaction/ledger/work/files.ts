// Which files a call or a shell command reads and changes.
import { posix } from "node:path";
import { asList, asText, isObject, type JsonObject } from "../../../json/values.js";
import { type Call, field, wordsOf } from "./calls.js";
import { type Command, pathIn } from "./shell.js";

/** An edit with nothing `before` adds to the end. */
export type Edit = { before: string; after: string };

export interface FileUse {
  verb: "read" | "changed" | "deleted";
  path: string;
  /** Of a read: whether the result shows all of the file, and nothing else. */
  whole?: boolean;
  /** Of a change, where the call shows it: the file's new text, or the edits to its old one. */
  text?: string;
  edits?: Edit[];
}

const PATH = /^(?:(?:(?:target|absolute|relative|notebook) )?(?:file|path)s?|file ?(?:path|name)s?)$/;
const DELETES = /delet|\bremov|\brm\b/;
const CHANGES = /write|edit|creat|replace|insert|patch|diff\b(?<=apply diff)|append|renam|move|updat|save/;
const READS = /read|view|open|\bcat\b|show|get|load/;
const PART = /offset|limit|range|line/;

export function filesOfCall({ name, input }: Call): FileUse[] {
  const patch = asText(field(input, /^(?:input|patch|patch text|diff)$/));
  if (PATCHED_FILE.test(patch)) return filesOfPatch(patch);
  const operation = isObject(input.operation) ? input.operation : input;
  const subcommand = asText(field(operation, /^(?:command|action|operation|type)$/));
  const verb = (/^\w+$/.test(subcommand) && verbOf(wordsOf(subcommand))) || verbOf(wordsOf(name));
  if (!verb) return [];
  const { source, destination } = operation;
  if (verb === "changed" && /move|renam/.test(wordsOf(name)) && source && destination)
    return moved([asText(source)], asText(destination));
  const given = [field(operation, PATH)].flat();
  const paths = given.map((one) => asText(isObject(one) ? field(one, PATH) : one)).filter(isName);
  if (verb === "read") return paths.map((path) => ({ verb, path, whole: paths.length === 1 && !field(input, PART) }));
  const edits = editsIn(operation);
  const text = field(operation, /^(?:contents?|file text|text)$/);
  const how = `${wordsOf(name)} ${subcommand} ${asText(input.mode)}`;
  if (typeof text === "string" && /append/.test(how)) edits.push({ before: "", after: text });
  const change =
    edits.length > 0 ? { edits } : typeof text === "string" && /write|creat|save/.test(how) ? { text } : {};
  return paths.map((path) => ({ verb, path, ...change }));
}

function verbOf(words: string): FileUse["verb"] | undefined {
  return DELETES.test(words) ? "deleted" : CHANGES.test(words) ? "changed" : READS.test(words) ? "read" : undefined;
}

const isName = (path: string) => /^[^\n]{1,300}$/.test(path);

function editsIn(input: JsonObject): Edit[] {
  const pairs = [input, ...asList(input.edits).filter(isObject)].flatMap((edit) => {
    const [before, after] = [field(edit, /^(?:old|search)\b/), field(edit, /^(?:new\b|replace$)/)];
    return typeof before === "string" ? [{ before, after: asText(after) }] : [];
  });
  const blocks = asText(input.diff)
    .split(/^[<-]{5,9} SEARCH\n(?::start_line:.*\n-+\n)?/m)
    .slice(1);
  return pairs.concat(
    blocks.map((block) => {
      const [before = "", after = ""] = block.split(/^(?:={5,9}|[>+]{5,9} REPLACE)$\n?/m);
      return { before: before.trimEnd(), after: after.trimEnd() };
    }),
  );
}

const PATCHED_FILE = /^(?:\*\*\* (Add|Update|Delete) File: |\+\+\+ (?:b\/)?)([^\t\n]{1,300})/m;

/** Reads both unified diffs and the `*** Begin Patch` format. */
function filesOfPatch(patch: string): FileUse[] {
  return patch.split(/^(?=\*\*\* \w+ File: |\+\+\+ )/m).flatMap((part): FileUse[] => {
    const [, action, path = ""] = PATCHED_FILE.exec(part) ?? [];
    if (path === "" || path === "/dev/null") return [];
    const target = /^\*\*\* Move to: (.{1,300})/m.exec(part)?.[1];
    if (target) return moved([path], target);
    const edits = part
      .split(/^@@.*\n/m)
      .map((hunk) => ({ before: side(hunk, /^(?: |-(?!-- ))/), after: side(hunk, /^(?: |\+(?!\+\+ ))/) }));
    if (action === "Add") return [{ verb: "changed", path, text: edits[0]?.after }];
    return [{ verb: action === "Delete" ? "deleted" : "changed", path, edits }];
  });
}

function side(hunk: string, mark: RegExp): string {
  return hunk
    .split("\n")
    .flatMap((line) => (mark.test(line) ? line.slice(1) : []))
    .join("\n");
}

function moved(sources: string[], target: string, keepsSource = false): FileUse[] {
  const intoFolder = target.endsWith("/") || sources.length > 1 || /^\.{1,2}$/.test(target);
  return sources.flatMap((path): FileUse[] => [
    { verb: keepsSource ? "read" : "deleted", path },
    { verb: "changed", path: intoFolder ? posix.join(target, posix.basename(path)) : target },
  ]);
}

const READERS = /^(?:cat|bat|head|tail|nl|less|more|tac|Get-Content)$/i;
/** Their first operand is a script, unless an option gives one. */
const FILTERS = /^(?:g?sed|awk|jq|perl)$/;
const PATCHERS = /^(?:apply_?patch|patch|git apply)$/;
/** Expansions, devices, and the numbers that options take. */
const NO_FILE = /[$`*?{}]|^\/dev\/|^[+-]?\d*$/;

export function filesOfCommand(command: Command): FileUse[] {
  const { program, args, heredoc, folder, inputs } = command;
  const printed = program === "cat" ? heredoc : /^(?:echo|printf)$/.test(program) ? echoed(args) : undefined;
  const uses: FileUse[] = [
    ...inputs.map((path) => ({ verb: "read" as const, path })),
    ...operandUses(command),
    ...command.outputs.map(({ path, appends }) => written(path, printed, appends)),
  ];
  return uses
    .filter(({ path }) => isName(path) && !NO_FILE.test(path))
    .map((use) => ({ ...use, path: pathIn(folder, use.path) }));
}

const echoed = (args: string[]) =>
  args
    .filter((arg) => !/^-\w$|^%s/.test(arg))
    .join("\n")
    .replaceAll("\\n", "\n");

function written(path: string, text: string | undefined, appends: boolean): FileUse {
  if (text === undefined) return { verb: "changed", path };
  return { verb: "changed", path, ...(appends ? { edits: [{ before: "", after: text }] } : { text }) };
}

function operandUses({ program: first, args, heredoc }: Command): FileUse[] {
  const all = args.filter((arg) => arg !== "" && !arg.startsWith("-"));
  const [program, operands] = first === "git" ? [`git ${all[0]}`, all.slice(1)] : [first, all];
  const each = (verb: FileUse["verb"], paths: string[]) => paths.map((path) => ({ verb, path }));
  if (PATCHERS.test(program)) return filesOfPatch(heredoc ?? args.join("\n"));
  if (READERS.test(program))
    return operands.map((path) => ({ verb: "read", path, whole: program === "cat" && operands.length === 1 }));
  if (FILTERS.test(program)) {
    const scripts = args.filter((_, at) => /^-[a-z]{0,4}[ef]$/.test(args[at - 1] ?? ""));
    const paths = scripts.length > 0 ? operands.filter((operand) => !scripts.includes(operand)) : operands.slice(1);
    if (args.some((arg) => /^-[a-zE0]{0,3}i|^--in-place/.test(arg))) return each("changed", paths);
    return program === "perl"
      ? []
      : each(
          "read",
          paths.filter((path) => /^[^\s=]+$/.test(path)),
        );
  }
  if (program === "tee") return operands.map((path) => written(path, heredoc, args.includes("-a")));
  if (program === "touch") return each("changed", operands);
  if (/^(?:git )?rm$/.test(program)) return each("deleted", operands);
  if (/^(?:git mv|mv|cp)$/.test(program)) return moved(operands.slice(0, -1), operands.at(-1) ?? "", program === "cp");
  return [];
}
