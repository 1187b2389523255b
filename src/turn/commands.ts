import type { CompactionSettings } from "../config/settings.js";
import { isBudgeted } from "../context/budget.js";
import { tailOf } from "../context/view.js";
import { type Engine, type ManualResult, modelSize, type Prepared, type TurnState } from "../engine/engine.js";
import type { Command } from "../history/commands.js";
import { tokensBetween } from "../history/message.js";
import type { EstimatedTokens } from "../history/tokens.js";
import type { Turn } from "../request/turn.js";
import type { TurnRecorder } from "./record.js";
import type { ResponseWriter } from "./relay.js";
import { reportHeaders, reportOf } from "./report.js";

/** As OpenClaw shortens counts: 950, 12.3k, 128k, 1.0m. */
function short(count: number): string {
  if (count >= 999_500) return `${(count / 1e6).toFixed(1)}m`;
  return count >= 1000 ? `${(count / 1000).toFixed(count >= 99_950 ? 0 : 1)}k` : String(Math.round(count));
}

const fill = (used: number, window: number) =>
  `${short(used)}/${short(window)} (${Math.round((used / window) * 100)}%)`;

/** Answers chat commands in the model's place. */
export class Commands {
  constructor(
    private readonly engine: Engine,
    private readonly recorder: TurnRecorder,
    private readonly settings: CompactionSettings,
  ) {}

  async answer(turn: Turn, earlier: TurnState, command: Command, writer: ResponseWriter): Promise<void> {
    const { dialect, fields, history } = turn.request;
    const result = command.name === "compact" ? await this.compact(turn, earlier, command.focus) : undefined;
    const prepared = await this.engine.inspect(turn, result?.state ?? earlier);
    // Pleat holds the only copy of the new messages before the command. Failing to store them fails the command.
    const unstored =
      turn.call.stored && result?.outcome !== "compacted" && history.length > turn.conversation.head.length;
    const figures = { generation: prepared.generation, sent: modelSize(prepared), window: prepared.budget.window };
    const state = unstored ? await this.#record(turn, prepared.state, figures) : prepared.state;
    const type = fields.stream ? dialect.framing.contentType : "application/json";
    const headers = reportHeaders(turn, { ...reportOf(turn, prepared, state), sent: 0 });
    writer.head(200, { "content-type": `${type}; charset=utf-8`, ...headers });
    writer.end(dialect.completion(result ? compactionText(result) : textFor(command, turn, prepared), fields));
  }

  /** `/compact`, which keeps a tail only where the config names one. */
  async compact(turn: Turn, state: TurnState, focus: string | undefined): Promise<ManualResult> {
    const keep = this.settings.keepsTailOnCommand ? "tail" : "nothing";
    const result = await this.engine.compact(turn, state, { keep, focus });
    if (result.outcome !== "compacted") return result;
    const { generation, after: sent, window } = result;
    return { ...result, state: await this.#record(turn, result.state, { generation, sent, window }) };
  }

  async #record(turn: Turn, state: TurnState, figures: Parameters<TurnRecorder["command"]>[1]): Promise<TurnState> {
    return (await this.recorder.command(turn, figures)) ? state : { ...state, storeFailed: true };
  }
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
  const { size, budget, limits, checkpoint, generation, view, history, shown, carried } = prepared;
  const tokens = (estimate: EstimatedTokens) => short(estimate * budget.ratio);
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
    ...(carried?.tokens || carried?.outgrown
      ? [
          `- Instructions and attachments kept past the fold: ${tokens(carried.tokens)} of at most ${tokens(budget.carry)}`,
        ]
      : []),
    ...(carried?.outgrown
      ? [
          `- ⚠️ The instructions have outgrown their share of the room: ${carried.outgrown} cut short or left out. Shorten them, or use a larger window.`,
        ]
      : []),
    `- Messages in view (${tailOf(view, shown).length}): ${tokens(size - budget.fixed - (checkpoint?.tokens ?? 0) - (carried?.tokens ?? 0))}`,
    `- Whole history (${history.length} messages): ${tokens(tokensBetween(history, 0))}`,
    `- Compacts at ${tokens(budget.trigger)}${isBudgeted(budget) ? `, for a budget of ${short(budget.workingWindow)}` : ""}. The window's source: ${limits.source}.`,
  ].join("\n");
}
