import { LRUCache } from "lru-cache";
import type { Logger } from "pino";
import type { CompactionSettings } from "../../config/settings.js";
import { clipText } from "../../history/text.js";
import type { Models } from "../../models/models.js";
import { type Count, countOne } from "../../tokens/counter.js";
import { modelKey } from "../../upstream/target.js";
import type { CompactionRequest, Progress } from "../request.js";
import { type Flaw, flawOf, imitates, mend, saysSomething } from "./audit.js";
import { ChunkSizer, TranscriptChunker } from "./chunks.js";
import type { JobContext, ModelCaller } from "./model-caller.js";
import { COMPLAINTS, SUMMARY_ROLE, summaryRequest, summaryRules } from "./prompts.js";

/** A plugin's summary of the messages from `progress` to the cut, or `undefined` where it has none. */
export type PluginSummariser = (
  request: CompactionRequest,
  progress: Progress,
  signal: AbortSignal,
) => Promise<string | undefined>;

interface Deps {
  modelCaller: ModelCaller;
  models: Models;
  count: Count;
  log: Logger;
  plugin: PluginSummariser | undefined;
}

/** One model at work on an order's messages. */
interface Stretch {
  request: CompactionRequest;
  sizer: ChunkSizer;
  chunker: TranscriptChunker;
  context: JobContext;
}

/** A model's answer for the next chunk. `take` moves past that chunk. */
interface Attempt {
  text: string;
  flaw: Flaw | undefined;
  take(): void;
}

const LONGEST_SUMMARY = 2500;
const WORDS_PER_TOKEN = 0.55;

/** Gets the prose of a checkpoint: from the plugin, else from each model in turn. */
export class Summariser {
  /** Models that stayed unstructured when told so. Asking them again only doubles the cost. */
  readonly #ignoresHeadings = new LRUCache<string, true>({ max: 10_000, ttl: 3_600_000 });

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
      const sizer = new ChunkSizer(this.deps.models, request, target);
      const chunker = new TranscriptChunker(request.history, progress.summarised, request.cut);
      let summary: string | undefined = progress.summary;
      while (!chunker.done && summary !== undefined) {
        summary = await this.#nextChunk({ request, sizer, chunker, context }, summary);
        if (summary === undefined || chunker.position === undefined) continue;
        progress = { summary, summarised: chunker.position };
        if (!chunker.done) await keep(progress);
      }
      if (summary !== undefined) return { summary, summarised: request.cut };
    }
    return progress;
  }

  /** The summary with one more chunk in it, or `undefined` where this model will not give one. */
  async #nextChunk(stretch: Stretch, summary: string): Promise<string | undefined> {
    const { target } = stretch.sizer;
    let last: Attempt | undefined;
    let usable: Attempt | undefined;
    for (let regenerations = 0; regenerations <= this.settings.regenerations; regenerations++) {
      const attempt = await this.#attempt(stretch, summary, last?.flaw);
      if (!attempt) break;
      const { flaw } = attempt;
      if (flaw === undefined || flaw === "unstructured") usable = attempt;
      if (flaw && last?.flaw === "unstructured") this.#ignoresHeadings.set(modelKey(target), true);
      if (flaw === undefined || (flaw === "unstructured" && this.#ignoresHeadings.has(modelKey(target)))) break;
      this.deps.log.info({ upstream: target.upstream.id, flaw }, "summary failed the audit");
      last = attempt;
    }
    if (!usable) return undefined;
    usable.take();
    // Bare headings must not wipe out what earlier calls wrote.
    if (!saysSomething(usable.text) && saysSomething(summary)) return summary;
    return this.settings.mode === "safeguard" ? mend(usable.text) : usable.text;
  }

  /** One audited answer, with the chunk made smaller for as long as the model refuses its size. */
  async #attempt(stretch: Stretch, summary: string, complaint: Flaw | undefined): Promise<Attempt | undefined> {
    const { modelCaller, count, log } = this.deps;
    const { request, sizer, chunker, context } = stretch;
    const { target } = sizer;
    const { limits, window, cap } = await sizer.sizes(complaint === "cut-off" || complaint === "empty");
    const aim = Math.min(request.budget.checkpoint * 0.35, LONGEST_SUMMARY, cap / limits.ratio / 2);
    const share = window / 5 / (await countOne(count, summary));
    const frame = {
      previous: saysSomething(summary) ? clipText(summary, summary.length * Math.min(1, share)) : "",
      rules: summaryRules(this.settings, request.focus),
      words: Math.max(30, Math.round(aim * WORDS_PER_TOKEN)),
      complaint: complaint ? COMPLAINTS[complaint] : "",
    };
    const taken =
      (await countOne(count, SUMMARY_ROLE + summaryRequest({ ...frame, transcript: "" }))) + cap / limits.ratio;
    const room = sizer.room(window, taken);
    if (room === undefined) return undefined;

    const chunk = chunker.peek(room);
    const user = summaryRequest({ ...frame, transcript: chunk.text });
    const outcome = await modelCaller.ask(
      { purpose: "summary", target, limits, dialect: request.dialect, system: SUMMARY_ROLE, user, cap },
      context,
    );
    if (outcome.kind === "overflow" && sizer.refused(taken + chunk.tokens, outcome.explained))
      return this.#attempt(stretch, summary, complaint);
    if (outcome.kind !== "answer") {
      log.warn(
        { upstream: target.upstream.id, cause: outcome.kind === "failed" ? outcome.cause : "overflow" },
        "summary call failed",
      );
      return undefined;
    }

    const { text, cutOff } = outcome;
    const [tokens = 0, previousTokens = 0] = await count([text, frame.previous]);
    const flaw = flawOf(text, { cutOff, tokens, sourceTokens: chunk.tokens + previousTokens, cap: cap / limits.ratio });
    return { text, take: chunk.take, flaw: flaw === "unstructured" && imitates(text, chunk.text) ? "imitation" : flaw };
  }
}
