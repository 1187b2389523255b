import type { Logger } from "pino";
import type { CompactionSettings } from "../../config/settings.js";
import { readingStart } from "../../history/message.js";
import { type Count, countOne, toEstimated } from "../../history/tokens.js";
import type { Models } from "../../models/models.js";
import type { FollowUpQuirks } from "../../models/quirks.js";
import type { CachedPrefix, JobContext, MaskedRequest, Progress } from "../request.js";
import { rejectSummary } from "../request.js";
import { draftIn, type Flaw, flawOf, isSummary, mend, opensSummary, updated, withoutMusing } from "./audit.js";
import { answerTokens, summaryWords, THINKING_ROOM, usableTokens } from "./chunk-sizer.js";
import { TranscriptChunker } from "./chunks.js";
import { type MemoryFlush, notesIn } from "./memory-flush.js";
import type { CallOutcome, ModelCaller } from "./model-caller.js";
import { followUpRequest, summaryRules } from "./prompts.js";
import { asksToReason } from "./reasoning.js";
import { withRulesCarried } from "./rules.js";

type Deps = { modelCaller: ModelCaller; models: Models; flush: MemoryFlush | undefined; count: Count; log: Logger };

/** `notes` is unset where they are another model's to take. */
export type FollowedUp = Progress & { notes: readonly string[] | undefined };

/** After this many failures in a row, a model reads transcripts for an hour. */
const MOST_FAILURES = 2;
/** These say nothing about how the model takes a follow-up. */
const PASSING = /^(?:rate limit|no room|status (?:429|50[1-9]|5[1-9])|AbortError|E[A-Z]+$|UND_)/;
/** A chat template that raises an error gives a 500. */
const REFUSED = /^status (?:400|422|500)/;
const NOTES_LINE = /^[#*_ ]{1,6}(?:\d\. )?notes[*_: ]*$/im;

/** Asks for a summary and notes at the end of a prompt that the provider has cached, which is far cheaper than a transcript. */
export class FollowUp {
  constructor(
    private readonly deps: Deps,
    private readonly settings: CompactionSettings,
  ) {}

  /** Gives `undefined` where the model called a tool, stayed in character or failed, so that it is to read a transcript. */
  async ask(request: MaskedRequest, prefix: CachedPrefix, previous: string, context: JobContext) {
    const { followUps } = this.deps.models.profile(request.target);
    const known = followUps.get() ?? { failures: 0 };
    if (known.failures >= MOST_FAILURES) return undefined;

    const { lastRole } = prefix;
    // A change is remembered only once it has worked.
    for (let quirks = known; ; ) {
      const result = await this.#try(request, prefix, previous, context, quirks);
      if (typeof result !== "string") {
        followUps.set({ ...quirks, failures: 0 });
        return result;
      }
      const { contrary = [] } = quirks;
      if (REFUSED.test(result) && lastRole !== "assistant" && !contrary.includes(lastRole))
        quirks = { ...quirks, contrary: [...contrary, lastRole] };
      else if (result === "overthought" && !quirks.reasons) quirks = { ...quirks, reasons: true };
      else {
        if (!PASSING.test(result) && !context.signal.aborted) followUps.set({ ...known, failures: known.failures + 1 });
        this.deps.log.info(
          { upstream: request.target.upstream.id, cause: result },
          "no summary from the cached prompt",
        );
        return undefined;
      }
    }
  }

  /** A string says why there is no summary. */
  async #try(
    request: MaskedRequest,
    prefix: CachedPrefix,
    previous: string,
    context: JobContext,
    { contrary = [], reasons }: FollowUpQuirks,
  ) {
    const { modelCaller, models, count } = this.deps;
    const { target, budget, focus, base } = request;
    const limits = await models.limits(target);
    const flush = request.flusher === target ? this.deps.flush : undefined;
    const answer = answerTokens(limits, usableTokens(limits));
    const words = summaryWords(budget, toEstimated(answer, limits.ratio));
    const rules = summaryRules(this.settings, focus, "conversation");
    const user = followUpRequest({ rules, words, hasRecord: base !== undefined, notes: flush?.task() });
    const { largestCall, thinks } = modelCaller.bounds({ target, limits, request });
    // The model reasons as the client has it do.
    const thinking =
      prefix.thinkingBudget || (reasons || thinks > 0 || asksToReason("inherit", request) ? THINKING_ROOM : 0);
    const left =
      Math.min(usableTokens(limits), budget.limit, largestCall) - prefix.tokens - (await countOne(count, user));
    const cap = Math.floor(Math.min(answer + thinking, left * limits.ratio, limits.maxTokens ?? Infinity));
    if (cap < prefix.thinkingBudget + answer / 2) return "no room";

    // Strict templates want a reply between two messages of the user's, and some after a tool's too.
    const bridged = (prefix.lastRole === "user" || prefix.lastRole === "system") !== contrary.includes(prefix.lastRole);
    const call = { purpose: "summary", context, signal: context.signal, target, limits, request } as const;
    const outcome = await modelCaller.ask({ ...call, system: "", user, cap, after: { prefix, bridged } });
    if (outcome.kind !== "answer") return outcome.kind === "failed" ? outcome.cause : outcome.kind;
    const read = outcome.overthought
      ? "overthought"
      : await this.#read(request, outcome, previous, toEstimated(answer, limits.ratio), flush);
    if (typeof read === "string") rejectSummary(context, read);
    return read;
  }

  async #read(
    { history, base, cut, mask }: MaskedRequest,
    { text, thinking, cutOff }: Extract<CallOutcome, { kind: "answer" }>,
    previous: string,
    cap: number,
    flush: MemoryFlush | undefined,
  ): Promise<FollowedUp | Flaw> {
    const stretch = (speechOnly: boolean) =>
      new TranscriptChunker(history, Math.max(base?.cut ?? 0, readingStart(history)), cut, speechOnly).peek(Infinity);
    const said = stretch(false);
    const source = `${previous}\n${said.text}`;
    const [prose = "", listed] = mask(withoutMusing(text)).split(NOTES_LINE, 2);
    const summary = isSummary(prose, source) ? prose.trim() : mask(draftIn(thinking)) || prose;
    const [tokens = 0, previousTokens = 0] = await this.deps.count([summary, previous]);
    const size = { cutOff: cutOff && listed === undefined, tokens, sourceTokens: said.tokens + previousTokens, cap };
    const flaw = flawOf(summary, source, size);
    // Bare prose may be the app's own assistant going on. The first heading, where small models stop, shows that it is not.
    if (flaw && !(flaw === "unstructured" && opensSummary(summary))) return flaw;

    const checked = await withRulesCarried(previous, updated(previous, summary, source), history.slice(0, cut));
    const notes = flush && notesIn(listed?.trim() ?? "", cutOff, stretch(true).text);
    return { summary: this.settings.mode === "safeguard" ? mend(checked) : checked, summarised: cut, notes };
  }
}
