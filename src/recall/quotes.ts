import { type Caches, type OwnedCache, tenantKey } from "../caches.js";
import { type Budget, carryRoomOf } from "../context/budget.js";
import type { Carried, Excerpt } from "../context/carried.js";
import type { Checkpoint } from "../history/checkpoint.js";
import type { Conversation } from "../history/conversation.js";
import { type CountedHistory, type History, readingStart, tokensBetween } from "../history/message.js";
import { hasReply, isFromPerson, lastPersonIndex, wordsOf } from "../history/origins.js";
import type { Count } from "../history/tokens.js";
import { isToolWork } from "../history/turns.js";
import { pacer } from "../pace.js";
import { repaid, type Setting } from "./allowance.js";
import { FRAME_TOKENS, linesOf, tokensIn } from "./lines.js";
import { needByMeaning } from "./meaning/fusion.js";
import { askOf, needOf } from "./need.js";
import { type Hit, hitsOf, type Retriever } from "./retriever.js";
import { mostFor, type Standing, withQuestion } from "./standing.js";

const STANDING_TOKENS = 2_000_000;
/** Quotes take room from the reply's reserve in steps of this much of the room, so that a drifting ratio moves none. */
const STEP = 0.05;
/** Few passages are shorter, so this many hits are enough to fill a room. */
const TOKENS_PER_HIT = 15;
/** A process that is new to a conversation goes back this many questions. Quotes of older ones have mostly gone by then. */
const MOST_RETRACED = 60;

export interface Folded {
  conversation: Conversation;
  history: History;
  /** The same with true counts, which most turns need not wait for. */
  counted(): Promise<CountedHistory>;
  checkpoint: Checkpoint;
  budget: Budget;
  carried: Carried | undefined;
  marked: boolean;
}

/**
 * Quotes the folded passages that bear on each of the person's questions since the fold. What stands follows from the
 * request and its checkpoint, so a restart or a replica finds the same.
 */
export class QuoteFinder {
  /** By checkpoint and question. */
  readonly #standing: OwnedCache<Standing>;

  constructor(
    caches: Caches,
    private readonly retriever: Retriever,
    private readonly count: Count,
  ) {
    this.#standing = caches.create({
      maxSize: STANDING_TOKENS,
      sizeCalculation: ({ quotes }) => Math.ceil(tokensIn(quotes)) + 200,
    });
  }

  /** `cramped` is said only of a question that the model has not begun to answer. */
  async find(folded: Folded): Promise<Pick<Standing, "quotes" | "cramped">> {
    const { history, marked } = folded;
    const { quotes, cramped = false } = await this.#standingIn(folded);
    // A tool loop asks no question, but needs its room all the same.
    const stay =
      marked ||
      tokensIn(quotes) <= roomOf(folded) * STEP ||
      tokensIn(quotes) <= spareAt(history.length - 1, await folded.counted(), folded).keep;
    return { quotes: stay ? quotes : [], cramped: cramped && !hasReply(history.slice(lastPersonIndex(history))) };
  }

  async #standingIn(folded: Folded): Promise<Standing> {
    const { conversation, history, checkpoint, budget, marked } = folded;
    const keyOf = (at: number) =>
      tenantKey(conversation.tenant, `${history[at]?.hash}${checkpoint.id}${budget.window}${marked}`);
    const asked = questionsSince(history, checkpoint);
    const known = asked.findLastIndex((at) => this.#standing.get(keyOf(at)));
    let standing = this.#standing.get(keyOf(asked[known] ?? -1)) ?? { quotes: [], debt: 0 };
    const unknown = asked.slice(known + 1).slice(marked ? 0 : -MOST_RETRACED);

    const [pause, isShown] = [pacer(), shownIn(folded)];
    for (const at of unknown) {
      standing = await this.#after(standing, at, at !== asked.at(-1), folded, isShown);
      // The one before the newest too, for a question that is edited and sent again.
      if (at >= (unknown.at(-2) ?? at)) this.#standing.set(keyOf(at), standing, conversation);
      await pause();
    }
    return standing;
  }

  async #after(before: Standing, at: number, past: boolean, folded: Folded, isShown: Shown): Promise<Standing> {
    const { conversation, history, checkpoint } = folded;
    const [setting, cut] = [settingOf(folded, at), Math.min(checkpoint.cut, at)];
    const standing = { quotes: before.quotes, debt: repaid(before.debt, setting) };
    if (setting.kind === "marked" && mostFor(standing, 1, setting) <= FRAME_TOKENS) return standing;

    const words = history[at] ? wordsOf(history[at]) : "";
    const match = await this.retriever.match(conversation, history, words, { before: cut, past });
    const atHand = history.slice(Math.max(cut, at - 2), at).map(({ text }) => text);
    const ask = askOf(words, atHand);
    const byMeaning = match.closeness ? needByMeaning(match.prefix, match.closeness, ask) : 0;
    const need = Math.max(needOf(match.prefix, ask), byMeaning);
    const most = mostFor(standing, need, setting);
    if (standing.quotes.length === 0 && most <= FRAME_TOKENS) return standing;

    // A system message that is still in force is carried, and any other would mislead.
    const lacks = (hit: Hit) => history[hit.at]?.role !== "system" && !isShown(hit.text, at);
    const [counted, lines] = await Promise.all([
      folded.counted(),
      most > FRAME_TOKENS ? linesOf(hitsOf(match, Math.ceil(most / TOKENS_PER_HIT)), most, lacks, this.count) : [],
    ]);
    const resent = tokensBetween(counted, Math.max(standing.quotes[0]?.before ?? at, checkpoint.cut), at);
    return withQuestion(standing, { at, need, setting, lines, spare: spareAt(at, counted, folded), resent });
  }
}

/** The room for history, as it was when the checkpoint was made. */
const roomOf = ({ checkpoint, budget }: Folded) => carryRoomOf(checkpoint, budget) * 2;

function settingOf(folded: Folded, at: number): Setting {
  const { history, checkpoint, marked } = folded;
  const since = history.slice(Math.min(checkpoint.cut, at), Math.max(at, checkpoint.historyLength));
  const kind = marked ? "marked" : since.some(({ role }) => role === "tool") ? "tools" : "chat";
  return { room: roomOf(folded), kind, work: isToolWork(since) ? "toolWork" : "talk" };
}

/**
 * What the view that ends at `at` leaves before a turn would have to wait for a fold, and one step at the least.
 * New quotes leave a step of that to the tail, or the next turn would push them out.
 */
function spareAt(at: number, counted: CountedHistory, folded: Folded) {
  const { checkpoint, budget, carried } = folded;
  const step = roomOf(folded) * STEP;
  const steps = Math.floor((budget.wait - budget.trigger) / budget.room / STEP) || 0;
  const taken = checkpoint.tokens + (carried?.tokens ?? 0) + tokensBetween(counted, checkpoint.cut, at + 1);
  const left = roomOf(folded) + steps * step - taken;
  return { fill: Math.max(step, left - step), keep: Math.max(step, left) };
}

type Shown = (passage: string, at: number) => boolean;

/** Whether the view that ends at a message holds a passage anyway. */
function shownIn({ history, checkpoint, carried }: Folded): Shown {
  const pieces: Excerpt[] = [
    ...(carried?.messages ?? []).map((one) => ({ ...one, from: 0, to: Infinity })),
    ...(carried?.excerpts ?? []),
  ];
  const whole = pieces.flatMap(({ at, from, to, keep }) =>
    keep === undefined ? (history[at]?.text.slice(from, to) ?? []) : [],
  );
  const flat = (texts: readonly string[]) => texts.join("").replace(/\s+/g, "");
  let [shown, end]: [string | undefined, number] = [undefined, checkpoint.cut];
  return (passage, at) => {
    shown ??= flat([checkpoint.text, ...whole]);
    if (at >= end) [shown, end] = [shown + flat(history.slice(end, at + 1).map(({ text }) => text)), at + 1];
    return shown.includes(flat([passage]));
  };
}

/** The person's messages from the one whose turn the checkpoint was made in. */
function questionsSince(history: History, { historyLength, generation, cut }: Checkpoint): number[] {
  const [asked, start] = [[] as number[], readingStart(history)];
  for (let at = history.length - 1; at >= start; at--) {
    const message = history[at];
    if (!message || !isFromPerson(message)) continue;
    // A turn that is older than the first checkpoint had no quotes, and gets none halfway through.
    // Nor has one that was over, and folded whole.
    const isTooOld =
      (generation === 1 && Math.min(historyLength, history.length) > at + 1) || (at < cut && cut >= historyLength);
    if (message.role === "user" && !message.reference && !isTooOld) asked.push(at);
    if (at < Math.max(historyLength, cut)) break;
  }
  return asked.reverse();
}
