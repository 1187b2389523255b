import { randomUUID } from "node:crypto";
import type { Settings } from "../../config/settings.js";
import { splitTurnStart } from "../../context/cut.js";
import { type Checkpoint, checkpointId } from "../../history/checkpoint.js";
import { readingStart, tokensBetween } from "../../history/message.js";
import type { Count } from "../../tokens/counter.js";
import { ledgerOf } from "../ledger/ledger.js";
import type { Order, Progress } from "../request.js";
import { saysSomething } from "../summary/audit.js";
import type { MemoryFlush } from "../summary/memory-flush.js";
import type { Errand } from "../summary/model-caller.js";
import type { Summariser } from "../summary/summariser.js";
import type { Shelf } from "./cache.js";
import { checkpointText } from "./text.js";

interface Deps {
  summariser: Summariser;
  flush: MemoryFlush | undefined;
  shelf: Shelf;
  count: Count;
}

type Earlier = Progress & Pick<Checkpoint, "notes" | "boundTo">;

const MOST_NOTES = 200;
/** What a checkpoint of a short stretch may take, even where that is more than half of the stretch. */
const SMALL_ALLOWANCE = 600;

/** Makes checkpoints. When and whether is the compactor's business. */
export class CheckpointMaker {
  constructor(
    private readonly deps: Deps,
    private readonly settings: Settings,
  ) {}

  /** Asks the models. Gives `undefined` where they did not get to the cut, with their finished chunks kept. */
  async summarise(order: Order, known: readonly Checkpoint[], errand: Errand): Promise<Checkpoint | undefined> {
    const { summariser, flush } = this.deps;
    const stored = await order.commit();
    const earlier = furthest(order, known);
    const flushedTo = order.base?.summarised ?? 0;
    const keep = (progress: Progress) =>
      this.#keep(order, this.#blank(order, { ...earlier, ...progress }, progress.summarised), stored);
    const flushing = flush?.start(order, Math.max(flushedTo, readingStart(order.history)), earlier.notes, errand);
    const progress = await summariser.summarise(order, earlier, errand, async (done) => void (await keep(done)));
    // The notes are not worth losing a finished summary to the deadline, and of no use without one.
    const flushed = await flushing?.finish(
      progress.summarised < order.cut ? 0 : this.settings.compaction.timeoutMs / 4,
    );
    if (progress.summarised < order.cut) return undefined;

    const notes = [...earlier.notes, ...(flushed?.notes ?? [])].slice(-MOST_NOTES);
    const rendered = await this.#render(order, { ...earlier, ...progress, notes });
    const checkpoint = { ...rendered, flushFailed: flushed?.failed ?? false };
    if ((await this.#keep(order, checkpoint, stored)) && flushed?.notes.length) await flush?.save(order, flushed.notes);
    return checkpoint;
  }

  /** A checkpoint that needs no model. A `fleeting` one is not expected to be used again, and is not stored. */
  async digest(order: Order, known: readonly Checkpoint[], fleeting: boolean): Promise<Checkpoint> {
    const checkpoint = { ...(await this.#render(order, furthest(order, known))), fleeting };
    if (fleeting) this.deps.shelf.hold(order.conversation, checkpoint, false);
    else await this.#keep(order, checkpoint, await order.commit());
    return checkpoint;
  }

  /** A checkpoint is stored only after its originals. */
  async #keep({ conversation }: Order, checkpoint: Checkpoint, originalsStored: boolean): Promise<boolean> {
    if (originalsStored) return this.deps.shelf.save(conversation, checkpoint);
    this.deps.shelf.hold(conversation, checkpoint, true);
    return true;
  }

  async #render(order: Order, earlier: Earlier): Promise<Checkpoint> {
    const { history, cut, budget } = order;
    const { compaction, features } = this.settings;
    const requestAllowance = budget.room * 0.6;
    const request = Math.min(requestAllowance, history[splitTurnStart(history, cut)]?.tokens ?? 0);
    const worthwhile = Math.max(tokensBetween(history, 0, cut) / 2, SMALL_ALLOWANCE);
    const makings = {
      history,
      cut,
      summary: earlier.summary,
      notes: earlier.notes,
      digestFrom: saysSomething(earlier.summary) ? earlier.summarised : readingStart(history),
      recentTurns: compaction.mode === "safeguard" ? compaction.recentTurnsPreserve : 0,
      ledger: await ledgerOf(history, cut, features.ledger),
      allowance: Math.min(budget.checkpoint, budget.room * 0.75 - request, worthwhile),
      requestAllowance,
    };
    const { text, tokens, parts } = await checkpointText(makings, this.deps.count);
    const blank = this.#blank(order, earlier, cut);
    return {
      ...blank,
      id: checkpointId(`${blank.id}${text}`),
      kind: earlier.summarised >= cut ? "summary" : "digest",
      text,
      tokens: tokens + 4,
      parts,
      successor: compaction.truncateAfterCompaction ? randomUUID() : undefined,
    };
  }

  /** A draft: all of a checkpoint but its text. */
  #blank(order: Order, { summary, summarised, notes, boundTo }: Earlier, cut: number): Checkpoint {
    const { conversation, history, base, budget, trigger } = order;
    const hash = history[cut - 1]?.hash ?? "";
    const binding = trigger === "manual" ? conversation.id : (base?.boundTo ?? boundTo);
    return {
      id: checkpointId(JSON.stringify([conversation.tenant, hash, binding, budget.window, summary])),
      kind: "draft",
      cut,
      hash,
      trigger,
      boundTo: binding,
      generation: (base?.generation ?? 0) + (base?.cut === cut ? 0 : 1),
      summary,
      summarised,
      notes,
      text: "",
      tokens: 0,
      window: budget.window,
      allowance: budget.checkpoint,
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
function furthest({ history, cut, base }: Order, known: readonly Checkpoint[]): Earlier {
  // A manual checkpoint's focus outranks an automatic summary that went past it.
  const candidates = known.filter((checkpoint) => checkpoint.cut <= cut && (!base?.boundTo || checkpoint.boundTo));
  const best = candidates.reduce((a, b) => (b.summarised > (a?.summarised ?? 0) ? b : a), base);
  const summarised = Math.min(cut, Math.max(best?.summarised ?? 0, readingStart(history)));
  return { summary: best?.summary ?? "", summarised, notes: best?.notes ?? [], boundTo: best?.boundTo };
}
