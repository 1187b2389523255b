// A conversation's text, which is never taken for markup.
import type { Child } from "hono/jsx";
import { sliceText } from "../history/text.js";
import { counted } from "./figures.js";

type Range = { from: number; to: number };

/** A long text shows about this much until it is opened, and then this much at the most. */
const OPENING_CHARS = 600;
const MOST_CHARS = 200_000;
/** How far an opening gives way to end between two words. */
const LONGEST_WORD = 100;
/** Less of an equal end may be chance. */
const LEAST_END = 16;

/** Ends at white space, or in a script without it after punctuation. */
export function openingOf(text: string, most = OPENING_CHARS): string {
  const opening = sliceText(text, 0, most + 1);
  const end = opening.slice(-LONGEST_WORD).search(/(?:\s|(?<=[。，、！？；]))[^\s。，、！？；]*$/);
  return end < 0 ? sliceText(text, 0, most) : opening.slice(0, Math.max(0, opening.length - LONGEST_WORD) + end);
}

/** With `isTarget`, the page opens at its first mark. */
export function Marked({ text, marks, isTarget }: { text: string; marks: readonly Range[]; isTarget?: boolean }) {
  return (
    <>
      {marks.map(({ from, to }, at) => (
        <>
          {text.slice(marks[at - 1]?.to ?? 0, from)}
          <mark id={isTarget && at === 0 ? "hit" : undefined}>{text.slice(from, to)}</mark>
        </>
      ))}
      {text.slice(marks.at(-1)?.to ?? 0)}
    </>
  );
}

/** Opened, a long text is in one piece, and its opening is hidden. */
export function Text({ text, code }: { text: string; code?: boolean }) {
  const kind = code ? "code" : undefined;
  if (text === "") return null;
  if (text.length <= OPENING_CHARS * 1.3) return <pre class={kind}>{text}</pre>;
  const whole = text.length > MOST_CHARS ? openingOf(text, MOST_CHARS) : text;
  return (
    <div class="long">
      <pre class={kind}>{openingOf(text)} …</pre>
      <details>
        <summary class="soft">All {counted(text.length, "character")}</summary>
        <pre class={kind}>{whole}</pre>
        {whole !== text && <p class="soft">The export and the turn's request have the rest.</p>}
      </details>
    </div>
  );
}

/** `sent` is `original` with some of it cut. What the model got is shown, and what it did not can be opened in its place. */
export function CutText({ sent, original, code }: { sent: string; original: string; code?: boolean }) {
  if (sent === original) return <Text text={sent} code={code} />;
  const { head, note, end, lastNote, cut } = partsOf(sent, original);
  const own = (text: string): Child => text.trim() && <pre class="own">{text.trim()}</pre>;
  return (
    <>
      <Text text={head} code={code} />
      <div class="cut">
        {own(note)}
        {cut && (
          <details>
            <summary class="soft">{counted(cut.length, "character")} that the model did not get</summary>
            <del>
              <pre class={code ? "code" : undefined}>{cut.length > MOST_CHARS ? openingOf(cut, MOST_CHARS) : cut}</pre>
            </del>
          </details>
        )}
      </div>
      <Text text={end} code={code} />
      {own(lastNote)}
    </>
  );
}

/** An edit keeps a text's head and its end, and puts a note after either. */
function partsOf(sent: string, original: string) {
  let from = 0;
  while (from < sent.length && sent[from] === original[from]) from++;
  const head = sliceText(sent, 0, from);
  const [rest, lost] = [sent.slice(head.length), original.slice(head.length)];
  const found = lost.length > LEAST_END ? rest.lastIndexOf(lost.slice(-LEAST_END)) : -1;
  const to = found < 0 ? rest.length : found + LEAST_END;
  let kept = 0;
  while (found >= 0 && kept < to && rest[to - kept - 1] === lost[lost.length - kept - 1]) kept++;
  const end = sliceText(rest, to - kept, to);
  const [note, lastNote] = [rest.slice(0, to - end.length), rest.slice(to)];
  return { head, note, end, lastNote, cut: lost.slice(0, lost.length - end.length) };
}
