// What came of one step: the files that it used, and whether it failed.
import { type Outcome, reasonOf } from "../../../history/outcomes.js";
import { oneLine } from "../../../history/text.js";
import type { FileUse } from "./files.js";

/** What a step set out to do. A failure is open until later steps have reached all of its aims. */
export type Aim = { what: string; folder: string };

export interface Effect {
  files: FileUse[];
  /** What the tool printed. */
  lines: string[];
  reached: Aim[];
  failure?: { text: string; aims: Aim[] };
}

export const aimAt = ({ verb, path }: FileUse): Aim => ({ what: `${verb} ${path}`, folder: "" });

export function failure(attempt: string, outcome: Outcome, aims: Aim[]): Effect["failure"] {
  const reason = oneLine(reasonOf(outcome).trim(), 200);
  const ending = outcome.code ? `exited with ${outcome.code}` : "failed";
  return { text: `${oneLine(attempt, 200)} ${ending}${reason && `: ${JSON.stringify(reason)}`}`, aims };
}
