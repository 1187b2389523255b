import { endsBadly, type Outcome, soundsFailed } from "../../../history/outcomes.js";
import { oneLine } from "../../../history/text.js";
import { asObject, asText } from "../../../json/values.js";
import { type Call, field, wordsOf } from "./calls.js";
import { type Aim, aimAt, type Effect, failure } from "./effect.js";
import { filesOfCommand } from "./files.js";
import { type Command, commandsOf } from "./shell.js";

/** These answer a question, and "no" is an exit code of 1. */
const PROBES =
  /^(?:[ef]?grep|rg|ag|ack|find|fd|ls|stat|diff|cmp|test|\[\[?|which|type|command|pgrep|git (?:grep|diff))$/;
/** These only show or arrange things, so their output is no report on how the script went. */
const PLUMBING =
  /^(?:|cd|pwd|echo|printf|export|set|source|\.|true|for|sleep|mkdir|cat|head|tail|nl|wc|sort|uniq|cut|tr|tee|sed|awk|jq|git (?:log|show|status|blame))$/;
const NOT_THERE = /^(?:ls|find|stat|which): .*(?:no such file|no \S+ in)|: (?:write error|.*broken pipe)/i;

const nameOf = ({ program, args }: Command) => (program === "git" ? `git ${args[0]}` : program);
const isProbe = (command: Command) => PROBES.test(nameOf(command));

/** A program that only moves, removes or patches files. */
const isFileTool = (command: Command) => filesOfCommand({ ...command, inputs: [], outputs: [] }).length > 0;
/** A program that does the work, such as a compiler or a test runner. */
const isWork = (command: Command) => !isProbe(command) && !PLUMBING.test(nameOf(command)) && !isFileTool(command);

function aimsOf(command: Command): Aim[] {
  if (isFileTool(command)) return filesOfCommand(command).map(aimAt);
  const { program, args, heredoc = "", folder } = command;
  return [{ what: oneLine([program, ...args, heredoc].join(" "), 300), folder }];
}

const FOLDER = /^(?:workdir|cwd|directory|dir path|working directory)$/;
const isPatcher = ({ program }: Command) => /^(?:apply_?)?patch$/.test(program);

/** What came of a call, if it runs a shell. */
export function shellEffect(call: Call, outcome: Outcome): Effect | undefined {
  const script = scriptOf(call);
  if (!script) return undefined;
  const { lines, code } = outcome;
  const commands = commandsOf(script, asText(field(call.input, FOLDER)).slice(0, 300));
  const alone = commands.filter(({ program }) => program !== "cd").length === 1;
  const filesOf = (ran: Command[]) => ran.flatMap(filesOfCommand).map((use) => ({ ...use, whole: use.whole && alone }));
  const work = commands.filter(isWork);
  const complainer = complainerIn(commands, lines);
  const sounds = work.length > 0 && (soundsFailed(outcome) || endsBadly(outcome));
  if (code === undefined ? !complainer && !sounds : code === 0) {
    // A pipe hides the exit code of all but its last command, and a filter may hide the errors too.
    const hidden = commands.some((one) => one.joint === "||" || (one.joint === "|" && (sounds || isProbe(one))));
    return { files: filesOf(commands), lines, reached: hidden ? [] : commands.flatMap(aimsOf) };
  }
  const probe = complainer ? undefined : emptyProbe(commands, outcome);
  if (probe) return { files: filesOf(without(probe, commands)), lines, reached: [] };
  const suspects = complainer ? [complainer] : work.length > 0 ? work : commands.slice(-1);
  const told = failure(attemptOf(commands), outcome, suspects.flatMap(aimsOf));
  return { files: filesOf(without(suspects[0], commands)), lines, reached: [], failure: told };
}

function scriptOf({ name, input }: Call): string | string[] | undefined {
  const fields = { ...asObject(input.action), ...input };
  if (Array.isArray(fields.commands)) return fields.commands.map(asText).join("\n");
  const given = field(fields, /^(?:cmd|command|command line|script)$/);
  if (Array.isArray(given)) return given.map(asText);
  const isShell = /sh\b|shell|exec|\brun|command|terminal|cmd/.test(wordsOf(name));
  // An editor's `command` is one word, such as "view".
  if (typeof given === "string") return isShell || /\s/.test(given) ? given : undefined;
  return /\b(?:bash|shell|terminal)\b/.test(wordsOf(name)) ? asText(input.input) : undefined;
}

/** The commands but for one that did not succeed, and those that waited for it to. */
function without(stopped: Command | undefined, commands: Command[]): Command[] {
  const from = stopped ? commands.indexOf(stopped) : 0;
  const resumes = commands.findIndex(({ joint }, at) => at > from && joint !== "&&" && joint !== "|");
  return commands.filter((_, at) => at < from || (resumes >= 0 && at >= resumes));
}

/** The command that a line such as "cat: x: No such file" or "bash: cd: x: Not a directory" is about. */
function complainerIn(commands: Command[], lines: string[]): Command | undefined {
  if (/^(?:[\w ]{0,40}failed|invalid (?:patch|context|hunk))/i.test(lines[0] ?? "") && commands.some(isPatcher))
    return commands.find(isPatcher);
  for (const line of [...lines.slice(0, 3), ...lines.slice(-3)]) {
    const name = /^(?:\S{0,20}sh:(?: line)? ?(?:\d+: )?)?([\w.-]{1,40}): /.exec(line)?.[1];
    const command = commands.find(({ program }) => program === name);
    if (command && !isWork(command) && !NOT_THERE.test(line.slice(0, 400))) return command;
  }
  return undefined;
}

/** The search or test that made a script end badly by merely finding nothing. */
function emptyProbe(commands: Command[], { code = 1, lines }: Outcome): Command | undefined {
  const at = commands.findLastIndex(isProbe);
  const probe = commands[at];
  // `ls` says 2 for what is not there, and `xargs` 123 for any code of its program's.
  if (!probe || !(code === 1 || code === 123 || (code === 2 && probe.program === "ls"))) return undefined;
  if (lines.every((line) => NOT_THERE.test(line.slice(0, 400))) && !commands.slice(at).some(isWork)) return probe;
  // With output, the code may be that of a program after the probe, or of one that kept it from running.
  const decides = (one: Command, n: number) => isWork(one) && (n > at || commands[n + 1]?.joint === "&&");
  return commands.some(decides) ? undefined : probe;
}

/** The script on one line, with files in place of the text that is written to them. */
function attemptOf(commands: Command[]): string {
  const shown = commands.filter(({ program }) => program !== "cd");
  const parts = shown.map((command, at) => {
    const words = isPatcher(command) ? filesOfCommand(command).map(({ path }) => path) : command.args;
    const quoted = words.map((word) => (/[\s|;&]/.test(word) ? `'${word}'` : word));
    const outputs = command.outputs.map(({ path }) => `> ${path}`);
    return [at > 0 ? command.joint : "", command.program, ...quoted, ...outputs].join(" ").trim();
  });
  const folder = commands.at(-1)?.folder;
  return `\`${oneLine(parts.join(" "), 120)}\`${folder ? ` in ${folder}` : ""}`;
}
