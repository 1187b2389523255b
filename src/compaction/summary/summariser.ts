import type { Logger } from "pino";
import type { CompactionSettings } from "../../config/settings.js";
import { clipText } from "../../history/text.js";
import { type Count, countOne } from "../../history/tokens.js";
import type { Models } from "../../models/models.js";
import type { Target } from "../../upstream/target.js";
import {
  type CompactionRequest,
  type JobContext,
  type MaskedRequest,
  type Progress,
  rejectSummary,
} from "../request.js";
import { draftIn, type Flaw, flawOf, isSummary, mend, saysSomething, updated, withoutMusing } from "./audit.js";
import { type ChunkPrompt, ChunkSizer, summaryWords } from "./chunk-sizer.js";
import { TranscriptChunker } from "./chunks.js";
import type { ModelCaller } from "./model-caller.js";
import { COMPLAINTS, SUMMARY_ROLE, summaryRequest, summaryRules } from "./prompts.js";
import { keepsLimits } from "./routing.js";
import { withNewestRules, withRulesCarried } from "./rules.js";

/** A plugin's summary of the messages from `progress` to the cut, or `undefined` where it has none. */
export type PluginSummariser = (
  request: CompactionRequest,
  progress: Progress,
  signal: AbortSignal,
) => Promise<string | undefined>;

type Deps = {
  modelCaller: ModelCaller;
  models: Models;
  count: Count;
  log: Logger;
  plugin: PluginSummariser | undefined;
};

/** A model's answer for the next chunk. `take` moves past that chunk. */
type Draft = { text: string; source: string; flaw: Flaw | undefined; take(): void };

export type Keep = (progress: Progress) => Promise<void>;

/** About a twentieth of the window. */
const RULE_CHARACTERS_PER_TOKEN = 0.2;

/** A summary serves any history that opens with the messages up to its `end`, so it quotes none after them. */
const checked = ({ history, cut, mask }: MaskedRequest, previous: string, update: string, end = cut) =>
  withRulesCarried(previous, mask(update), history.slice(0, end));

/** Gets the prose of a checkpoint: from the plugin, else from each model in turn. */
export class Summariser {
  constructor(
    private readonly deps: Deps,
    private readonly settings: CompactionSettings,
  ) {}

  /** Gets as far as it can. `keep` is told of each finished chunk but the last. */
  async summarise(request: MaskedRequest, start: Progress, context: JobContext, keep: Keep): Promise<Progress> {
    if (start.summarised >= request.cut) return start;
    const provided = await this.deps.plugin?.(request, start, context.signal);
    if (provided) return { summary: await checked(request, start.summary, provided), summarised: request.cut };
    return this.deps.modelCaller.summarising(context, () => this.#askModels(request, start, context, keep));
  }

  async #askModels(request: MaskedRequest, start: Progress, context: JobContext, keep: Keep): Promise<Progress> {
    // The operator chose the first for summaries. A fallback only stands in, and so is held to the request's limits.
    const targets = request.summarisers.filter((target, at) => at === 0 || keepsLimits(request, target));
    let progress = start;
    for (const target of targets) {
      const reader = { purpose: "summary", context, signal: context.signal, target, system: SUMMARY_ROLE } as const;
      const sizer = new ChunkSizer(this.deps, request, reader);
      const chunker = new TranscriptChunker(request.history, progress.summarised, request.cut);
      let summary: string | undefined = progress.summary;
      while (!chunker.done && summary !== undefined) {
        const previous: string = summary;
        summary = await this.#extend(target, previous, context, (flaw) =>
          this.#draft(request, sizer, chunker, previous, flaw),
        );
        summary &&= await checked(request, previous, summary, chunker.position);
        if (summary && this.settings.mode === "safeguard") summary = mend(summary);
        if (summary === undefined || chunker.position === undefined) continue;
        progress = { summary, summarised: chunker.position };
        if (!chunker.done) await keep(progress);
      }
      if (summary !== undefined) return { summary, summarised: request.cut };
    }
    return progress;
  }

  /** The summary with one more chunk in it, or `undefined` where this model will not give one. */
  async #extend(
    target: Target,
    summary: string,
    context: JobContext,
    write: (lastFlaw?: Flaw) => Promise<Draft | undefined>,
  ) {
    const { ignoresHeadings } = this.deps.models.profile(target);
    let lastFlaw: Flaw | undefined;
    let usable: Draft | undefined;
    for (let regenerations = 0; regenerations <= this.settings.regenerations; regenerations++) {
      const draft = await write(lastFlaw);
      if (!draft) break;
      const { flaw } = draft;
      if (flaw === undefined || flaw === "unstructured") usable = draft;
      if (flaw && lastFlaw === "unstructured") ignoresHeadings.set(true);
      if (flaw === undefined || (flaw === "unstructured" && ignoresHeadings.get())) break;
      this.deps.log.info({ upstream: target.upstream.id, flaw }, "summary failed the audit");
      rejectSummary(context, flaw);
      lastFlaw = flaw;
    }
    if (!usable) return undefined;
    usable.take();
    return updated(summary, usable.text, usable.source);
  }

  /** One audited answer. The prompt complains of the `lastFlaw`. */
  async #draft(
    request: CompactionRequest,
    sizer: ChunkSizer,
    chunker: TranscriptChunker,
    summary: string,
    lastFlaw?: Flaw,
  ) {
    const { count, log } = this.deps;
    const [rules, complaint] = [summaryRules(this.settings, request.focus), lastFlaw ? COMPLAINTS[lastFlaw] : ""];
    let previous = "";
    const prompt: ChunkPrompt = async (window, answerRoom) => {
      const words = summaryWords(request.budget, answerRoom);
      // The model needs the rules only to see that one is lifted, so they must not crowd out its prose.
      const shown = withNewestRules(summary, window * RULE_CHARACTERS_PER_TOKEN);
      const share = Math.min(1, window / 5 / (await countOne(count, shown)));
      previous = saysSomething(shown) ? clipText(shown, shown.length * share) : "";
      return (transcript) => summaryRequest({ transcript, previous, rules, words, complaint });
    };
    const outcome = await sizer.ask(chunker, prompt, lastFlaw === "cut-off" || lastFlaw === "empty");
    if (outcome.kind === "failed") {
      log.warn({ upstream: sizer.reader.target.upstream.id, cause: outcome.cause }, "summary call failed");
      return undefined;
    }
    const { cutOff, chunk, answerRoom } = outcome;
    const source = `${previous}\n${chunk.text}`;
    const answer = withoutMusing(outcome.text);
    // Some servers put all that a reasoning model writes into its thinking.
    const text = isSummary(answer, source) ? answer : draftIn(outcome.thinking) || answer;
    const [tokens = 0, previousTokens = 0] = await count([text, previous]);
    const flaw = flawOf(text, source, { cutOff, tokens, sourceTokens: chunk.tokens + previousTokens, cap: answerRoom });
    return { text, source, flaw, take: chunk.take };
  }
}
