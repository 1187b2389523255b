import type { ManualRequest, ManualResult } from "../engine/engine.js";
import type { Command } from "../history/commands.js";
import { tokensBetween } from "../history/message.js";
import { recordGeneration } from "./record.js";
import { reportHeaders, reportOf } from "./report.js";
import type { Prepared, ResponseWriter, Turn } from "./turn.js";

/** As OpenClaw shortens counts: 950, 12.3k, 128k, 1.0m. */
function short(count: number): string {
  if (count >= 999_500) return `${(count / 1e6).toFixed(1)}m`;
  return count >= 1000 ? `${(count / 1000).toFixed(count >= 99_950 ? 0 : 1)}k` : String(Math.round(count));
}

const fill = (used: number, window: number) =>
  `${short(used)}/${short(window)} (${Math.round((used / window) * 100)}%)`;

/** Compacts because the user asked, and notes the result in the conversation. */
export async function compactNow(turn: Turn, request: ManualRequest): Promise<ManualResult> {
  const result = await turn.services.engine.compact(turn, request);
  if (result.outcome === "compacted" && turn.request.command)
    await recordGeneration(turn, result.generation, result.after, result.window);
  return result;
}

/** `/compact`, whose tail depends on whether the config names one. */
export function compactOnCommand(turn: Turn, focus: string | undefined): Promise<ManualResult> {
  return compactNow(turn, { keep: turn.services.settings.compaction.keepsTailOnCommand ? "tail" : "nothing", focus });
}

/** Answers a chat command in the model's place. */
export async function answerCommand(turn: Turn, command: Command, writer: ResponseWriter): Promise<void> {
  const { dialect, fields, history } = turn.request;
  const result = command.name === "compact" ? await compactOnCommand(turn, command.focus) : undefined;
  const prepared = await turn.services.engine.inspect(turn);
  // The new messages before the command are the client's only copy.
  if (turn.call.stored && result?.outcome !== "compacted" && history.length > turn.conversation.head.length)
    await recordGeneration(
      turn,
      prepared.generation,
      Math.round(prepared.size * prepared.budget.ratio),
      prepared.budget.window,
    );
  const text = result ? compactionText(result) : textFor(command, turn, prepared);
  const type = fields.stream ? "text/event-stream" : "application/json";
  writer.head(200, {
    "content-type": `${type}; charset=utf-8`,
    ...reportHeaders(turn, { ...reportOf(turn, prepared, undefined), sent: 0 }),
  });
  writer.end(dialect.completion(text, fields));
}

function compactionText(result: ManualResult): string {
  if (result.outcome !== "compacted")
    return `⚙️ Compaction ${result.outcome}: ${result.reason} • Context ${fill(result.before, result.window)}`;
  const caveat = result.digest ? "\nThe summary model gave no summary, so extracts stand in until it does." : "";
  return `⚙️ Compacted (${short(result.before)} → ${short(result.after)}) • Context ${fill(result.after, result.window)}${caveat}`;
}

function textFor({ name }: Command, { request, conversation }: Turn, prepared: Prepared): string {
  if (name === "new") return "✅ New session started.";
  if (name === "reset") return "✅ Session reset.";
  const { size, budget, limits, checkpoint, generation, view } = prepared;
  const tokens = (estimate: number) => short(estimate * budget.ratio);
  const context = `📚 Context: ${fill(size * budget.ratio, budget.window)}`;
  if (name === "status")
    return `${context} · 🧹 Compactions: ${generation}\nModel: ${request.fields.model} · Conversation: ${conversation.id}`;
  return [
    context,
    `- System prompt: ${tokens(request.systemTokens)}`,
    `- Tools: ${tokens(request.toolTokens)}`,
    ...(checkpoint
      ? [`- Checkpoint (${checkpoint.kind} of ${checkpoint.cut} messages): ${tokens(checkpoint.tokens)}`]
      : []),
    `- Messages in view (${view.tail.length}): ${tokens(size - budget.fixed - (checkpoint?.tokens ?? 0))}`,
    `- Whole history (${request.history.length} messages): ${tokens(tokensBetween(request.history, 0))}`,
    `- Compacts at ${tokens(budget.trigger)}. The window's source: ${limits.source}.`,
  ].join("\n");
}
