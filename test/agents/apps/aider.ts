import { MODULES } from "../project.js";
import { ASKS, CHECK, checklist, EDITS, PLANS } from "../task.js";
import { installed } from "../user.js";

const FLAGS = [
  "--model openai/scripted --edit-format diff --restore-chat-history",
  "--yes-always --no-check-update --no-analytics --no-show-model-warnings --no-show-release-notes",
  "--no-pretty --no-fancy-input --no-auto-lint --no-detect-urls --no-gitignore",
  "--read AGENTS.md billing/money.py billing/report.py",
].flatMap((line) => line.split(" "));

const block = ({ path, from, to }) =>
  ["This is the change.\n", path, "```python", "<<<<<<< SEARCH", from, "=======", to, ">>>>>>> REPLACE", "```"].join(
    "\n",
  );

/** It names no file, since aider would add that to the chat and ask again. */
function review(path: string) {
  const name = /\/(\w+)/.exec(path)[1].replace("_", " ");
  const line = (_, at) =>
    `Charge ${at + 1} of the ${name} sums its lines first and converts once, so it loses nothing more.`;
  return { ask: `Is the ${name} code affected as well?`, text: Array.from({ length: 45 }, line).join("\n") };
}

/** aider has no tools, so the person asks for every step, and runs the check. */
const runs = ASKS.map((ask, at) => {
  const steps = [
    { ask, text: `Before going on:\n\n${checklist(PLANS[at + 1])}`, plan: PLANS[at + 1] },
    ...MODULES.slice(at * 9, at * 9 + 9).map(review),
    { ask: `Good, make change number ${at + 1} now.`, text: block(EDITS[at]) },
  ];
  const lines = steps.map((step) => step.ask).toSpliced(1, 0, `/run ${CHECK}`);
  return { typed: `${lines.join("\n")}\n`, steps };
});

export const aider = {
  name: "aider",
  window: 14_000,
  quiet: { LITELLM_LOCAL_MODEL_COST_MAP: "True" },
  setUp: ({ url }) => ({ files: { ".aider.conf.yml": `openai-api-base: ${url}\nopenai-api-key: sk-test\n` } }),
  readsStdin: true,
  command: () => [installed(".cache/venv/bin/python"), "-m", "aider", ...FLAGS],
  isSideCall: (body) => body.messages[0].content.includes("commit messages"),
  // It restores the history from its Markdown log, without the output of commands or its notes on commits.
  rewritesOnResume: true,
  runs,
};
