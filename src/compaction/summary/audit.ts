import { type COMPLAINTS, HEADINGS } from "./prompts.js";

export type Flaw = keyof typeof COMPLAINTS;

const NAMES = Object.keys(HEADINGS);
/** A heading as weak models write it: bold, numbered, at another level, or with its text on the same line. */
const HEADING = new RegExp(
  `^[#*_\\d. -]{0,10}(${NAMES.join("|").replace("/", " ?/ ?")})[*_ ]*(?:$|[:：–-][*_ ]*(.*))`,
  "i",
);
/** Up to this size a summary passes, even where it is longer than a very short source. */
const ALWAYS_ALLOWED_TOKENS = 400;

/** The answer without wrapping tags or the model's thinking, also where the template opened the tag or the cap cut it short. */
export function withoutThinking(text: string): string {
  return text
    .replace(/<(think|thinking|thought|reasoning)>[\s\S]*?(?:<\/\1>|$)/gi, "")
    .replace(/^[\s\S]*<\/think(?:ing)?>/i, "")
    .replace(/<\/?(?:previous-summary|summary|notes?)\b[^>\n]*>/gi, "")
    .trim();
}

function split(summary: string): { loose: string[]; sections: Map<string, string[]> } {
  const loose: string[] = [];
  const sections = new Map<string, string[]>();
  let current = loose;
  for (const line of summary.split("\n")) {
    const [, name, rest] = HEADING.exec(line.trim()) ?? [];
    const heading = NAMES.find(
      (known) => known.replaceAll(" ", "").toLowerCase() === name?.replaceAll(" ", "").toLowerCase(),
    );
    if (heading) sections.set(heading, sections.get(heading) ?? []);
    current = (heading && sections.get(heading)) || current;
    const text = heading ? rest : line.trimEnd();
    // Small models fall into loops.
    if (text && !current.includes(text)) current.push(text);
  }
  return { loose, sections };
}

export function flawOf(
  summary: string,
  size: { cutOff: boolean; tokens: number; sourceTokens: number; cap: number },
): Flaw | undefined {
  if (size.cutOff) return "cut-off";
  if (!/[\p{L}\p{N}]/u.test(summary)) return "empty";
  if (size.tokens > Math.max(ALWAYS_ALLOWED_TOKENS, Math.min(size.sourceTokens, size.cap * 1.5))) return "oversized";
  return split(summary).sections.size < 2 ? "unstructured" : undefined;
}

/** A weak model carries the transcript on rather than sum it up, and so invents things that were never said. */
export function imitates(summary: string, source: string): boolean {
  const [, spoken] = /^(?:<[\w-]+>)?(?:user|assistant): *(.{1,60})/im.exec(summary) ?? [];
  return spoken !== undefined && /^assistant:|<\/?transcript>/im.test(summary) && !source.includes(spoken.trim());
}

/** Whether there is anything but headings. */
export function saysSomething(summary: string): boolean {
  const { loose, sections } = split(summary);
  return [...loose, ...[...sections.values()].flat()].some(
    (line) => !/^\W*(?:none|n\/a)?\W*$/i.test(line) || /[^\0-\x7f]/.test(line),
  );
}

/** The same words under the five headings. Prose that has none goes under the first. */
export function mend(summary: string): string {
  const { loose, sections } = split(summary);
  return NAMES.map((name, index) =>
    [`## ${name}`, ...(index === 0 ? loose : []), ...(sections.get(name) ?? [])].join("\n"),
  ).join("\n");
}
