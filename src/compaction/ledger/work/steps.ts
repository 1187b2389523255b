import type { History, Message, ToolCall } from "../../../history/message.js";
import { examplesEnd, isFromApp, splitByOrigin } from "../../../history/origins.js";
import { outcomeOf } from "../../../history/outcomes.js";
import { pairResults } from "../../../history/pairs.js";
import { headAndEnd } from "../../../history/text.js";
import { type Call, callsOf, editBlocks, fencedCalls, field, READ_CHARS, scalar, taggedCalls } from "./calls.js";

/** A call with its result, where that is known. */
export interface Step extends Call {
  result: string | undefined;
}

/** What the assistant said and did in one message. */
export interface Move {
  said: string;
  steps: Step[];
}

const STILL_RUNNING = /^\w+ running with \w+ ID (\w{1,40})$/m;
const MOST_RUNNING = 20;

export function* movesOf(history: History): Generator<Move> {
  const results = new Map<ToolCall, string | undefined>();
  for (const [index, { call }] of pairResults(history)) results.set(call, history[index]?.text);
  const start = examplesEnd(history);
  const running = new Map<string, Call>();

  /** A long command ends in the result of a later call, which polls for it by an id. */
  const followed = (step: Step): Step => {
    const call = running.get(scalar(field(step.input, /^(?:session|cell) id$/))) ?? step;
    const id = STILL_RUNNING.exec(step.result?.slice(0, 200) ?? "")?.[1];
    if (running.size > MOST_RUNNING) running.clear();
    if (id) running.set(id, call);
    return { ...call, result: id ? undefined : step.result };
  };

  for (const [index, message] of history.entries()) {
    if (message.role !== "assistant" || index < start || isFromApp(message)) continue;
    const said = withoutThinking(headAndEnd(message.text, READ_CHARS));
    const steps = message.calls.flatMap((call) => paired(callsOf(call), [results.get(call) ?? []].flat()));
    yield steps.length > 0 ? { said, steps: steps.map(followed) } : moveInText(said, history[index + 1]);
  }
}

const withoutThinking = (reply: string) => reply.replace(/<(think(?:ing)?)>[\s\S]*?(?:<\/\1>|$)/g, "");

/** Where several calls share one result that cannot be split among them, it is taken for the last one's. */
function paired(calls: Call[], results: string[]): Step[] {
  const whole = results.length > 0 ? results.join("\n") : undefined;
  const splits = () => [results, whole?.match(/^\{.*\}$/gm), whole?.split(/(?<=<\/tool_\w{1,10}>)\s*(?=<tool_)/)];
  const own = calls.length > 1 ? splits().find((parts) => parts?.length === calls.length) : undefined;
  return calls.map((call, at) => ({ ...call, result: own?.[at] ?? (at === calls.length - 1 ? whole : undefined) }));
}

const EDITS_REFUSED = /^.{0,60}\bfailed to match.{0,100}/i;

/** Tags and fenced blocks in a reply may be mere examples. They are calls where the next message answers them. */
function moveInText(reply: string, next: Message | undefined): Move {
  const { calls, said } = taggedCalls(reply);
  const edits = calls.length > 0 ? [] : editBlocks(reply);
  if (edits.length > 0) return { said, steps: editSteps(edits, next?.text ?? "") };
  // The answer lies past the cut, and a checkpoint may not depend on it.
  if (!next) return { said, steps: paired(calls, []) };
  const made = calls.length > 0 ? calls : fencedCalls(reply);
  const results = made.length > 0 ? resultsIn(next) : [];
  return results.length > 0 ? { said, steps: paired(made, results) } : { said: reply, steps: [] };
}

/** Edit blocks are applied in silence. A complaint names the files of those that were not. */
function editSteps(edits: Call[], answer: string): Step[] {
  const complaint = EDITS_REFUSED.exec(answer)?.[0];
  const named = edits.filter(({ input }) => answer.includes(String(input.path)));
  const refused = complaint ? (named.length > 0 ? named : edits) : [];
  return edits.map((edit) => ({ ...edit, result: refused.includes(edit) ? `Failed: ${complaint}` : "" }));
}

function resultsIn(message: Message): string[] {
  const results = splitByOrigin(message).flatMap(({ origin, text }) => (origin === "tool" ? text : []));
  if (results.length > 0 || message.role !== "user") return results;
  return outcomeOf(message.text).code === undefined ? [] : [message.text];
}
