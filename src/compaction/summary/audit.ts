import { sliceText } from "../../history/text.js";
import { type COMPLAINTS, HEADINGS } from "./prompts.js";
import { drawsOn, forgotten, isAbout, isCall, isReply, isReplyInForm, muses } from "./relevance.js";

export type Flaw = keyof typeof COMPLAINTS;

const NAMES = Object.keys(HEADINGS);
/** A heading as weak models write it: bold, numbered, with an emoji, at another level, or with its text on the same line. */
const HEADING = new RegExp(
  `^[#*_\\d. \\p{Extended_Pictographic}\\p{M}-]{0,10}(${NAMES.join("|").replace("/", " ?/ ?")})[*_ ]*(?:$|[:：–-][*_ ]*(.*))`,
  "iu",
);
const DRAFT_START = new RegExp(`(?=(?<![#*])(?:#{1,4} ?|\\*\\*)${NAMES[0]}\\b)`, "i");
/** Up to this size a summary passes, even where it is longer than a very short source. */
const ALWAYS_ALLOWED_TOKENS = 400;
const MOST_KEPT_CHARACTERS = 12_000;

export function headingIn(line: string): { heading: string | undefined; rest: string | undefined } {
  const [, name, rest] = HEADING.exec(line.trim()) ?? [];
  const heading = NAMES.find(
    (known) => known.replaceAll(" ", "").toLowerCase() === name?.replaceAll(" ", "").toLowerCase(),
  );
  return { heading, rest };
}

export const hasHeading = (text: string) => text.split("\n").some((line) => headingIn(line).heading);
export const opensSummary = (text: string) => headingIn(text.trimStart().split("\n", 1)[0] ?? "").heading === NAMES[0];

function split(summary: string): { loose: string[]; sections: Map<string, string[]> } {
  const loose: string[] = [];
  const sections = new Map<string, string[]>();
  let current = loose;
  for (const line of summary.split("\n")) {
    const { heading, rest } = headingIn(line);
    if (heading) sections.set(heading, sections.get(heading) ?? []);
    current = (heading && sections.get(heading)) || current;
    const text = heading ? rest : line.trimEnd();
    // Small models fall into loops.
    if (text && !current.includes(text)) current.push(text);
  }
  return { loose, sections };
}

/** `source` is what the model was given: the transcript, and the summary before it. */
export function flawOf(
  summary: string,
  source: string,
  size: { cutOff: boolean; tokens: number; sourceTokens: number; cap: number },
): Flaw | undefined {
  if (size.cutOff) return "cut-off";
  if (!/[\p{L}\p{N}]/u.test(summary)) return "empty";
  if (size.tokens > Math.max(ALWAYS_ALLOWED_TOKENS, Math.min(size.sourceTokens, size.cap * 1.5))) return "oversized";
  const structured = isStructured(summary);
  if (!structured && imitates(summary, source)) return "imitation";
  if (!isSummary(summary, source)) return "no-summary";
  return structured ? undefined : "unstructured";
}

const isStructured = (text: string) => split(text).sections.size >= 2;

/** Whether a text is a summary at all. Without a `source`, only its form is judged. */
export function isSummary(text: string, source: string | undefined): boolean {
  const { loose, sections } = split(text);
  const lines = linesOf(text);
  // Headings do not make a summary of a refusal or a call that stands under them, or of a call's argument.
  if (sections.size >= 2) return !isCall(loose.join("\n")) && !isReplyInForm(lines, source);
  const prose = lines.join("\n");
  return prose === "" ? sections.size > 0 : !isReply(prose) && (source === undefined || isAbout(prose, source));
}

/** The last draft in a model's thinking that has the headings written out and something under them, or nothing. */
export function draftIn(thinking: string): string {
  // Headings in another language are known only by their form.
  if (!hasHeading(thinking)) return /^##? .*\n(?:[\s\S]*?\n##? .*){2}/.test(thinking) ? thinking : "";
  const drafts = thinking.split(DRAFT_START).filter((part) => part.search(DRAFT_START) === 0);
  // Musing that resumes is a paragraph that is no list and stands under no heading.
  const trimmed = drafts.map((draft) => draft.split(/(?<!^[#*].*\n*)\n\n+(?=[^\s#*•\d-])/m, 1)[0]?.trim() ?? "");
  return trimmed.findLast((draft) => split(draft).sections.size >= 3 && saysSomething(draft)) ?? "";
}

/** A summary without the musing that runs up to its first heading. */
export function withoutMusing(text: string): string {
  return (muses(text) && draftIn(text)) || text;
}

/**
 * The summary once an `update` has been accepted. Short prose may be a mistake, and so may headings over words that
 * are not the `source`'s. Those add to the `previous`.
 */
export function updated(previous: string, update: string, source: string): string {
  if (!saysSomething(update)) return saysSomething(previous) ? previous : update;
  // A mistake that is repeated stands in the source by now.
  const added = linesOf(update).filter((line) => !previous.includes(line));
  const trusted = isStructured(update) && drawsOn(added.join("\n"), source);
  const lost = new Set(trusted ? [] : forgotten(linesOf(previous), update));
  if (lost.size === 0) return update;
  const kept = previous.split("\n").filter((line) => lost.has(line.trimEnd()) || headingIn(line).heading);
  return `${update}\n${sliceText(kept.join("\n"), 0, MOST_KEPT_CHARACTERS)}`;
}

/** A weak model carries the transcript on rather than sum it up, and so invents things that were never said. */
function imitates(summary: string, source: string): boolean {
  const [, spoken] = /^(?:<[\w-]+>)?(?:user|assistant): *(.{1,60})/im.exec(summary) ?? [];
  return spoken !== undefined && /^assistant:|<\/?transcript>/im.test(summary) && !source.includes(spoken.trim());
}

export const hasWords = (line: string) => !/^\W*(?:none|n\/a)?\W*$/i.test(line) || /[^\0-\x7f]/.test(line);

/** What a summary says, without its headings. */
function linesOf(summary: string): string[] {
  const { loose, sections } = split(summary);
  return [...loose, ...[...sections.values()].flat()].filter(hasWords);
}

/** Whether there is anything but headings. */
export const saysSomething = (summary: string) => linesOf(summary).length > 0;

/** The same words under the five headings. Prose that has none goes under the first. */
export function mend(summary: string): string {
  const { loose, sections } = split(summary);
  return NAMES.map((name, index) =>
    [`## ${name}`, ...(index === 0 ? loose : []), ...(sections.get(name) ?? [])].join("\n"),
  ).join("\n");
}
