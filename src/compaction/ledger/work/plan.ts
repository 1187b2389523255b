import { oneLine } from "../../../history/text.js";
import { wordsOf } from "./calls.js";
import type { Effect } from "./effect.js";
import type { FileUse } from "./files.js";
import {
  checklistIn,
  documentOf,
  type Item,
  isFinished,
  MOST_ITEMS,
  PLAN_WORD,
  planInReply,
  withStatus,
} from "./lists.js";
import { checklistArgument, listAfter } from "./plan-calls.js";
import { PlanFiles } from "./plan-files.js";
import type { Step } from "./steps.js";

export interface Plan {
  /** The tool or the file that keeps it. Unset for a reply. */
  keeper?: { kind: "tool" | "file"; name: string };
  items: Item[];
  /** Its file has changed since, in a way that the call does not show. */
  outdated?: boolean;
}

/** Follows the agent's plan through a history. Whichever tool, file or reply set it last has the current one. */
export class PlanTracker {
  #current: Plan | undefined;
  /** A tool's list outlasts a plan in prose, since its next call may change one item. */
  #listed: Item[] = [];
  readonly #files = new PlanFiles();

  get plan(): Plan | undefined {
    return this.#current?.items.length ? this.#current : undefined;
  }

  reply(text: string): void {
    const items = planInReply(text);
    if (!items) return;
    const known = this.#current?.items ?? [];
    const ticked = new Map(withStatus(items).map((item) => [item.text, item]));
    // A reply that only ticks off some items leaves the others standing.
    const ticksOff = [...ticked.values()].every(
      (item) => isFinished(item) && known.some(({ text }) => text === item.text),
    );
    if (ticked.size > 0 && ticksOff) {
      const status = (item: Item) => (isFinished(item) ? item : (ticked.get(item.text) ?? item)).status;
      this.#current = { ...this.#current, items: known.map((item) => ({ ...item, status: status(item) })) };
    } else if (items.length > 1 || ticked.size === 0) this.#current = { items };
  }

  step(step: Step, effect: Effect): void {
    for (const use of effect.files) this.#file(use, effect.lines);
    const [key, checklist] = checklistArgument(step) ?? [];
    // A checklist that rides on another tool's call stands even where that tool fails.
    const rides = key !== undefined && PLAN_WORD.test(wordsOf(key)) && !PLAN_WORD.test(wordsOf(step.name));
    if (effect.failure && !rides) return;
    const items = checklist ?? (effect.files.length > 0 ? undefined : listAfter(this.#listed, step, effect.lines));
    if (!items) return;
    const newest = items.slice(-MOST_ITEMS);
    if (newest.every(({ status }) => status !== undefined)) this.#listed = newest;
    this.#current = { keeper: { kind: "tool", name: oneLine(rides ? key : step.name, 60) }, items: newest };
  }

  #file(use: FileUse, printed: string[]): void {
    const file = this.#files.follow(use, printed);
    if (!file) return;
    const checklist = checklistIn(file.text);
    // To remove a file, or to look at one while there is another plan, is not to take it up.
    const takesUp = use.verb === "changed" || (use.verb === "read" && !this.#current && checklist.length > 0);
    if (!takesUp && this.#current?.keeper?.name !== file.path) return;
    const items = checklist.length > 0 ? checklist : documentOf(file.text);
    this.#current = { keeper: { kind: "file", name: file.path }, items, outdated: file.outdated };
  }
}
