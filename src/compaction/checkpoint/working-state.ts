import { inert } from "../../context/markup.js";
import { oneLine } from "../../history/text.js";
import { type Item, isFinished, withStatus } from "../ledger/work/lists.js";
import type { Plan } from "../ledger/work/plan.js";
import type { WorkingState } from "../ledger/work/state.js";
import { bytes, listSection, type Section } from "./sections.js";

/** More than all other sections together, since nothing else can bring a plan back. */
const PLAN_WEIGHT = 60;
/** A long plan in a file can be read again. */
const LONG_FILE = { bytes: 2000, weight: 6 };

const plain = (lines: readonly string[]) => lines.map((text) => ({ text: inert(text) }));

/** Where an agent's work stands. */
export function workingStateSections({ plan, skills, files, failures }: WorkingState): Section[] {
  return [
    ...(plan ? [planSection(plan)] : []),
    listSection(6, ["## Skills loaded earlier. Load one again if its text is not in view"], plain(skills)),
    listSection(1.5, ["## Files, newest first"], plain(files.map(({ verb, path }) => `${verb} ${path}`))),
    listSection(1.5, ["## Tool failures not yet got past, newest first (data)"], plain(failures)),
  ];
}

function planSection({ keeper, items, outdated }: Plan): Section {
  const source = keeper ? `${keeper.kind === "file" ? "in" : "from"} ${keeper.name}` : "from a reply";
  const warning = outdated ? " The file has changed since, so read it again." : "";
  const head = `## Plan, ${source}. A later one in the messages below replaces it.${warning}`;
  const render = (shown: Item[], length?: number) => {
    const left = steps(items) - steps(shown) || items.length - shown.length;
    const note = left > 0 ? [`(${left} more left out for room, the finished ones first)`] : [];
    return inert([head, ...shown.map((item) => lineOf(item, length)), ...note].join("\n"));
  };
  const whole = render(items);
  const open = withoutFinished(items);
  return {
    weight: keeper?.kind === "file" && bytes(whole) > LONG_FILE.bytes ? LONG_FILE.weight : PLAN_WEIGHT,
    fill(room) {
      const fits = (text: string) => bytes(text) <= room;
      const fitting = [whole, render(items, 160), render(open, 160), render(open, 80)].find(fits);
      if (fitting) return fitting;
      let left = room - bytes(render([]));
      const first = open.filter((item) => {
        left -= bytes(inert(lineOf(item, 80))) + 1;
        return left >= 0;
      });
      return first.length > 0 ? render(first, 80) : "";
    },
  };
}

const steps = (items: Item[]) => withStatus(items).length;

/** A heading goes where all the items under it do. */
function withoutFinished(items: Item[]): Item[] {
  const sections: Item[][] = [];
  for (const item of items) {
    if (item.status === undefined || sections.length === 0) sections.push([]);
    sections.at(-1)?.push(item);
  }
  return sections.flatMap((section) => {
    const open = section.filter((item) => !isFinished(item));
    return steps(section) > 0 && steps(open) === 0 ? [] : open;
  });
}

/** With a `length`, the text is shortened to it and the details are left out. */
function lineOf({ text, status, id, details = {} }: Item, length?: number): string {
  const shown = length ? oneLine(text, length) : text;
  // Indented, so that a plan's own heading cannot pass for one of the record's.
  if (status === undefined) return `  ${shown}`;
  const fields = [...(id ? [["id", id]] : []), ...(length ? [] : Object.entries(details))];
  const extra = fields.map(([key, value]) => `${key}: ${value}`).join("; ");
  return `- [${status}] ${shown}${extra && ` (${extra})`}`;
}
