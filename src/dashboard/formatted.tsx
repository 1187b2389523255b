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

/** A checkpoint's text in its order: the summary formatted, and what code kept word for word as it stands. */
export function CheckpointText({ text, checkpoint }: { text: string; checkpoint: Checkpoint | undefined }) {
  const part = checkpoint?.parts?.find(([kind]) => kind === "summary");
  const summary = (part ? checkpoint?.text.slice(part[1], part[2]) : checkpoint?.summary)?.trim();
  const at = summary ? text.indexOf(summary) : -1;
  if (!summary || at < 0) return <pre class="code">{text}</pre>;
  const [before, after] = [text.slice(0, at).trim(), text.slice(at + summary.length).trim()];
  return (
    <div class="stack">
      {before && <pre class="code">{before}</pre>}
      <Formatted text={summary} />
      {after && <pre class="code">{after}</pre>}
    </div>
  );
}
