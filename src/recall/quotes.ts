import { type Caches, type OwnedCache, tenantKey } from "../caches.js";
import type { Budget } from "../context/budget.js";
import type { Carried, Excerpt } from "../context/carried.js";
import { recallText, SPEAKERS } from "../context/markup.js";
import { scaled, shares } from "../heap.js";
import type { Checkpoint } from "../history/checkpoint.js";
import type { Conversation } from "../history/conversation.js";
import { type History, readingStart } from "../history/message.js";
import { lastPersonIndex, wordsOf } from "../history/origins.js";
import { limited, paced } from "../pace.js";
import { RecallIndex } from "./retriever.js";

const INDEX_BYTES = 64 * 1024 * 1024;
const FRAME_TOKENS = 30;
/** An index is not weighed while it is built, and building many at once is no quicker. */
const inTurn = limited(shares.buildsAtOnce);

/** Quotes the folded messages that match the live turn's question. */
export class QuoteFinder {
  readonly #indexes: OwnedCache<{ index: RecallIndex; ready: Promise<void> }>;
  /** By turn, so that a tool loop keeps its quotes when the cut moves. */
  readonly #turns: OwnedCache<{ text: string; tokens: number }>;

  constructor(caches: Caches) {
    this.#indexes = caches.create({
      maxSize: INDEX_BYTES,
      sizeCalculation: ({ index }) => Math.min(index.bytes, scaled(INDEX_BYTES)),
    });
    this.#turns = caches.create({ max: 5000 });
  }

  async find(
    conversation: Conversation,
    history: History,
    checkpoint: Checkpoint,
    budget: Budget,
    carried: Carried | undefined,
  ) {
    const at = lastPersonIndex(history);
    const message = history[at];
    if (message?.role !== "user" || message.reference || at < readingStart(history)) return undefined;
    const key = tenantKey(conversation.tenant, `${message.hash}${budget.window}`);
    let recalled = this.#turns.get(key);
    if (!recalled) {
      // A turn that is older than the first checkpoint had no quotes, and gets none halfway through.
      const cut = checkpoint.generation === 1 && checkpoint.historyLength > at + 1 ? 0 : Math.min(checkpoint.cut, at);
      const index = await this.#index(conversation, history, cut);
      recalled = quote(index, history, cut, wordsOf(message), budget.recall, textsOf(history, carried));
      this.#turns.set(key, recalled, conversation);
    }
    return recalled.text === "" ? undefined : { ...recalled, before: at };
  }

  async #index(conversation: Conversation, history: History, cut: number): Promise<RecallIndex> {
    const cacheKey = conversation.key;
    let known = this.#indexes.get(cacheKey);
    while (known) {
      await known.ready;
      if (known === this.#indexes.get(cacheKey)) break;
      known = this.#indexes.get(cacheKey);
    }
    const index = known?.index.covers(history) ? known.index : new RecallIndex(scaled(INDEX_BYTES));
    if (index.length >= cut) return index;
    const ready = inTurn(() => paced(history.slice(index.length, cut), (message) => index.add(message)));
    // Cached now for other requests to wait on, and again afterwards so that its new size counts.
    this.#indexes.set(cacheKey, { index, ready }, conversation);
    await ready;
    if (this.#indexes.get(cacheKey)?.index === index) this.#indexes.set(cacheKey, { index, ready }, conversation);
    return index;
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

function quote(
  index: RecallIndex,
  history: History,
  cut: number,
  question: string,
  room: number,
  shown: readonly string[],
) {
  let tokens = FRAME_TOKENS;
  const quotes = index.search(history, cut, question).filter(({ text }) => {
    const cost = Math.ceil(Buffer.byteLength(text) / 3.5) + 6;
    if (tokens + cost > room || shown.some((own) => own.includes(text.trim()))) return false;
    tokens += cost;
    return true;
  });
  const lines = quotes
    .sort((a, b) => a.index - b.index)
    .map(({ role, text }) => `- ${SPEAKERS[role]}: ${text.replace(/\s+/g, " ")}`);
  return lines.length > 0 ? { text: recallText(lines), tokens } : { text: "", tokens: 0 };
}
