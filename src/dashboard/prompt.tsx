// A prompt as the model got it.
import type { Changes } from "../archive/changes.js";
import { type Block, isInTail, type Seen } from "../archive/seen.js";
import type { NamedJson } from "../dialects/display.js";
import type { Checkpoint } from "../history/checkpoint.js";
import type { ToolCall } from "../history/message.js";
import { pairResults } from "../history/pairs.js";
import { parseJson } from "../json/values.js";
import { counted } from "./figures.js";
import { CheckpointText } from "./formatted.js";
import { MessageBody, Speaker } from "./message.js";
import { messagePath, withQuery } from "./paths.js";
import { Text } from "./text.js";

/** A longer tail is shown a page at a time, the newest first. */
export const PAGE_BLOCKS = 200;

interface Subject {
  seen: Seen;
  changes?: Changes | undefined;
  checkpoint?: Checkpoint | undefined;
  /** The conversation's and the turn's. */
  path: string;
  turnPath: string;
}

/** The `page` of the tail, counted from its end, after what stands before it unless only the tail is wanted. */
export function Prompt(props: Subject & { page?: number; onlyTail?: boolean }) {
  const { seen, changes, turnPath, page = 1, onlyTail } = props;
  const { blocks, tools } = seen;
  const pairs = pairResults(blocks.map(({ content }) => content));
  const found = blocks.findIndex(isInTail);
  const tailFrom = found < 0 ? blocks.length : found;
  const to = Math.max(tailFrom, blocks.length - (page - 1) * PAGE_BLOCKS);
  const from = Math.max(tailFrom, to - PAGE_BLOCKS);
  const system = blocks.filter(({ part }) => part === "system").length;
  const named = new Set<string>();

  const stretch = (start: number, end: number) =>
    blocks.slice(start, end).map((block, offset) => {
      const id = named.has(block.part) ? undefined : block.part;
      named.add(block.part);
      return (
        <>
          {changes?.sameStart && start + offset === changes.samePrefix && <PrefixEnd />}
          <Entry {...props} block={block} id={id} call={pairs.get(start + offset)?.call} />
        </>
      );
    });
  const more = (count: number, which: string, other: number) =>
    count > 0 && (
      <li>
        <a href={`${withQuery(turnPath, { page: other > 1 ? other : undefined })}#prompt`}>
          {counted(count, `${which} message`)}
        </a>
      </li>
    );
  return (
    <ol class="messages prompt">
      {changes && !changes.sameStart && <PrefixEnd />}
      {!onlyTail && stretch(0, system)}
      {!onlyTail && tools.length > 0 && (
        <li id="tools" class="part-tools">
          <div class="soft">
            <b>{counted(tools.length, "tool")}</b>
          </div>
          <JsonList of={tools} />
        </li>
      )}
      {!onlyTail && stretch(system, tailFrom)}
      {more(from - tailFrom, "earlier", page + 1)}
      {stretch(from, to)}
      {more(blocks.length - to, "later", page - 1)}
      {changes?.sameStart && changes.samePrefix === blocks.length && <PrefixEnd />}
    </ol>
  );
}

/** The link to that mark from a `page`, which may not be the one that has it. */
export function prefixEndPath({ blocks }: Seen, changes: Changes | undefined, turnPath: string, page: number): string {
  const at = changes?.samePrefix ?? 0;
  const own = blocks.slice(0, at + 1).some(isInTail)
    ? Math.max(1, Math.ceil((blocks.length - at) / PAGE_BLOCKS))
    : page;
  return `${own === page ? "" : withQuery(turnPath, { page: own })}#prefix-end`;
}

const PrefixEnd = () => (
  <li id="prefix-end" class="prefix-end soft">
    End of the prefix that it shares with the turn before
  </li>
);

function JsonList({ of }: { of: readonly NamedJson[] }) {
  return (
    <div class="row named">
      {of.map(({ name, json }) => (
        <details>
          <summary>{name || "unnamed"}</summary>
          <pre class="code">{/\d{16}/.test(json) ? json : JSON.stringify(parseJson(json), null, 2)}</pre>
        </details>
      ))}
    </div>
  );
}

const ADDITIONS = {
  system: "system text",
  tools: "tools",
  instructions: "instructions carried past the fold",
  checkpoint: "checkpoint",
  quotes: "recalled quotes",
  tail: "added by Pleat",
};

function Entry(props: Subject & { block: Block; id: string | undefined; call: ToolCall | undefined }) {
  const { block, id, call, changes, checkpoint, path } = props;
  const { part, content, original, edit, written } = block;
  const tags = (
    <>
      {changes?.added.has(block) && <span class="tag">new</span>}
      {changes?.altered.has(block) && <span class="tag warn">changed</span>}
      {edit && <span class="tag warn">{edit}</span>}
      {written && <span class="tag warn">written by the context engine</span>}
    </>
  );
  if (content.body === "" || part === "system")
    return (
      <li id={id} class={`part-${part}`}>
        <div class="row soft speaker">
          <b>{ADDITIONS[part]}</b>
          {tags}
        </div>
        {part === "checkpoint" ? (
          <CheckpointText text={content.text} checkpoint={checkpoint} />
        ) : part === "quotes" ? (
          <pre class="code">{content.text}</pre>
        ) : (
          <Text text={content.text} />
        )}
      </li>
    );
  return (
    <li id={id} class={`part-${part} ${content.role}`}>
      <Speaker message={content} call={call}>
        {original && <a href={messagePath(path, original.hash)}>#{original.position + 1}</a>}
        {part === "instructions" && <span class="tag">carried past the fold</span>}
        {tags}
      </Speaker>
      <MessageBody message={content} original={edit && original} />
    </li>
  );
}
