// How many tokens a question's quotes may take. They are new to the provider's cache, so they count as a debt, of which
// each turn pays off a little. With no debt a slight need will do, and the deeper it is, the plainer the need must be.
import type { EstimatedTokens } from "../history/tokens.js";

/** Of the room for history, what all standing quotes may take. */
const SHARES = {
  /** That is 30% of a window which keeps a quarter for the reply. */
  chat: 0.4,
  /** A tool loop can fill the spare room within a turn, and would push a large share out. */
  tools: 0.05,
  /** A cache that goes by marks finds only what ended at one. The least change costs the whole view, so no quotes go. */
  marked: 0.1,
};
/** What one question may get, what of the room a turn pays off, and what each share of debt adds to the least need. */
const TERMS = {
  talk: { most: 8000, repaid: 0.04, needPerShare: 0.03 },
  /** An agent reads its quotes again at each step, so they are never paid off. It can look for more by itself. */
  toolWork: { most: 400, repaid: 0, needPerShare: 0.2 },
};
/** The need at which quotes begin, with no debt. */
const LEAST_NEED = 0.05;
/** At this many times the need at which they begin, quotes get all of their share. */
const FULL_NEED = 2;

export interface Setting {
  room: EstimatedTokens;
  kind: keyof typeof SHARES;
  work: keyof typeof TERMS;
}

export const shareOf = ({ room, kind }: Setting) => room * SHARES[kind];

/** What is owed after another of the person's turns. */
export const repaid = (debt: EstimatedTokens, { room, work }: Setting) => Math.max(0, debt - room * TERMS[work].repaid);

export function wantedFor(need: number, debt: EstimatedTokens, setting: Setting): EstimatedTokens {
  const { most, needPerShare } = TERMS[setting.work];
  const least = LEAST_NEED + (needPerShare * debt) / shareOf(setting);
  const part = Math.min(1, Math.max(0, (need / least - 1) / (FULL_NEED - 1)));
  return part * Math.min(shareOf(setting), most);
}
