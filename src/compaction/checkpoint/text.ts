import { inert, recordText, SPEAKERS } from "../../context/markup.js";
import type { Checkpoint, CheckpointPart } from "../../history/checkpoint.js";
import type { CountedHistory, History } from "../../history/message.js";
import { bySpeaker, isFromPerson, wordsOf } from "../../history/origins.js";
import { clipText, oneLine } from "../../history/text.js";
import { type Count, countOne, type EstimatedTokens } from "../../history/tokens.js";
import { requestAt } from "../../history/turns.js";
import type { Ledger } from "../ledger/ledger.js";
import type { Statement } from "../ledger/statements.js";
import { continuedBy, openRequest, repeatedFrame } from "./asked.js";
import { bytes, fillSections, identifierSection, listSection, proseSection, type Section } from "./sections.js";
import { workingStateSections } from "./working-state.js";

export interface CheckpointInput {
  history: CountedHistory;
  cut: number;
  summary: string;
  /** The digest covers the messages from here to the cut. */
  digestFrom: number;
  /** How many of the last folded turns are quoted. */
  recentTurns: number;
  notes: readonly string[];
  ledger: Ledger;
  /** For the record, and for the user message of a split turn beside it. */
  allowance: EstimatedTokens;
  requestAllowance: EstimatedTokens;
}

const BYTES_PER_TOKEN = 3.6;
const MOST_FACT_BYTES = 8000;
/** A long chat has more facts than any room. These are sent unasked, so the rest of the room is left to recall. */
const MOST_FACT_SHARE = 0.5;
const NOTES_HEADING = "## Notes";
const RULES_HEADING = "The user's standing rules, word for word and oldest first. A later one replaces an earlier one:";

/** The text that replaces the folded messages. */
export async function checkpointText(
  input: CheckpointInput,
  count: Count,
): Promise<Pick<Checkpoint, "text" | "tokens" | "parts">> {
  const asked = requestAt(input.history, input.cut);
  const request = openRequest(input.history, asked, input.requestAllowance);
  const sections = sectionsOf(input, asked);
  const render = async (room: number) => {
    const filled = fillSections(sections, room - bytes(recordText([])));
    const text = recordText(filled.map((part) => part.text));
    return { filled, text, tokens: await countOne(count, text) };
  };
  // Bytes per token depend on the text, so the first rendering serves to measure them.
  let record = await render(input.allowance * BYTES_PER_TOKEN);
  for (let pass = 0; pass < 3 && (pass === 0 || record.tokens > input.allowance); pass++) {
    record = await render((input.allowance * bytes(record.text) * (0.98 - pass * 0.05)) / record.tokens);
  }
  const text = request ? `${record.text}\n\n${request}` : record.text;
  const parts = record.filled.map(({ section: { kind }, text: own }): CheckpointPart => {
    const from = text.indexOf(own);
    return [kind ?? "ledger", from + (kind === "notes" ? NOTES_HEADING.length + 1 : 0), from + own.length];
  });
  if (!request) return { text, tokens: record.tokens, parts };
  parts.push(["ledger", text.length - request.length, text.length]);
  return { text, tokens: record.tokens + (await countOne(count, request)), parts };
}

function sectionsOf(input: CheckpointInput, asked: readonly number[]): Section[] {
  const { history, cut, ledger, digestFrom } = input;
  const [opening, repeated] = [history[ledger.task], repeatedFrame(history, cut)];
  const task =
    opening && !asked.includes(ledger.task)
      ? repeated.reduce((words, frame) => words.replace(frame, ""), wordsOf(opening))
      : "";
  const continued = continuedBy(history, asked);
  const before = continued === ledger.task ? undefined : history[continued ?? -1];
  const quoted = (statements: Statement[]) =>
    statements
      .filter(({ index, text }) => !asked.includes(index) && !repeated.some((frame) => frame.includes(text)))
      .map(({ text, order, index }) => ({ text: inert(text), order, once: index === ledger.task }));
  const notes = input.notes.map((text, order) => ({ text: inert(text), order })).reverse();
  const recentFrom = turnsBack(history, asked[0] ?? cut, input.recentTurns);
  const recent = extracts(history, recentFrom, cut, asked, 600).slice(0, input.recentTurns * 2);
  const unsummarised = extracts(history, digestFrom, cut, asked, 200);
  const factBytes = Math.min(MOST_FACT_BYTES, input.allowance * BYTES_PER_TOKEN * MOST_FACT_SHARE);
  return [
    taskSection(4, repeated.length > 0 ? task.trim() : task),
    listSection(
      1,
      ["## Text that came with every user message"],
      repeated.map((text) => ({ text: inert(text) })),
    ),
    listSection(
      4,
      ["## What the user had asked before the request below"],
      before ? [{ text: inert(oneLine(wordsOf(before), 600)) }] : [],
    ),
    { ...proseSection(8, inert(input.summary)), kind: "summary" },
    { ...listSection(2, [NOTES_HEADING], notes), kind: "notes" },
    listSection(5, ["## Other things that the user said"], quoted(ledger.facts), factBytes),
    digestFrom < cut
      ? listSection(2.5, ["## Extracts from messages that have no summary"], unsummarised, MOST_FACT_BYTES / 2)
      : listSection(1, ["## Recent turns preserved verbatim"], recent),
    ...workingStateSections(ledger),
    identifierSection(14, "## Identifiers seen (data)", ledger.identifiers),
    listSection(7, [`${RULES_HEADING}\n<user-rules>`, "</user-rules>"], quoted(ledger.rules)),
  ];
}

function taskSection(weight: number, task: string): Section {
  const frame = (text: string) =>
    `The user's opening message. What it asks for may be done by now:\n<user-task>\n${inert(text)}\n</user-task>`;
  return {
    weight,
    fill(room) {
      const share = (room - bytes(frame(""))) / bytes(task);
      if (task === "" || share * task.length < Math.min(task.length, 120)) return "";
      return frame(share >= 1 ? task : clipText(task, task.length * share - 70));
    },
  };
}

function turnsBack(history: History, end: number, turns: number): number {
  const starts = history.slice(0, end).flatMap((message, index) => (isFromPerson(message) ? [index] : []));
  return starts.at(-turns) ?? 0;
}

const MOST_EXTRACTS = 24;

/** The opening of what the user and the assistant said, newest first. Tool output is left to the ledger. */
function extracts(
  history: History,
  from: number,
  to: number,
  asked: readonly number[],
  length: number,
): { text: string; order: number }[] {
  const lines: { text: string; order: number }[] = [];
  for (let order = to - 1; order >= from && lines.length < MOST_EXTRACTS; order--) {
    const message = history[order];
    if (!message || asked.includes(order)) continue;
    const said = isFromPerson(message) ? { role: "user" as const, text: wordsOf(message) } : bySpeaker(message)[0];
    if (!said || said.role === "tool" || said.text.trim() === "") continue;
    lines.push({ text: `${SPEAKERS[said.role]}: ${inert(oneLine(said.text, length))}`, order });
  }
  return lines;
}
