import { raw } from "hono/html";
import MarkdownIt from "markdown-it";
import type { Checkpoint } from "../history/checkpoint.js";

// No HTML, links, images, escapes or entities, so every character of a path or a tag is shown as it was written.
const markdown = new MarkdownIt("zero", { breaks: true }).enable(
  "heading list blockquote fence table newline backticks emphasis".split(" "),
);
const { rules } = markdown.renderer;
// `__init__` and `*.ts` are names far more often than emphasis.
for (const name of ["em_open", "em_close", "strong_open", "strong_close"])
  rules[name] = (tokens, at, options, _, renderer) =>
    tokens[at]?.markup === "**" ? renderer.renderToken(tokens, at, options) : (tokens[at]?.markup ?? "");
rules.heading_open = () => "<h4>";
rules.heading_close = () => "</h4>";
// Their alignment would be an inline style, which the page's policy refuses.
for (const cell of ["th", "td"]) rules[`${cell}_open`] = () => `<${cell}>`;

/** What a model wrote, with its headings and lists. */
export function Formatted({ text }: { text: string }) {
  return <div class="prose">{raw(markdown.render(text))}</div>;
}

/** A checkpoint's text in its order: what a model wrote formatted, and what code kept word for word as it stands. */
export function CheckpointText({ text, checkpoint }: { text: string; checkpoint: Checkpoint | undefined }) {
  const { parts, text: stored = "", summary = "" } = checkpoint ?? {};
  const written = parts?.flatMap(([kind, from, to]) => (kind === "ledger" ? [] : stored.slice(from, to))) ?? [summary];
  const verbatim = (own: string) => own.trim() && <pre class="code">{own.trim()}</pre>;
  let done = 0;
  const sections = written.map((prose) => {
    const at = prose.trim() === "" ? -1 : text.indexOf(prose, done);
    if (at < 0) return null;
    const before = text.slice(done, at);
    done = at + prose.length;
    return (
      <>
        {verbatim(before)}
        <Formatted text={prose} />
      </>
    );
  });
  return (
    <div class="stack">
      {sections}
      {verbatim(text.slice(done))}
    </div>
  );
}
