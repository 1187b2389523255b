// Taking quotes away breaks the provider's cache and the reasoning that is bound to them. So they stay until their room
// is needed, by the tail or by a question that cannot do without it, and then all go.
import type { EstimatedTokens } from "../history/tokens.js";
import { type Setting, shareOf, wantedFor } from "./allowance.js";
import { type Line, type Quotes, quotesOf, tokensIn, within } from "./lines.js";

/** The older quotes stay where a question gets its best passage beside them, and this much of the rest. */
const ENOUGH = 0.75;
/** With this much room a question is never cramped: more quotes would add less than an earlier fold takes away. */
const AMPLE = 1000;
/** Where no quotes can go, a question takes this much of what is free, and leaves the rest to those that follow. */
const MARKED_PART = 1 / 3;

/** How things stand once a question has been asked. */
export interface Standing {
  quotes: readonly Quotes[];
  /** What recall has cost the provider's cache, less what turns have paid off. */
  debt: EstimatedTokens;
  /** The view had much less room than the question's quotes would have taken. */
  cramped?: boolean;
}

export interface Question {
  at: number;
  need: number;
  setting: Setting;
  /** What the view that ends with the question lacks, best first. */
  lines: readonly Line[];
  /** What that view leaves for new quotes, and for those that stand. */
  spare: { fill: EstimatedTokens; keep: EstimatedTokens };
  /** What follows the first quotes, and is sent afresh once they go. */
  resent: EstimatedTokens;
}

/** The most that the next question could get. */
export function mostFor({ quotes, debt }: Standing, need: number, setting: Setting): EstimatedTokens {
  const wanted = wantedFor(need, debt, setting);
  return setting.kind === "marked" ? Math.min(wanted, (shareOf(setting) - tokensIn(quotes)) * MARKED_PART) : wanted;
}

export function withQuestion(standing: Standing, { at, need, setting, lines, spare, resent }: Question): Standing {
  const { quotes, debt } = standing;
  const [most, taken] = [mostFor(standing, need, setting), tokensIn(quotes)];
  const quoted = new Set(quotes.flatMap(({ passages }) => passages));
  const best = within(lines, most);
  const lacking = best.filter(({ text }) => !quoted.has(text));
  const grown = (own: readonly Quotes[]) => ({ quotes: [...quotes, ...own], debt: debt + tokensIn(own) });
  if (setting.kind === "marked") return grown(quotesOf(at, lacking));

  // An agent's quotes are short and its steps long, so more of them cost less than sending those steps afresh.
  const hasRoom = taken + tokensIn(lacking) <= spare.fill;
  if (setting.work === "toolWork" && hasRoom) return grown(quotesOf(at, lacking));

  const room = Math.min(shareOf(setting), spare.fill);
  const added = within(lacking, room - taken);
  const alone = within(best, Math.min(room, wantedFor(need, debt + resent, setting)));
  const served = alone.filter((line) => quoted.has(line.text) || added.includes(line));
  const isServed = served[0] === alone[0] && tokensIn(served) >= tokensIn(alone) * ENOUGH;
  const cramped = room < Math.min(AMPLE, tokensIn(best) * ENOUGH);
  if (isServed && taken <= spare.keep) return { cramped, ...grown(quotesOf(at, added)) };
  const own = quotesOf(at, alone);
  return { cramped, quotes: own, debt: debt + resent + tokensIn(own) };
}
