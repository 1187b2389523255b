import { readImportFile } from "../archive/import-file.js";
import { loadSettings } from "../config/load.js";
import type { ModelRef, Price, Settings } from "../config/settings.js";
import { InputError } from "../errors.js";
import { NOMINAL_PRICE, priceOf } from "../models/prices.js";
import { replay, type Scorecard } from "../replay/replay.js";
import type { Score } from "../replay/tally.js";
import { routeModel } from "../upstream/target.js";
import type { Options } from "./options.js";
import { bar, figure, show, table } from "./table.js";

const USUAL_WINDOW = 32_768;

export async function replayFile(file: string, options: Options & { model?: string }): Promise<void> {
  const settings = loadSettings({ flags: options });
  const imported = await readImportFile(file);
  const name = options.model || imported.model;
  const model = name ? routeModel(settings.routes, name) : settings.routes.primary;
  const window = settings.contextWindow ?? USUAL_WINDOW;
  const price = (model && priceOf(model)) ?? NOMINAL_PRICE;

  // Only the flag brings in a real model, so that no variable or config makes a replay spend money.
  const summariser = options.upstream === undefined ? undefined : realSummariser(settings, options.model, model);
  const { memoryFlush } = settings.compaction;
  const compaction = {
    ...settings.compaction,
    model: summariser,
    memoryFlush: memoryFlush && { ...memoryFlush, model: summariser },
  };
  const card = await replay(imported, { ...settings, compaction }, { window, price, onTurn: showProgress });
  show(options, { ...card, summariser: summariser?.model ?? null, price }, describe(card, price, summariser));
}

function realSummariser(
  { routes, compaction }: Settings,
  flag: string | undefined,
  model: ModelRef | undefined,
): ModelRef {
  const configured = typeof compaction.model === "string" ? routeModel(routes, compaction.model) : compaction.model;
  const chosen = flag ? model : (configured ?? model);
  if (!chosen) throw new InputError("--upstream needs a model to write the summaries. Name one with --model.");
  const { apiKey, provider } = chosen.upstream;
  const key = apiKey ?? process.env.PLEAT_API_KEY ?? process.env[provider?.keyVariable ?? ""];
  return { ...chosen, upstream: { ...chosen.upstream, apiKey: key } };
}

/** On standard error, which leaves the scorecard alone in a pipe. A log gets ten lines. */
function showProgress(done: number, total: number): void {
  const line = `${bar(done / total, 30)} turn ${done} of ${total}`;
  if (process.stderr.isTTY) process.stderr.write(done === total ? "\r\x1b[K" : `\r${line}`);
  else if (Math.floor((done * 10) / total) > Math.floor(((done - 1) * 10) / total)) console.error(line);
}

function describe(card: Scorecard, price: Price, summariser: ModelRef | undefined): string {
  const percent = (share: number | null) => (share === null ? "-" : `${(share * 100).toFixed(1)}%`);
  const measures: [string, (score: Score) => string][] = [
    ["Failed turns", (score) => figure(score.failedTurns)],
    [`Identifiers kept, of ${figure(card.pleat.identifiers.needed)}`, (score) => percent(score.identifiers.share)],
    ["Tokens sent", (score) => figure(score.tokensSent)],
    ["Summary tokens", (score) => figure(score.summaryTokens)],
    ["Cacheable share", (score) => percent(score.cacheableShare)],
    ["Cost net of prompt caching", (score) => `$${score.cost.toFixed(score.cost < 1 ? 4 : 2)}`],
    ["Turns that waited", (score) => figure(score.turnsWaited)],
  ];
  const rows = measures.map(([name, read]) => [name, ...[card.pleat, card.noProxy, card.dropOldest].map(read)]);
  return [
    `${figure(card.turns)} ${card.turns === 1 ? "turn" : "turns"} in a window of ${figure(card.window)} tokens. Compactions: ${card.compactions}. Degraded turns: ${card.degradedTurns}.`,
    "",
    table([["", "Pleat", "No proxy", "Drop the oldest messages"], ...rows], 1),
    "",
    summariser
      ? `Summaries came from ${summariser.model}, and each was finished before the next turn.`
      : "No model was used: each summary call took two turns and gave empty headings, so code kept what was kept.",
    `Cost is at $${price.input} per million tokens read, $${price.cacheRead} cached and $${price.output} written, as if no turn had failed.`,
  ].join("\n");
}
