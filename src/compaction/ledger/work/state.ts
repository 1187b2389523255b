import type { History } from "../../../history/message.js";
import { outcomeOf } from "../../../history/outcomes.js";
import { detached, oneLine } from "../../../history/text.js";
import { asText } from "../../../json/values.js";
import { paced } from "../../../pace.js";
import { field, jsonOf, wordsOf } from "./calls.js";
import type { Aim, Effect } from "./effect.js";
import type { FileUse } from "./files.js";
import { type Plan, PlanTracker } from "./plan.js";
import { sameFile } from "./shell.js";
import { shellEffect } from "./shell-effect.js";
import { movesOf, type Step } from "./steps.js";
import { toolEffect } from "./tool-effect.js";

/** Where an agent's work stands at the end of a history. Each list is newest first. */
export interface WorkingState {
  plan: Plan | undefined;
  /** Each skill's name, and how it was loaded. */
  skills: string[];
  files: Pick<FileUse, "verb" | "path">[];
  /** Those that no later step got past. */
  failures: string[];
}

type Failure = NonNullable<Effect["failure"]>;

const MOST_FILES = 300;
const MOST_SKILLS = 40;
const MOST_FAILURES = 8;

export async function workingState(history: History): Promise<WorkingState> {
  const plans = new PlanTracker();
  const [changed, read] = [new Map<string, FileUse["verb"]>(), new Map<string, FileUse["verb"]>()];
  const skills = new Map<string, string>();
  let failures: Failure[] = [];
  await paced(movesOf(history), ({ said, steps }) => {
    plans.reply(said);
    for (const step of steps) {
      const effect = effectOf(step);
      plans.step(step, effect);
      for (const { verb, path } of effect.files) setNewest(verb === "read" ? read : changed, path, verb, MOST_FILES);
      for (const [name, how] of skillsLoaded(step, effect)) setNewest(skills, name, how, MOST_SKILLS);
      failures = stillOpen(failures, effect);
    }
  });
  const files: WorkingState["files"] = [];
  for (const [path, verb] of [...read, ...changed].reverse())
    if (!files.some((other) => sameFile(other.path, path))) files.push({ verb, path });
  return {
    plan: plans.plan,
    skills: [...skills].reverse().map(([name, how]) => `${name}: ${how}`),
    files,
    failures: failures.slice(0, MOST_FAILURES).map(({ text }) => text),
  };
}

function effectOf(step: Step): Effect {
  const outcome = outcomeOf(step.result ?? "");
  const effect = shellEffect(step, outcome) ?? toolEffect(step, outcome);
  // Without a result, it is not known to have got past anything.
  return step.result === undefined ? { ...effect, reached: [] } : effect;
}

function setNewest<T>(map: Map<string, T>, key: string, value: T, most: number): void {
  map.delete(key);
  map.set(detached(key), value);
  if (map.size > most) map.delete(map.keys().next().value ?? key);
}

function skillsLoaded({ name, input }: Step, { files, failure }: Effect): [name: string, how: string][] {
  const isLoader = /^(?:.*\b(?:load|use|activate|invoke|get|read|run) )?skills?(?: view| load| tool)?$/.test(
    wordsOf(name),
  );
  const skill = isLoader && !failure ? asText(field(input, /^(?:skill|name|skill name|skill id|id|command)$/)) : "";
  if (skill) return [[oneLine(skill, 80), `${oneLine(name, 60)} ${oneLine(jsonOf(input), 160)}`]];
  return files.flatMap(({ verb, path }) => {
    const [file, folder = path] = path.split(/[\\/]/).reverse();
    return verb === "read" && file?.toUpperCase() === "SKILL.MD" ? [[folder, `read ${path}`]] : [];
  });
}

/** A shell may stay in the folder that an earlier call went to, so no folder is any folder. */
const sameAim = (a: Aim, b: Aim) => a.what === b.what && (a.folder === b.folder || !a.folder || !b.folder);

/** A new failure replaces an older one of the same aims. More are kept than shown, since some will yet be got past. */
function stillOpen(failures: Failure[], { reached, failure }: Effect): Failure[] {
  const settled = failure?.aims ?? reached;
  const open = failures
    .map(({ text, aims }) => ({ text, aims: aims.filter((aim) => !settled.some((other) => sameAim(aim, other))) }))
    .filter(({ aims }) => aims.length > 0);
  return failure ? [{ ...failure, aims: failure.aims.slice(0, 10) }, ...open].slice(0, MOST_FAILURES * 4) : open;
}
