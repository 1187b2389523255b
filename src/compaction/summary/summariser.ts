import type { Logger } from "pino";
import type { CompactionSettings } from "../../config/settings.js";
import { clipText } from "../../history/text.js";
import { type Count, countOne } from "../../history/tokens.js";
import type { Models } from "../../models/models.js";
import type { Target } from "../../upstream/target.js";
import type { CompactionRequest, JobContext, Progress } from "../request.js";
import { type Flaw, flawOf, imitates, mend, saysSomething } from "./audit.js";
import { type ChunkPrompt, ChunkSizer, TranscriptChunker } from "./chunks.js";
import type { ModelCaller } from "./model-caller.js";
import { COMPLAINTS, SUMMARY_ROLE, summaryRequest, summaryRules } from "./prompts.js";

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
type Draft = { text: string; flaw: Flaw | undefined; take(): void };

const LONGEST_SUMMARY = 2500;
const WORDS_PER_TOKEN = 0.55;

/** Gets the prose of a checkpoint: from the plugin, else from each model in turn. */
export class Summariser {
  constructor(
    private readonly deps: Deps,
    private readonly settings: CompactionSettings,
  ) {}

  /** Gets as far as it can. `keep` is told of each finished chunk but the last. */
  async summarise(
    request: CompactionRequest,
    start: Progress,
    context: JobContext,
    keep: (progress: Progress) => Promise<void>,
  ): Promise<Progress> {
    if (start.summarised >= request.cut) return start;
    const provided = await this.deps.plugin?.(request, start, context.signal);
    if (provided) return { summary: provided, summarised: request.cut };

    let progress = start;
    for (const target of request.summarisers) {
      const reader = { purpose: "summary", target, system: SUMMARY_ROLE, signal: context.signal } as const;
      const sizer = new ChunkSizer(this.deps, request, context, reader);
      const chunker = new TranscriptChunker(request.history, progress.summarised, request.cut);
      let summary: string | undefined = progress.summary;
      while (!chunker.done && summary !== undefined) {
        const previous: string = summary;
        summary = await this.#extend(target, previous, (flaw) => this.#draft(request, sizer, chunker, previous, flaw));
        if (summary === undefined || chunker.position === undefined) continue;
        progress = { summary, summarised: chunker.position };
        if (!chunker.done) await keep(progress);
      }
      if (summary !== undefined) return { summary, summarised: request.cut };
    }
    return progress;
  }

  /** The summary with one more chunk in it, or `undefined` where this model will not give one. */
  async #extend(target: Target, summary: string, write: (lastFlaw?: Flaw) => Promise<Draft | undefined>) {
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
      lastFlaw = flaw;
    }
    if (!usable) return undefined;
    usable.take();
    // Bare headings must not wipe out what earlier calls wrote.
    if (!saysSomething(usable.text) && saysSomething(summary)) return summary;
    return this.settings.mode === "safeguard" ? mend(usable.text) : usable.text;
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
      const aim = Math.min(request.budget.checkpoint * 0.35, LONGEST_SUMMARY, answerRoom / 2);
      const words = Math.max(30, Math.round(aim * WORDS_PER_TOKEN));
      const share = Math.min(1, window / 5 / (await countOne(count, summary)));
      previous = saysSomething(summary) ? clipText(summary, summary.length * share) : "";
      return (transcript) => summaryRequest({ transcript, previous, rules, words, complaint });
    };
    const outcome = await sizer.ask(chunker, prompt, lastFlaw === "cut-off" || lastFlaw === "empty");
    if (outcome.kind === "failed") {
      log.warn({ upstream: sizer.reader.target.upstream.id, cause: outcome.cause }, "summary call failed");
      return undefined;
    }
    const { text, cutOff, chunk, answerRoom } = outcome;
    const [tokens = 0, previousTokens = 0] = await count([text, previous]);
    const found = flawOf(text, { cutOff, tokens, sourceTokens: chunk.tokens + previousTokens, cap: answerRoom });
    const flaw: Flaw | undefined = found === "unstructured" && imitates(text, chunk.text) ? "imitation" : found;
    return { text, flaw, take: chunk.take };
  }
}
