// Shares a checkpoint's room among its parts. Sizes are UTF-8 bytes, which the caller scales to tokens.
import { sliceText } from "../../history/text.js";
import type { Identifier } from "../ledger/identifiers.js";

export interface Section {
  /** Unset, it is part of the ledger. */
  kind?: "summary" | "notes";
  /** Its share of the room is its weight over the sum of all weights. */
  weight: number;
  /** Its text within `room`, or nothing. It may leave out what the sections above it have `shown`. */
  fill(room: number, shown: string): string;
}

export interface Line {
  text: string;
  order?: number;
  /** Left out where a section above has it. */
  once?: boolean;
}

export const bytes = (text: string) => Buffer.byteLength(text);

/** Sections that need less than their share are filled first, and what they leave goes to the rest. */
export function fillSections(sections: readonly Section[], room: number): { section: Section; text: string }[] {
  const parts = sections.map((section) => ({ section, text: section.fill(room, "") }));
  let [left, weights] = [room, sections.reduce((sum, { weight }) => sum + weight, 0)];
  for (const part of parts.toSorted((a, b) => bytes(a.text) / a.section.weight - bytes(b.text) / b.section.weight)) {
    const share = (left * part.section.weight) / weights;
    if (bytes(part.text) > share) part.text = part.section.fill(share, "");
    left -= bytes(part.text);
    weights -= part.section.weight;
  }
  // A second pass leaves out what an earlier section already shows, and uses the room that this frees.
  let shown = "";
  for (const part of parts) {
    left += bytes(part.text);
    part.text = part.section.fill(left, shown);
    shown += `\n${part.text}`;
    left -= bytes(part.text);
  }
  return parts.filter(({ text }) => text !== "");
}

/** Takes lines from the front while they fit, and shows them by `order`. */
export function listSection(
  weight: number,
  [head, foot]: readonly [string, string?],
  lines: readonly Line[],
  most = Number.POSITIVE_INFINITY,
): Section {
  return {
    weight,
    fill(room, shown) {
      let left = Math.min(room, most) - bytes(head + (foot ?? ""));
      const taken = lines.filter(({ text, once }) => {
        const cost = bytes(text) + 3;
        if (cost > left || (once && shown.includes(text))) return false;
        left -= cost;
        return true;
      });
      if (taken.length === 0) return "";
      const listed = taken.sort((a, b) => (a.order ?? 0) - (b.order ?? 0)).map(({ text }) => `- ${text}`);
      return [head, ...listed, ...(foot ? [foot] : [])].join("\n");
    },
  };
}

/** Shortens the longest parts of a summary first, so that every heading stays. */
export function proseSection(weight: number, prose: string): Section {
  const parts = prose.split(/\n(?=#{1,3} )/);
  const within = (cap: number) =>
    parts
      .map((part) => (part.length <= cap ? part : `${sliceText(part, 0, cap).replace(/\s\S{0,30}$/, "")} …`))
      .join("\n");
  return {
    weight,
    fill(room) {
      let cap = prose.length;
      while (cap > 40 && bytes(within(cap)) > room) cap = Math.floor(cap * 0.9);
      return within(cap);
    },
  };
}

/** Whether `part` is the end of `path` or one of its folders, and so need not be listed beside it. */
function covers(path: string, part: string): boolean {
  return (
    path.length > part.length &&
    (path.endsWith(part) ? path.at(-part.length - 1) === "/" : part.includes("/") && path.startsWith(`${part}/`))
  );
}

/** Values come first. Notes take a quarter of the room, or all that the values leave. */
export function identifierSection(weight: number, head: string, identifiers: readonly Identifier[]): Section {
  return {
    weight,
    fill(room, shown) {
      let left = room - bytes(head);
      let forNotes = Math.max(left / 4, left - identifiers.reduce((sum, { value }) => sum + bytes(value) + 2, 0));
      let taken: Identifier[] = [];
      const notes = new Set([""]);
      for (const { value, note } of identifiers) {
        if (shown.includes(value) || taken.some((other) => covers(other.value, value))) continue;
        const covered = taken.filter((other) => covers(value, other.value));
        const cost = covered.reduce((sum, other) => sum - bytes(other.value) - 2, bytes(value) + 2);
        if (cost > left) continue;
        left -= cost;
        const noteCost = bytes(note) + 4;
        if (!notes.has(note) && noteCost <= Math.min(forNotes, left)) {
          notes.add(note);
          [left, forNotes] = [left - noteCost, forNotes - noteCost];
        }
        if (covered.length > 0) taken = taken.filter((other) => !covered.includes(other));
        taken.push({ value, note: notes.has(note) ? note : "" });
      }
      const byNote = new Map<string, string[]>();
      for (const { value, note } of taken) byNote.set(note, [...(byNote.get(note) ?? []), value]);
      const lines = [...byNote].map(([note, group]) => `- ${note && `${note}: `}${group.join(", ")}`);
      return lines.length > 0 ? [head, ...lines].join("\n") : "";
    },
  };
}
