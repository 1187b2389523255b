import { type Caches, type OwnedCache, tenantKey } from "../caches.js";
import { type Budget, carryRoomOf } from "../context/budget.js";
import type { Carried, Excerpt } from "../context/carried.js";
import type { Checkpoint } from "../history/checkpoint.js";
import type { Conversation } from "../history/conversation.js";
import { type CountedHistory, type History, readingStart, tokensBetween } from "../history/message.js";
import { isFromPerson, wordsOf } from "../history/origins.js";
import type { EstimatedTokens } from "../history/tokens.js";
import { pacer } from "../pace.js";
import { repaid, shareOf, type Terms, wantedFor } from "./allowance.js";
import { choose, type Quotes, quotesOf, tokensIn } from "./lines.js";
import { needByMeaning } from "./meaning/fusion.js";
import { needOf } from "./need.js";
import { hitsOf, type Retriever } from "./retriever.js";

const STANDING_TOKENS = 2_000_000;
/** Few passages are shorter, so this many hits are enough to fill a room. */
const TOKENS_PER_HIT = 15;
/** Quotes take room from the reply's reserve in steps of this much of the room, so that a drifting ratio moves none. */
const STEP = 0.05;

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

/** How things stand once a question has been asked. */
interface Standing {
  quotes: readonly Quotes[];
  /** What recall has cost the provider's cache, less what turns have earned. */
  debt: EstimatedTokens;
}

/**
 * Quotes the folded passages that bear on each of the person's questions since the fold. Taking quotes away breaks the
 * provider's cache and the reasoning that is bound to them, so they stay until their room is needed, and then all go.
 * What stands follows from the request and its checkpoint, so a restart or a replica finds the same.
 */
export class QuoteFinder {
  /** By checkpoint and question. */
  readonly #standing: OwnedCache<Standing>;

  constructor(
    caches: Caches,
    private readonly retriever: Retriever,
  ) {
    this.#standing = caches.create({
      maxSize: STANDING_TOKENS,
      sizeCalculation: ({ quotes }) => Math.ceil(tokensIn(quotes)) + 200,
    });
  }

  async find(folded: Folded): Promise<readonly Quotes[]> {
    const { conversation, history, checkpoint, budget, marked } = folded;
    const keyOf = (at: number) =>
      tenantKey(conversation.tenant, `${history[at]?.hash}${checkpoint.id}${budget.window}${marked}`);
    const asked = questionsSince(history, checkpoint);
    const known = asked.findLastIndex((at) => this.#standing.get(keyOf(at)));
    let standing = this.#standing.get(keyOf(asked[known] ?? -1)) ?? { quotes: [], debt: 0 };
    const unknown = asked.slice(known + 1);
    if (unknown.length === 0) return standing.quotes;

    const [pause, isShown] = [pacer(), shownIn(folded)];
    for (const at of unknown) {
      standing = await this.#after(standing, at, at !== asked.at(-1), folded, isShown);
      // The one before the newest too, for a question that is edited and sent again.
      if (at >= (unknown.at(-2) ?? at)) this.#standing.set(keyOf(at), standing, conversation);
      await pause();
    }
    return standing.quotes;
  }

  async #after(before: Standing, at: number, past: boolean, folded: Folded, isShown: Shown): Promise<Standing> {
    const { conversation, history, checkpoint } = folded;
    const terms = termsOf(folded, at);
    const [question, debt] = [history[at] ? wordsOf(history[at]) : "", repaid(before.debt, terms)];
    const cut = Math.min(checkpoint.cut, at);
    const match = await this.retriever.match(conversation, history, question, { before: cut, past });
    const atHand = history.slice(Math.max(cut, at - 2), at).map(({ text }) => text);
    const byMeaning = match.closeness ? needByMeaning(match.prefix, match.closeness, question, atHand) : 0;
    const need = Math.max(needOf(match.prefix, question, atHand), byMeaning);
    if (wantedFor(need, debt, terms) === 0 && before.quotes.length === 0) return { quotes: [], debt };

    const counted = await folded.counted();
    const room = terms.marked ? shareOf(terms) : Math.min(shareOf(terms), spareAt(at, counted, folded, terms));
    const free = room - tokensIn(before.quotes);
    // What follows the first quotes is sent afresh once they go.
    const resent = tokensBetween(counted, Math.max(before.quotes[0]?.before ?? at, checkpoint.cut), at);
    const [beside, instead] = [wantedFor(need, debt, terms), Math.min(room, wantedFor(need, debt + resent, terms))];
    const hits = beside > 0 ? hitsOf(match, Math.ceil(beside / TOKENS_PER_HIT)) : [];
    const quoted = new Set(before.quotes.flatMap(({ passages }) => passages));

    const alone = terms.marked ? [] : choose(hits, counted, instead, (text) => isShown(text, at));
    const lacking = tokensIn(alone.filter(({ text }) => !quoted.has(text)));
    const lacksBest = alone[0] !== undefined && !quoted.has(alone[0].text);
    if (free < 0 || (quoted.size > 0 && lacking > free * 1.3 && (lacksBest || lacking > tokensIn(alone) / 4))) {
      const quotes = quotesOf(at, alone);
      return { quotes, debt: debt + resent + tokensIn(quotes) };
    }
    // Where no quotes can go, a question leaves half of the room to those that follow.
    const own = Math.min(beside, terms.marked ? free / 2 : free);
    const best = choose(hits, counted, beside, (text) => isShown(text, at));
    const added = quotesOf(
      at,
      choose(best, counted, own, (text) => quoted.has(text)),
    );
    return { quotes: [...before.quotes, ...added], debt: debt + tokensIn(added) };
  }
}

function termsOf({ history, checkpoint, budget, marked }: Folded, at: number): Terms {
  const since = history.slice(Math.min(checkpoint.cut, at), Math.max(at, checkpoint.historyLength));
  return { room: carryRoomOf(checkpoint, budget) * 2, usesTools: since.some(({ role }) => role === "tool"), marked };
}

/** What the view that ends at `at` leaves before a turn would have to wait for a fold. */
function spareAt(at: number, counted: CountedHistory, { checkpoint, budget, carried }: Folded, { room }: Terms) {
  const steps = Math.max(1, Math.floor((budget.wait - budget.trigger) / budget.room / STEP) || 0);
  const taken = checkpoint.tokens + (carried?.tokens ?? 0) + tokensBetween(counted, checkpoint.cut, at + 1);
  return Math.max(room * STEP, room * (1 + steps * STEP) - taken);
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
  const flat = (texts: readonly string[]) => `${texts.join(" ").replace(/\s+/g, " ")} `;
  let [shown, end]: [string | undefined, number] = [undefined, checkpoint.cut];
  return (passage, at) => {
    shown ??= flat([checkpoint.text, ...whole]);
    if (at >= end) [shown, end] = [shown + flat(history.slice(end, at + 1).map(({ text }) => text)), at + 1];
    return shown.includes(passage);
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
    const isTooOld = (generation === 1 && historyLength > at + 1) || (at < cut && cut >= historyLength);
    if (message.role === "user" && !message.reference && !isTooOld) asked.push(at);
    if (at < Math.max(historyLength, cut)) break;
  }
  return asked.reverse();
}
