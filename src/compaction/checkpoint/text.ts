import { splitTurnStart } from "../../context/cut.js";
import { inert, recordText, SPEAKERS } from "../../context/markup.js";
import type { Checkpoint, CheckpointPart } from "../../history/checkpoint.js";
import type { CountedHistory, History } from "../../history/message.js";
import { clipText, oneLine } from "../../history/text.js";
import { type Count, countOne, type EstimatedTokens } from "../../history/tokens.js";
import type { Ledger } from "../ledger/ledger.js";
import type { Statement } from "../ledger/statements.js";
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
const NOTES_HEADING = "## Notes";
const RULES_HEADING = "The user's standing rules, word for word and oldest first. A later one replaces an earlier one:";

/** The text that replaces the folded messages. */
export async function checkpointText(
  input: CheckpointInput,
  count: Count,
): Promise<Pick<Checkpoint, "text" | "tokens" | "parts">> {
  const requestAt = splitTurnStart(input.history, input.cut);
  const request = splitTurnRequest(input, requestAt);
  const sections = sectionsOf(input, requestAt);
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

function splitTurnRequest({ history, requestAllowance }: CheckpointInput, index: number): string {
  const message = history[index];
  if (!message) return "";
  const share = requestAllowance / message.tokens;
  const text = share < 1 ? clipText(message.text, message.text.length * share) : message.text;
  const attachments = message.media.map(({ kind }) => `\n[${kind} not shown]`).join("");
  return `The messages after this one work on this request of the user's:\n<user-request>\n${inert(text)}${attachments}\n</user-request>`;
}

function sectionsOf(input: CheckpointInput, requestAt: number): Section[] {
  const { history, cut, ledger, digestFrom } = input;
  const task = ledger.task === requestAt ? "" : (history[ledger.task]?.text ?? "");
  const quoted = (statements: Statement[]) =>
    statements
      .filter(({ index }) => index !== requestAt)
      .map(({ text, order, index }) => ({ text: inert(text), order, once: index === ledger.task }));
  const notes = input.notes.map((text, order) => ({ text: inert(text), order })).reverse();
  const recentFrom = turnsBack(history, requestAt < 0 ? cut : Math.min(cut, requestAt), input.recentTurns);
  const recent = extracts(history, recentFrom, cut, 600).slice(0, input.recentTurns * 2);
  const unsummarised = extracts(history, digestFrom, cut, 200);
  return [
    taskSection(4, task),
    { ...proseSection(8, inert(input.summary)), kind: "summary" },
    { ...listSection(2, [NOTES_HEADING], notes), kind: "notes" },
    listSection(5, ["## Other things that the user said"], quoted(ledger.facts), MOST_FACT_BYTES),
    digestFrom < cut
      ? listSection(2.5, ["## Extracts from messages that have no summary"], unsummarised, MOST_FACT_BYTES / 2)
      : listSection(1, ["## Recent turns preserved verbatim"], recent),
    ...workingStateSections(ledger),
    identifierSection(14, "## Identifiers seen (data)", ledger.identifiers),
    listSection(7, [`${RULES_HEADING}\n<user-rules>`, "</user-rules>"], quoted(ledger.rules)),
  ];
}

function taskSection(weight: number, task: string): Section {
  const frame = (text: string) => `The user's opening message:\n<user-task>\n${inert(text)}\n</user-task>`;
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
  const starts = history.slice(0, end).flatMap((message, index) => (message.role === "user" ? [index] : []));
  return starts.at(-turns) ?? 0;
}

const MOST_EXTRACTS = 24;

/** The opening of what the user and the assistant said, newest first. Tool output is left to the ledger. */
function extracts(history: History, from: number, to: number, length: number): { text: string; order: number }[] {
  const lines: { text: string; order: number }[] = [];
  for (let order = to - 1; order >= from && lines.length < MOST_EXTRACTS; order--) {
    const message = history[order];
    if (!message || message.role === "tool" || message.text.trim() === "" || order === splitTurnStart(history, to))
      continue;
    lines.push({ text: `${SPEAKERS[message.role]}: ${inert(oneLine(message.text, length))}`, order });
  }
  return lines;
}
