// Taking quotes away breaks the provider's cache and the reasoning that is bound to them. So they stay until their room
// is needed, by the tail or by a question that cannot do without it, and then all go.
import { type CountedHistory, tokensBetween } from "../history/message.js";
import type { EstimatedTokens } from "../history/tokens.js";
import { type Setting, shareOf, wantedFor } from "./allowance.js";
import { choose, type Quotes, quotesOf, tokensIn } from "./lines.js";
import type { Hit } from "./retriever.js";

/** Few passages are shorter, so this many hits are enough to fill a room. */
const TOKENS_PER_HIT = 15;
/** Of the room, what the tail may grow by before it pushes out quotes that took all there was. */
const LEEWAY = 0.05;
/** The older quotes stay where a question gets its best passage beside them, and this much of the rest. */
const ENOUGH = 0.75;

/** How things stand once a question has been asked. */
export interface Standing {
  quotes: readonly Quotes[];
  /** What recall has cost the provider's cache, less what turns have paid off. */
  debt: EstimatedTokens;
}

export interface Question {
  at: number;
  need: number;
  history: CountedHistory;
  cut: number;
  setting: Setting;
  /** What the view that ends with the question leaves for quotes. */
  spare: EstimatedTokens;
  hits(most: number): Hit[];
  /** Whether that view holds a passage anyway. */
  isShown(passage: string): boolean;
}

export function withQuestion({ quotes, debt }: Standing, question: Question): Standing {
  const { at, need, history, cut, setting, spare, isShown } = question;
  const [wanted, taken] = [wantedFor(need, debt, setting), tokensIn(quotes)];
  const best = wanted > 0 ? choose(question.hits(Math.ceil(wanted / TOKENS_PER_HIT)), history, wanted, isShown) : [];
  const quoted = new Set(quotes.flatMap(({ passages }) => passages));
  const beside = (room: number) => choose(best, history, room, (text) => quoted.has(text));
  const grown = (own: readonly Quotes[]) => ({ quotes: [...quotes, ...own], debt: debt + tokensIn(own) });
  // Where none can go, a question leaves half of what is free to those that follow.
  if (setting.kind === "marked") return grown(quotesOf(at, beside((shareOf(setting) - taken) / 2)));

  const room = Math.min(shareOf(setting), spare);
  const added = beside(room - taken);
  // What follows the first quotes is sent afresh once they go.
  const owed = debt + tokensBetween(history, Math.max(quotes[0]?.before ?? at, cut), at);
  const alone = choose(best, history, Math.min(room, wantedFor(need, owed, setting)));
  const inView = new Set([...quoted, ...added.map(({ text }) => text)]);
  const served = alone.filter(({ text }) => inView.has(text));
  const isServed = served[0] === alone[0] && tokensIn(served) >= tokensIn(alone) * ENOUGH;
  if (isServed && taken <= spare + setting.room * LEEWAY) return grown(quotesOf(at, added));
  const own = quotesOf(at, alone);
  return { quotes: own, debt: owed + tokensIn(own) };
}
