import { randomUUID } from "node:crypto";
import type { Settings } from "../../config/settings.js";
import { REQUEST_SHARE } from "../../context/budget.js";
import { requestTokens } from "../../context/cut.js";
import { presentsAll, promptHash } from "../../history/audience.js";
import { type Checkpoint, checkpointId } from "../../history/checkpoint.js";
import { readingStart, tokensBetween } from "../../history/message.js";
import type { Count } from "../../history/tokens.js";
import { type Ledger, ledgerOf } from "../ledger/ledger.js";
import { type Quoted, quotedIn } from "../ledger/quotes.js";
import type { CachedPrefix, CompactionRequest, JobContext, MaskedRequest, Progress } from "../request.js";
import { saysSomething } from "../summary/audit.js";
import type { FollowUp } from "../summary/follow-up.js";
import type { MemoryFlush } from "../summary/memory-flush.js";
import { splitRules } from "../summary/rules.js";
import type { Keep, Summariser } from "../summary/summariser.js";
import type { CheckpointCache } from "./cache.js";
import { broughtForward, newlyLeftOut } from "./left-out.js";
import { type Masking, maskingOf } from "./masking.js";
import { checkpointText } from "./text.js";

type Deps = {
  summariser: Summariser;
  followUp: FollowUp;
  flush: MemoryFlush | undefined;
  checkpoints: CheckpointCache;
  count: Count;
};

interface Earlier extends Progress, Pick<Checkpoint, "notes" | "boundTo" | "readAt"> {
  /** The summary may have read scaffolding, and so serves only the very same history. */
  exact: boolean;
  framesRead: readonly string[];
  /** The most that it has read: only the core, this request's whole prompt, or also ones that this request lacks. */
  read: "core" | "prompt" | "other prompts";
}

const MOST_NOTES = 200;
/** What a checkpoint of a short stretch may take, even where that is more than half of the stretch. */
const SMALL_ALLOWANCE = 600;

/** Makes the checkpoints that the compactor asks for. */
export class CheckpointMaker {
  constructor(
    private readonly deps: Deps,
    private readonly settings: Settings,
  ) {}

  /**
   * Asks the models. Gives `undefined` where they did not get to the cut, with their finished chunks kept.
   * `stored` says whether the original messages are in the store.
   */
  async summarise(
    request: CompactionRequest,
    known: readonly Checkpoint[],
    context: JobContext,
    stored: boolean,
    prefix: CachedPrefix | undefined,
  ) {
    const { followUp, flush } = this.deps;
    const start = furthest(request, known);
    const leftOut = start.summarised < request.cut ? newlyLeftOut(request, start.framesRead) : [];
    const framesRead = [...start.framesRead, ...leftOut.map(({ hash }) => hash)];
    const masking = await maskingOf(request.history, request.cut, framesRead, prefix?.credentials);
    const { masked, mask } = masking;
    const history = broughtForward(masked, leftOut, start.summarised);
    const forModels = { ...request, history, focus: request.focus && mask(request.focus), mask };
    const earlier = withoutCredentials({ ...start, framesRead }, masking);
    const keep = async (progress: Progress) =>
      void (await this.#keep(request, this.#draft(request, { ...earlier, ...progress }, progress.summarised), stored));

    // The view holds its own checkpoint, so it would have the model read again what another has summarised since.
    const isNext =
      start.summarised < request.cut && start.summarised === Math.max(request.base?.cut ?? 0, readingStart(history));
    const cached = prefix && isNext ? await followUp.ask(forModels, prefix, earlier.summary, context) : undefined;
    const written = cached?.notes
      ? { ...cached, notes: cached.notes, failed: false }
      : await this.#withNotes(forModels, earlier, context, keep, cached);
    const { summary, summarised, failed: flushFailed } = written;
    if (summarised < request.cut) return undefined;

    const added = written.notes.filter((note) => !earlier.notes.includes(note));
    const notes = [...earlier.notes, ...added].slice(-MOST_NOTES);
    const foreign = [earlier.read, promptsBehind(request, request.base)].includes("other prompts");
    const read = !cached ? earlier.read : foreign ? "other prompts" : "prompt";
    const readAt = cached ? history[request.conversation.lastRequest.length - 1]?.core : earlier.readAt;
    const checkpoint = {
      ...(await this.#render(request, { ...earlier, summary, summarised, notes, read, readAt }, masking)),
      flushFailed,
    };
    if ((await this.#keep(request, checkpoint, stored)) && added.length > 0)
      await flush?.save(request.conversation, added);
    return checkpoint;
  }

  /** A checkpoint that needs no model. A `fleeting` one is not expected to be used again, and is not stored. */
  async digest(
    request: CompactionRequest,
    known: readonly Checkpoint[],
    stored: boolean | "fleeting",
    failure: string,
  ) {
    const earlier = furthest(request, known);
    const masking = await maskingOf(request.history, request.cut, earlier.framesRead);
    const rendered = await this.#render(request, withoutCredentials(earlier, masking), masking);
    const checkpoint = { ...rendered, fleeting: stored === "fleeting", ...(rendered.kind === "digest" && { failure }) };
    if (stored === "fleeting") this.deps.checkpoints.hold(request.conversation, checkpoint, false);
    else await this.#keep(request, checkpoint, stored);
    return checkpoint;
  }

  /** Has a transcript read for the notes, and beside that for the summary, unless that is `given`. */
  async #withNotes(request: MaskedRequest, earlier: Earlier, context: JobContext, keep: Keep, given?: Progress) {
    const { summariser, flush } = this.deps;
    const late = new AbortController();
    const flushing = flush
      ?.take(request, context, AbortSignal.any([context.signal, late.signal]))
      .catch(() => ({ notes: [], failed: true }));
    const progress = given ?? (await summariser.summarise(request, earlier, context, keep));
    // Notes are of no use without a summary, and not worth losing a finished one to the deadline.
    const patience = progress.summarised >= request.cut ? this.settings.compaction.timeoutMs / 4 : 0;
    const timer = setTimeout(() => late.abort(), patience);
    const { notes = [], failed = false } = (await flushing) ?? {};
    clearTimeout(timer);
    return { ...progress, notes, failed };
  }

  /** A checkpoint is stored only after its originals. */
  async #keep({ conversation }: CompactionRequest, checkpoint: Checkpoint, originalsStored: boolean): Promise<boolean> {
    if (originalsStored) return this.deps.checkpoints.save(conversation, checkpoint);
    this.deps.checkpoints.hold(conversation, checkpoint, true);
    return true;
  }

  async #render(request: CompactionRequest, earlier: Earlier, masking: Masking): Promise<Checkpoint> {
    const [{ cut, budget }, history] = [request, masking.quotable];
    const { compaction, features } = this.settings;
    const { prose, rules } = await splitRules(earlier.summary, masking.masked.slice(0, cut), features.ledger.rules);
    const requestAllowance = budget.room * REQUEST_SHARE;
    const asked = Math.min(requestAllowance, requestTokens(history, cut));
    const worthwhile = Math.max(tokensBetween(history, 0, cut) / 2, SMALL_ALLOWANCE);
    const input = {
      history,
      cut,
      summary: prose,
      notes: earlier.notes,
      digestFrom: saysSomething(prose) ? earlier.summarised : readingStart(history),
      recentTurns: compaction.mode === "safeguard" ? compaction.recentTurnsPreserve : 0,
      ledger: await this.#ledger(masking, cut, rules),
      allowance: Math.min(budget.checkpoint, budget.room * 0.75 - asked, worthwhile),
      requestAllowance,
    };
    const { text, tokens, parts } = await checkpointText(input, this.deps.count);
    const draft = this.#draft(request, earlier, cut);
    return {
      ...draft,
      id: checkpointId(`${draft.id}${text}`),
      kind: earlier.summarised >= cut ? "summary" : "digest",
      text,
      tokens: tokens + 4,
      tokensAfter: budget.fixed + tokens + 4 + tokensBetween(request.history, cut),
      ratio: budget.ratio,
      parts,
      successor: compaction.truncateAfterCompaction ? randomUUID() : undefined,
    };
  }

  /** A credential that the person gave stays in their own words, and is not listed as an identifier too. */
  async #ledger({ masked, quotable }: Masking, cut: number, rules: readonly Quoted[]): Promise<Ledger> {
    const parts = this.settings.features.ledger;
    const nominated = rules.map((rule) => quotedIn(quotable, rule, masked));
    if (quotable.every(({ text }, at) => text === masked[at]?.text)) return ledgerOf(quotable, cut, parts, nominated);
    const rest = await ledgerOf(quotable, cut, { ...parts, identifiers: false }, nominated);
    const { identifiers } = await ledgerOf(masked, cut, { ...parts, files: false, rules: false, facts: false });
    return { ...rest, identifiers };
  }

  /** All of a checkpoint but its text. */
  #draft(request: CompactionRequest, earlier: Earlier, cut: number): Checkpoint {
    const { summary, summarised, notes, boundTo, exact, framesRead, read, readAt } = earlier;
    const { conversation, history, base, budget, trigger } = request;
    const hash = history[cut - 1]?.hash ?? "";
    const readPrompt = read === "core" ? undefined : read === "prompt" ? promptHash(request, cut) : "";
    const readFor = readPrompt === undefined ? undefined : conversation.key;
    const binding = trigger === "manual" ? conversation.id : (base?.boundTo ?? boundTo);
    return {
      id: checkpointId(
        JSON.stringify([conversation.tenant, hash, binding, budget.workingWindow, summary]) + (readFor ?? ""),
      ),
      kind: "draft",
      cut,
      hash,
      core: exact ? undefined : history[cut - 1]?.core || undefined,
      framesRead: framesRead.length > 0 ? framesRead : undefined,
      trigger,
      boundTo: binding,
      readFor,
      readAt: readFor && readAt,
      readPrompt,
      generation: (base?.generation ?? 0) + (base?.cut === cut ? 0 : 1),
      summary,
      summarised,
      summarisedCore: history[summarised - 1]?.core,
      notes,
      text: "",
      tokens: 0,
      window: budget.workingWindow,
      allowance: budget.checkpoint,
      carryRoom: budget.carry,
      historyLength: history.length,
      tokensBefore: budget.fixed + (base?.tokens ?? 0) + tokensBetween(history, base?.cut ?? 0),
      flushFailed: false,
      fleeting: false,
      successor: undefined,
      createdAt: Date.now(),
    };
  }
}

/** The summary that reaches furthest towards the cut, so that no stretch is read twice. */
function furthest(request: CompactionRequest, known: readonly Checkpoint[]): Earlier {
  const { history, cut, base } = request;
  // A manual checkpoint's focus outranks an automatic summary that went past it.
  const candidates = known.filter((checkpoint) => checkpoint.cut <= cut && (!base?.boundTo || checkpoint.boundTo));
  const best = candidates.reduce((a, b) => (b.summarised > (a?.summarised ?? 0) ? b : a), base);
  const summarised = Math.min(cut, Math.max(best?.summarised ?? 0, readingStart(history)));
  const exact = best !== undefined && best.summarised > 0 && (best.core ?? best.hash) !== history[best.cut - 1]?.core;
  const { summary = "", notes = [], boundTo, framesRead = [], readAt } = best ?? {};
  return { summary, summarised, notes, boundTo, exact, framesRead, readAt, read: promptsBehind(request, best) };
}

function promptsBehind(request: CompactionRequest, checkpoint: Checkpoint | undefined): Earlier["read"] {
  if (checkpoint?.readPrompt === undefined) return "core";
  return presentsAll(request, checkpoint) ? "prompt" : "other prompts";
}

/** It may have been written before a credential in it was recognised. */
function withoutCredentials(earlier: Earlier, { mask }: Masking): Earlier {
  return { ...earlier, summary: mask(earlier.summary), notes: earlier.notes.map(mask) };
}
