// A summary's rules heading. A model nominates there, and what is verified is stored there for every later summary.
import type { History } from "../../history/message.js";
import { findQuoted, type Quoted } from "../ledger/quotes.js";
import { hasWords, headingIn } from "./audit.js";
import { RULES } from "./prompts.js";

const MOST_CARRIED = 150;
const MOST_READ = 400;
const LONGEST_LINE = 1200;
const REMARKS = "## The summariser's own remarks, which are not the user's words";

const ANY_HEADING = /^#{1,2} /;
const RENAMED =
  /^(?:#{1,4} |\*\*)\W*(?:(?:user(?:'s)?|standing) )*(?:constraints|rules)(?:\W+(?:and|rules|constraints|preferences))*\W*$/i;

/** A summary cut at its rules heading, without the `lines` that say something under it. */
function apart(summary: string): { before: string[]; lines: string[]; after: string[] } {
  const all = summary.split("\n");
  const headings = all.filter((line) => ANY_HEADING.test(line));
  // Models shorten the heading, or translate all five. Then only its place and its slash tell.
  const translated = headings.length === 5 ? headings.find((line, at) => at === 2 && /[/／]/.test(line)) : undefined;
  const parts = { before: [] as string[], lines: [] as string[], after: [] as string[] };
  let [within, kept] = [false, parts.before];
  for (const line of all) {
    const { heading, rest } = headingIn(line);
    const opens = heading ? heading === RULES : line === translated || RENAMED.test(line);
    if (heading || opens || ANY_HEADING.test(line)) within = opens;
    const said = opens ? (rest ?? "") : line;
    if (opens && kept === parts.before) {
      kept.push(`## ${RULES}`);
      kept = parts.after;
    }
    if (within && hasWords(said)) parts.lines.push(said.slice(0, LONGEST_LINE).toWellFormed());
    else if (!opens) kept.push(line);
  }
  return parts;
}

function together({ before, after }: ReturnType<typeof apart>, lines: readonly string[]): string {
  const lacksHeading = lines.length > 0 && before.at(-1) !== `## ${RULES}`;
  return [...before, ...(lacksHeading ? [`## ${RULES}`] : []), ...lines, ...after].join("\n");
}

const quote = ({ text }: Quoted) => `- "${text}"`;
const isQuote = (line: string) => line.startsWith('- "');

/** A model's `update` with the verified rules of both summaries, so that none depends on being repeated. */
export async function withRulesCarried(previous: string, update: string, history: History): Promise<string> {
  const parts = apart(update);
  const own = parts.lines.slice(0, MOST_READ);
  const lines = new Set([...apart(previous).lines.slice(0, MOST_READ), ...own]);
  if (lines.size === 0) return update;
  const { rules, remarks } = await findQuoted(history, [...lines]);
  return together(parts, [...rules.slice(-MOST_CARRIED).map(quote), ...remarks.filter((line) => own.includes(line))]);
}

/** The summary with only as many of its newest rules as fit in `characters`. */
export function withNewestRules(summary: string, characters: number): string {
  const parts = apart(summary);
  let left = characters;
  const fits = (line: string) => {
    if (isQuote(line)) left -= line.length;
    return left >= 0 || !isQuote(line);
  };
  const lines = parts.lines.toReversed().filter(fits).reverse();
  return lines.length === parts.lines.length ? summary : together(parts, lines);
}

/** A summary's verified `rules`, and its `prose` for a view, in which nothing else passes for one. `listed` rules are left out. */
export async function splitRules(summary: string, history: History, listed: boolean) {
  const parts = apart(summary);
  if (parts.lines.length === 0) return { prose: summary, rules: [] };
  const { rules, remarks } = await findQuoted(history, parts.lines.slice(0, MOST_READ));
  const prose = together(parts, listed ? [] : rules.map(quote));
  return { prose: remarks.length > 0 ? [prose, REMARKS, ...remarks].join("\n") : prose, rules };
}
