import { type ImportedConversation, readImportFile } from "../archive/import-file.js";
import { loadSettings } from "../config/load.js";
import type { ModelRef, Settings } from "../config/settings.js";
import { InputError } from "../errors.js";
import { costOf, NOMINAL_PRICE, priceOf } from "../models/prices.js";
import { Answerer } from "../replay/answerer.js";
import { answerAll, scoreAnswers, type Way } from "../replay/answers.js";
import { budgetsIn, checkedBudget, usualBudgets } from "../replay/budgets.js";
import { Journal } from "../replay/journal.js";
import type { Part } from "../replay/meter.js";
import { questionPrompts } from "../replay/question-prompts.js";
import { evidenceInView, type Question, readQuestions, sample } from "../replay/questions.js";
import { type Recording, recordingOf } from "../replay/recording.js";
import { replay, roomIn } from "../replay/replay.js";
import { SummaryClient } from "../replay/summary-client.js";
import { configuredModel, routeModel } from "../upstream/target.js";
import type { Options } from "./options.js";
import { describe, type Report, showNote, showProgress, WAY_NAMES } from "./replay-report.js";
import { describeSweep, type Sweep } from "./sweep-report.js";
import { figure, show } from "./table.js";

type ReplayFlags = Options & {
  model?: string;
  questions?: number;
  mockSummaries?: boolean;
  sweep?: boolean;
  budgets?: string;
};

/** A file that has been read, and the window to play it in. */
interface Material {
  imported: ImportedConversation;
  recording: Recording;
  inFile: Question[];
  window: number;
}

const USUAL_WINDOW = 32_768;
const LONGEST_ANSWER = 8192;

export async function replayFile(file: string, options: ReplayFlags): Promise<void> {
  // An exit, unlike death by a signal, lets the sandbox remove its store.
  process.once("SIGINT", () => process.exit(130)).once("SIGTERM", () => process.exit(143));
  const settings = loadSettings({ flags: options });
  const window = settings.contextWindow ?? USUAL_WINDOW;
  const sweeps = options.sweep || options.budgets !== undefined;
  if (sweeps && options.upstream !== undefined)
    throw new InputError(
      "A sweep calls no model, so it takes no --upstream. To try one budget with a model, use --context-budget.",
    );
  if (options.contextBudget !== undefined) checkedBudget(Number(settings.contextBudget), window);
  const listed = options.budgets === undefined ? undefined : budgetsIn(options.budgets, window);
  const material = await read(file, options, window);
  if (sweeps) {
    const swept = await sweep(material, settings, options, listed ?? usualBudgets(material.recording, window));
    return show(options, swept, describeSweep(swept));
  }
  const report = await measure(material, settings, options);
  show(options, report, describe(report));
  if (report.answers && report.answers.graded < report.answers.results.length) process.exitCode = 1;
}

async function read(file: string, options: ReplayFlags, window: number): Promise<Material> {
  const imported = await readImportFile(file);
  const recording = await recordingOf(imported);
  const inFile = readQuestions(imported.questions, [...recording.system, ...recording.history]);
  if (options.questions && inFile.length === 0)
    throw new InputError(`${file} has no questions for --questions to take.`);
  return { imported, recording, inFile, window };
}

/** Plays the file with no budget, with each of these, and with that of the settings. */
async function sweep(material: Material, settings: Settings, options: ReplayFlags, budgets: number[]): Promise<Sweep> {
  const { window } = material;
  const playWith = (contextBudget: number | undefined, name: string) =>
    measure(material, { ...settings, contextBudget }, options, `${name}: turn`);
  const reports: Sweep["sweep"] = [await playWith(undefined, "no budget")];
  const all = [...budgets, settings.contextBudget ?? window].filter((budget) => budget < window);
  for (const budget of new Set(all.sort((a, b) => b - a))) reports.push(await playWith(budget, figure(budget)));
  return { window, sweep: reports };
}

async function measure(material: Material, settings: Settings, options: ReplayFlags, unit = "turn"): Promise<Report> {
  const { imported, recording, inFile, window } = material;
  const questions = sample(inFile, options.questions);

  const name = options.model || imported.model;
  const model = name ? routeModel(settings.routes, name) : settings.routes.primary;
  const price = (model && priceOf(model)) ?? NOMINAL_PRICE;
  const cap = Math.min(Math.floor(window / 4), LONGEST_ANSWER);
  const prompts = await questionPrompts(recording, questions, roomIn(window, settings, cap));

  // Only the flag brings in a real model, so that no variable or config makes a replay spend money.
  const real = options.upstream !== undefined;
  if (real && questions.length > 0 && !model)
    throw new InputError("--upstream needs a model to answer the questions. Name one with --model.");
  const summariser = real && !options.mockSummaries ? realSummariser(settings, options.model, model) : undefined;
  const own = withModels(settings, summariser, real ? realEmbedder(settings) : undefined);
  const play = async (client?: SummaryClient) => {
    const onTurn = (done: number, total: number) => showProgress(unit, done, total);
    const asking = { ...prompts, cap };
    const played = await replay(recording, own, { window, price, asking, client, onTurn });
    if (played.byWords > 0)
      showNote(
        `The embedding model failed or was late, so ${played.byWords} of Pleat's searches went by words alone. \`pleat doctor\` checks it.`,
      );
    const inView = {
      pleat: evidenceInView(questions, played.views),
      dropOldest: evidenceInView(questions, prompts.dropOldest),
    };
    const asked = { inFile: inFile.length, asked: questions.length, evidenceInView: inView };
    const report = { ...played.card, summariser: summariser?.model ?? null, price };
    return { ...played, report: { ...report, ...(questions.length > 0 && { questions: asked }) } };
  };
  if (!real || !model || questions.length === 0) return (await play()).report;

  const { agents, pleat, plugins } = settings.raw;
  const run = [imported.systemMessages, imported.head, model.upstream.baseUrl, model.model, window];
  const journal = new Journal(settings.dataDir, [run, agents, pleat, plugins]);
  const answerer = new Answerer(settings.routes, withKey(model), journal, { window, cap });
  try {
    await answerer.checkWindow();
    showNote(`Finished calls are kept in ${journal.path}. If this run stops, the same command goes on from there.`);
    // The shortest prompts go first, which shows a wrong key or name before much is paid.
    const evidenceOnly = await ask(answerer, questions, "evidenceOnly", prompts.evidenceOnly);
    const dropOldest = await ask(answerer, questions, "dropOldest", prompts.dropOldest);
    const { report, views, summaries } = await play(summariser && new SummaryClient(journal));
    const outcomes = { evidenceOnly, dropOldest, pleat: await ask(answerer, questions, "pleat", views) };
    const spent = { read: summaries.input, cached: 0, written: summaries.output };
    const summaryCost = summariser ? costOf(priceOf(summariser) ?? price, spent) : 0;
    const answers = scoreAnswers(questions, outcomes, price);
    return { ...report, answers: { model: model.model, journal: journal.path, summaryCost, ...answers } };
  } finally {
    await answerer.close();
  }
}

function ask(answerer: Answerer, questions: readonly Question[], way: Way, prompts: readonly (readonly Part[])[]) {
  const unit = `${WAY_NAMES[way]}: answer`;
  showProgress(unit, 0, questions.length);
  return answerAll(answerer, questions, prompts, (done, { number }, outcome) => {
    if ("failure" in outcome) showNote(`Question ${number} failed (${WAY_NAMES[way]}): ${outcome.failure}`);
    showProgress(unit, done, questions.length);
  });
}

function withModels(settings: Settings, model: ModelRef | undefined, embeddingModel: ModelRef | undefined): Settings {
  const { memoryFlush } = settings.compaction;
  const compaction = { ...settings.compaction, model, memoryFlush: memoryFlush && { ...memoryFlush, model } };
  return { ...settings, compaction, embeddingModel };
}

function realEmbedder({ routes, embeddingModel }: Settings): ModelRef | undefined {
  const ref = embeddingModel ? configuredModel(routes, routes.default, embeddingModel) : undefined;
  // The key in the environment is for --upstream, and no other host gets it.
  return ref?.upstream === routes.default ? withKey(ref) : ref;
}

function realSummariser(
  { routes, compaction }: Settings,
  flag: string | undefined,
  model: ModelRef | undefined,
): ModelRef {
  const configured = typeof compaction.model === "string" ? routeModel(routes, compaction.model) : compaction.model;
  const chosen = flag ? model : (configured ?? model);
  if (!chosen) throw new InputError("--upstream needs a model to write the summaries. Name one with --model.");
  return withKey(chosen);
}

function withKey({ model, upstream }: ModelRef): ModelRef {
  const apiKey = upstream.apiKey ?? process.env.PLEAT_API_KEY ?? process.env[upstream.provider?.keyVariable ?? ""];
  return { model, upstream: { ...upstream, apiKey } };
}
