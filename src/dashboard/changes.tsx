// What differs between a turn's prompt and the one before, in words.
import type { Changes } from "../archive/changes.js";
import type { Block, Seen } from "../archive/seen.js";
import type { TurnRecord, WindowPart } from "../history/turn-record.js";
import { counted, exact, listed, numbers, percent } from "./figures.js";

const PARTS: Partial<Record<WindowPart, string>> = {
  system: "The system text changed.",
  tools: "The tools changed.",
  instructions: "The instructions carried past the fold changed.",
};

/** Their count, with their numbers where they are one run. */
function messagesIn(blocks: readonly Block[]): string {
  const [first, last] = [blocks[0]?.original?.position, blocks.at(-1)?.original?.position];
  const isRun = first !== undefined && last === first + blocks.length - 1;
  return counted(blocks.length, "message") + (isRun ? ` (${numbers(first, last + 1)})` : "");
}

function linesOf(changes: Changes, turn: TurnRecord, before: TurnRecord): string[] {
  const { parts, settings, added, removed, altered } = changes;
  const of = (blocks: Iterable<Block>, wanted: WindowPart) => [...blocks].filter(({ part }) => part === wanted);
  const [is, was] = [turn.facts?.checkpoint, before.facts?.checkpoint];
  const checkpoint =
    !is && was
      ? "The checkpoint is gone."
      : is !== was
        ? "There is a new checkpoint."
        : "The checkpoint's wording changed.";
  const [shortened, otherwise] = [true, false].map((cut) =>
    of(altered, "tail").filter(({ edit }) => Boolean(edit) === cut),
  );
  const some = (blocks: Block[] = [], text: (messages: string) => string) =>
    blocks.length > 0 && text(messagesIn(blocks));
  const others = settings.filter((name) => name !== "model");
  return [
    settings.includes("model") && `The model changed from ${before.facts?.model} to ${turn.facts?.model}.`,
    ...parts.map((part) => PARTS[part] ?? checkpoint),
    some(of(removed, "tail"), (messages) => `${messages} left the view.`),
    some(shortened, (messages) => `Pleat cut ${messages} short.`),
    some(otherwise, (messages) => `${messages} went with other text, arguments or reasoning.`),
    some(of(added, "tail"), (messages) => `${messages} came in.`),
    of(removed, "quotes").length > 0 && "Earlier quotes were dropped.",
    of(added, "quotes").length > 0 && "Quotes were recalled.",
    others.length > 0 && `The request has another ${listed(others)}.`,
  ].filter((line) => line !== false);
}

export function ChangeList(props: { changes: Changes | undefined; turn: TurnRecord; before: TurnRecord | undefined }) {
  const { changes, turn, before } = props;
  if (!before) return <p class="soft">This is the first turn.</p>;
  if (!changes) return <p class="soft">Turn {before.number} has no record to compare with.</p>;
  const lines = linesOf(changes, turn, before);
  if (lines.length === 0) return <p>Nothing: it is the same prompt again.</p>;
  return (
    <ul>
      {lines.map((line) => (
        <li>{line}</li>
      ))}
    </ul>
  );
}

const PLACES: Record<WindowPart, string> = {
  system: "the system text",
  tools: "the tools",
  instructions: "the carried instructions",
  checkpoint: "the checkpoint",
  quotes: "the recalled quotes",
  tail: "a message of the tail",
};

/** Where a provider's cache had to end, and what the upstream said that it served. `end` leads to that place. */
export function CacheNote(props: { seen: Seen; changes: Changes | undefined; turn: TurnRecord; end: string }) {
  const { seen, changes, turn, end } = props;
  const { input, cached, cacheWritten } = turn.facts?.usage ?? {};
  const placeOf = (block: Block | undefined) =>
    block?.original ? `message #${block.original.position + 1}` : block && PLACES[block.part];
  const [last, next] = [-1, 0].map((step) => placeOf(seen.blocks[(changes?.samePrefix ?? 0) + step]));
  const [why, where] = !changes?.sameStart
    ? ["The model or its tools are new", "at the very start"]
    : changes.grew || !next
      ? [next ? "The prompt only grew" : "The prompt has nothing new", `after ${last}`]
      : ["Something that was sent before has changed", `at ${next}`];
  return (
    <ul>
      {changes && (
        <li>
          {why}, so the cached prefix ends <a href={end}>{where}</a>.
        </li>
      )}
      <li>
        {cached === undefined
          ? "The upstream did not say how much came from its cache."
          : `The upstream read ${exact(cached)} tokens from its cache${input ? `, ${percent(cached / input)} of the prompt` : ""}.`}
        {cacheWritten ? ` It wrote ${exact(cacheWritten)} to it.` : ""}
      </li>
    </ul>
  );
}
