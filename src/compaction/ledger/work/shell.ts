// Splits a shell script into its simple commands. Nothing is expanded.
import { posix } from "node:path";

export interface Command {
  /** Without its folder, and without `sudo` and the like. */
  program: string;
  args: string[];
  /** The files that its output goes to, and those that its input comes from. */
  outputs: { path: string; appends: boolean }[];
  inputs: string[];
  heredoc: string | undefined;
  /** What joins it to the command before it: `&&`, `||`, `|` or `;`. */
  joint: string;
  /** Where it runs, as far as the script says. */
  folder: string;
}

const TOKEN =
  /(?:[ \t\r]|\\\n|#.*)+|(?<redirect>[\d&]?(?:<<<|<<-?|>>|[<>][&|]?))|(?<joint>&&|\|\||[;&|()\n])|(?<word>(?:[^\s'"\\;&|<>()]+|\\.|'[^']*'?|"(?:[^"\\]+|\\[\s\S])*"?)+)|[\s\S]/y;
const QUOTED = /'([^']*)'?|"((?:[^"\\]+|\\[\s\S])*)"?|\\([^\w\n])/g;
/** What may stand before a program: a keyword, a variable, or a program that runs another, with its options. */
const PRELUDE =
  /^(?:if|then|else|elif|fi|do|done|while|[!{}]|sudo|env|time|timeout|nohup|exec|xargs|\w+=.*|-.*|\d+[smh]?)$/s;
const SHELL = /^(?:(?:ba|z|da|k)?sh|pwsh|powershell)(?:\.exe)?$/;
const MOST_WORDS = 5000;
const DEEPEST = 3;

const unquoted = (word: string) =>
  word.replace(QUOTED, (_, single?: string, double?: string, escaped?: string) => {
    return single ?? double?.replace(/\\(["\\$`])/g, "$1") ?? escaped ?? "";
  });

export function pathIn(folder: string, path: string): string {
  return folder === "" || /^(?:[/~]|\w:)/.test(path) ? path.replace(/^\.\//, "") : posix.join(folder, path);
}

/** One call may name a file from the root, and the next from the project's folder. */
export function sameFile(a: string, b: string): boolean {
  return a === b || (a.startsWith("/") && a.endsWith(`/${b}`)) || (b.startsWith("/") && b.endsWith(`/${a}`));
}

/** `script` is a command line, or one command's words. */
export function commandsOf(script: string | string[], start = "", depth = 0): Command[] {
  let folder = start;
  return (typeof script === "string" ? split(script) : [{ ...blank(";"), args: script }]).flatMap((raw) => {
    const at = raw.args.findIndex((word) => !PRELUDE.test(word));
    const [path = "", ...args] = at < 0 ? [] : raw.args.slice(at);
    const program = posix.basename(path);
    if (program === "cd") folder = pathIn(folder, args[0] ?? "~").slice(0, 300);
    if (program === "" && raw.outputs.length === 0) return [];
    const flag = args.findIndex((arg) => /^-(?:[a-z]{0,3}c|Command)$/.test(arg));
    const inner = SHELL.test(program) && depth < DEEPEST && (flag < 0 ? raw.heredoc : args[flag + 1]);
    return inner ? commandsOf(inner, folder, depth + 1) : [{ ...raw, program, args, folder }];
  });
}

function blank(joint: string): Command {
  return { program: "", args: [], outputs: [], inputs: [], heredoc: undefined, joint, folder: "" };
}

function split(script: string): Command[] {
  let command = blank(";");
  const commands = [command];
  const heredocs: { owner: Command; end: string }[] = [];
  let redirect = "";
  for (let at = 0, words = 0; at < script.length && words < MOST_WORDS; words++) {
    TOKEN.lastIndex = at;
    const token = TOKEN.exec(script)?.groups ?? {};
    at = TOKEN.lastIndex;
    if (token.word !== undefined) {
      const word = unquoted(token.word);
      if (redirect === "") command.args.push(word);
      else if (/^<<-?$/.test(redirect)) heredocs.push({ owner: command, end: word });
      else if (redirect === "<") command.inputs.push(word);
      else if (/^[1&]?>[>|]?$/.test(redirect)) command.outputs.push({ path: word, appends: redirect.endsWith(">>") });
      redirect = "";
    }
    redirect = token.redirect ?? redirect;
    if (token.joint === undefined) continue;
    for (const { owner, end } of token.joint === "\n" ? heredocs.splice(0) : [])
      at = readHeredoc(script, at, owner, end);
    if (command.args.length === 0 && command.outputs.length === 0 && !/&&|\|/.test(token.joint)) continue;
    command = blank(/&&|\|/.test(token.joint) ? token.joint : ";");
    commands.push(command);
  }
  return commands;
}

/** Gives `owner` the lines from `from` up to `end`, and returns where the script goes on. */
function readHeredoc(script: string, from: number, owner: Command, end: string): number {
  for (let at = from; ; ) {
    const next = script.indexOf("\n", at) + 1 || script.length;
    if (at === script.length || script.slice(at, next).trim() === end) {
      owner.heredoc = script.slice(from, at);
      return next;
    }
    at = next;
  }
}
