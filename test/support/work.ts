import { workingStateSections } from "../../src/compaction/checkpoint/working-state.js";
import { workingState } from "../../src/compaction/ledger/work/state.js";
import { textContent } from "../../src/history/message.js";

export const reply = (text: string) => [textContent("assistant", text)];
export const answer = (text: string) => [textContent("user", text)];

/** A call and its result. Arguments that are a string go as they are. */
export function call(name: string, given, result = "Done.") {
  const calls = [{ id: "c", name, arguments: typeof given === "string" ? given : JSON.stringify(given) }];
  return [
    { ...textContent("assistant", ""), calls },
    { ...textContent("tool", result), callId: "c" },
  ];
}

export const shell = (cmd, code = 0, output = "") =>
  call("exec_command", { cmd }, `Wall time: 0.1 seconds\nProcess exited with code ${code}\nOutput:\n${output}`);

/** The working state after these messages, with the plan and the files as the lines that a model would read. */
export async function stateAfter(...messages) {
  const state = await workingState(messages.flat());
  const [heading = "", ...plan] = state.plan ? workingStateSections(state)[0].fill(100_000, "").split("\n") : [];
  const files = state.files.map(({ verb, path }) => `${verb} ${path}`).sort();
  return { ...state, heading, plan: plan.map((line) => line.trim()), files };
}
