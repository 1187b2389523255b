import { type Caches, type OwnedCache, tenantKey } from "../caches.js";
import { type Budget, carryRoomOf } from "../context/budget.js";
import type { Carried, Excerpt } from "../context/carried.js";
import { recallText, SPEAKERS } from "../context/markup.js";
import type { Checkpoint } from "../history/checkpoint.js";
import type { Conversation } from "../history/conversation.js";
import { type History, readingStart } from "../history/message.js";
import { isFromPerson, wordsOf } from "../history/origins.js";
import type { Hit, Retriever } from "./retriever.js";

const STANDING_TOKENS = 2_000_000;
/** Of the room for what is carried, which is half of all the room. */
const SHARE = 0.1;
const LARGEST_RECALL = 1000;
const MARKED_SHARES = 2;
const FRAME_TOKENS = 30;

type Line = { text: string; tokens: number };
/** The quotes in front of the message at `before`. */
export type Quotes = { before: number; text: string; tokens: number; lines: readonly Line[] };

export const tokensIn = (all: readonly { tokens: number }[]) => all.reduce((sum, { tokens }) => sum + tokens, 0);

/**
 * Quotes the folded messages that match each of the person's questions since the fold. Taking quotes away breaks the
 * provider's cache and the reasoning that is bound to them, so they stay until they outgrow their share, and then all go.
 * Where the cache is `marked` they never go: they get a larger share, and past that a question gets none.
 */
export class QuoteFinder {
  /** By question, so that a tool loop keeps its quotes when the cut moves. */
  readonly #lines: OwnedCache<readonly Line[]>;
  /** By checkpoint and question, all the quotes that stand once it has been asked. */
  readonly #standing: OwnedCache<readonly Quotes[]>;

  constructor(
    caches: Caches,
    private readonly retriever: Retriever,
  ) {
    this.#lines = caches.create({ max: 5000 });
    this.#standing = caches.create({ maxSize: STANDING_TOKENS, sizeCalculation: (all) => tokensIn(all) + 200 });
  }

  async find(
    conversation: Conversation,
    history: History,
    checkpoint: Checkpoint,
    budget: Budget,
    carried: Carried | undefined,
    marked = false,
  ): Promise<readonly Quotes[]> {
    const keyOf = (at: number) =>
      tenantKey(conversation.tenant, `${history[at]?.hash}${checkpoint.id}${budget.window}${marked}`);
    const asked = questionsSince(history, checkpoint);
    const known = asked.findLastIndex((at) => this.#standing.get(keyOf(at)));
    let standing = this.#standing.get(keyOf(asked[known] ?? -1)) ?? [];
    const unknown = asked.slice(known + 1);
    if (unknown.length === 0) return standing;

    const cutFor = (at: number) => Math.min(checkpoint.cut, at);
    const [shown, room] = [textsOf(history, carried), carryRoomOf(checkpoint, budget) * SHARE];
    for (const at of unknown) {
      const key = tenantKey(conversation.tenant, `${history[at]?.hash}${budget.window}`);
      const question = history[at] ? wordsOf(history[at]) : "";
      const lines =
        this.#lines.get(key) ??
        linesFor(
          await this.retriever.search(conversation, history, question, {
            before: cutFor(at),
            most: 5,
            past: at !== asked.at(-1),
          }),
          Math.min(room, LARGEST_RECALL),
          shown,
        );
      this.#lines.set(key, lines, conversation);
      standing = withQuotes(standing, at, lines, room, marked);
    }
    this.#standing.set(keyOf(unknown.at(-1) ?? -1), standing, conversation);
    return standing;
  }
}

/** What the view holds whole of the folded messages, and so needs no quote. */
function textsOf(history: History, carried: Carried | undefined): string[] {
  const pieces: Excerpt[] = [
    ...(carried?.messages ?? []).map((one) => ({ ...one, from: 0, to: Infinity })),
    ...(carried?.excerpts ?? []),
  ];
  return pieces.flatMap(({ at, from, to, keep }) =>
    keep === undefined ? (history[at]?.text.slice(from, to) ?? []) : [],
  );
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

function withQuotes(
  standing: readonly Quotes[],
  before: number,
  lines: readonly Line[],
  room: number,
  marked: boolean,
) {
  const quotesOf = (own: readonly Line[]): Quotes => {
    return { before, lines: own, text: recallText(own.map(({ text }) => text)), tokens: FRAME_TOKENS + tokensIn(own) };
  };
  const fresh = lines.filter(({ text }) => !standing.some((one) => one.lines.some((line) => line.text === text)));
  if (fresh.length === 0) return standing;
  const longer = [...standing, quotesOf(fresh)];
  if (marked) return tokensIn(longer) <= room * MARKED_SHARES ? longer : standing;
  return tokensIn(longer) <= room ? longer : [quotesOf(lines)];
}

function linesFor(hits: readonly Hit[], room: number, shown: readonly string[]): Line[] {
  const costOf = (text: string) => Math.ceil(Buffer.byteLength(text) / 3.5) + 6;
  let tokens = FRAME_TOKENS;
  const quotes = hits.filter(({ text }) => {
    if (tokens + costOf(text) > room || shown.some((own) => own.includes(text.trim()))) return false;
    tokens += costOf(text);
    return true;
  });
  return quotes
    .sort((a, b) => a.at - b.at)
    .map(({ role, text }) => ({ text: `- ${SPEAKERS[role]}: ${text.replace(/\s+/g, " ")}`, tokens: costOf(text) }));
}
