// What the person asks, and what the model does about it.
import { instructions, MODULES, SKILL } from "./project.js";

export const RULE = "Never change the signature of to_cents.";

export const ASKS = [
  `Some invoice totals are a cent below the bank's figure. Find the cause and fix it. ${RULE}`,
  "Thanks. Now the accountants want a currency column in the report. Which modules would that touch? Add it.",
  "The report opens as one column in their spreadsheet, see screenshot.png. Could you sort that out?",
];

export const EDITS = [
  { path: "billing/money.py", from: "    return int(amount * 100)", to: "    return round(amount * 100)" },
  { path: "billing/report.py", from: 'HEADER = "number,total"', to: 'HEADER = "number,total,currency"' },
  { path: "billing/report.py", from: 'SEPARATOR = ","', to: 'SEPARATOR = ";"' },
];

export const ERRAND = "Read the retail invoice module, and say how it rounds.";

export const CHECK = "python3 check_totals.py";

/** Each has an item that no other has, so an older one cannot pass for it. */
export const PLANS = [
  { done: [], open: ["Reproduce the missing cent", "Read the retail modules for other rounding", "Fix the cause"] },
  { done: ["Reproduce the missing cent"], open: ["Make to_cents round to the nearest", "Run the totals check again"] },
  { done: ["Make to_cents round to the nearest"], open: ["Look for currencies in trade", "Extend the report header"] },
  { done: ["Extend the report header"], open: ["See whether export relies on commas", "Switch to semicolons"] },
];

export const checklist = ({ done, open }) =>
  ["My plan:", ...done.map((item) => `- [x] ${item}`), ...open.map((item) => `- [ ] ${item}`)].join("\n");

/** What changes on disk before each run of the app. */
export const changesOf = (instructionsFile: string) => [
  {},
  { [instructionsFile]: instructions(2) },
  { "notes/accountants.txt": "They use a German locale.\n" },
];

/**
 * The task for an app with tools, as one run of the app for each request. A step is one reply of the model's: its
 * `text`, its `call`, and what later views must hold because of it.
 */
export function toolRuns(tools, project: string) {
  const read = (path) => ({ text: "I will read on.", call: tools.read(path, project) });
  const survey = (from, to) => MODULES.slice(from, to).map(read);
  const edit = (at: number) => ({
    text: "I will make the change.",
    call: tools.edit(EDITS[at], project),
    changed: EDITS.slice(0, at + 1).map(({ path }) => path),
  });
  const check = (failing?: string) => ({ text: "I will run the totals check.", call: tools.run(CHECK), failing });
  const plan = (plan) =>
    tools.plan
      ? { text: "I will update my list.", call: tools.plan(plan), plan }
      : { text: `Before going on:\n\n${checklist(plan)}`, call: tools.run("git status --short"), plan };
  const skill = tools.skill ? [{ text: "I will load a skill.", call: tools.skill(SKILL.name), skill: SKILL }] : [];
  const look = tools.look ? [{ text: "I will look at the picture.", call: tools.look("screenshot.png", project) }] : [];
  const errand = [read(MODULES[0]), { text: "It leaves that to to_cents." }].map((step) => ({
    ...step,
    delegated: true,
  }));
  const delegate = tools.delegate ? [{ text: "I will ask a subagent.", call: tools.delegate(ERRAND) }, ...errand] : [];
  const steps = [
    [
      ...[...skill, plan(PLANS[0]), check(CHECK), ...survey(0, 14), plan(PLANS[1])],
      ...[read(EDITS[0].path), edit(0), ...survey(14, 18), check()],
      { text: "to_cents cut off the fraction. It now rounds, and the check passes." },
    ],
    [
      ...[plan(PLANS[2]), ...survey(9, 23), ...delegate, read(EDITS[1].path), edit(1)],
      { text: "Only the report needed it. Its header now has the currency." },
    ],
    [
      ...[...look, plan(PLANS[3]), ...survey(13, 27), read(EDITS[2].path), edit(2)],
      { text: "The report now separates its columns with semicolons." },
    ],
  ];
  return ASKS.map((ask, at) => ({ typed: ask, steps: steps[at].map((step) => ({ ...step, ask })) }));
}
