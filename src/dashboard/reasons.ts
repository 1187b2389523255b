// The codes that are stored, in words.

import type { Checkpoint } from "../history/checkpoint.js";
import type { TurnFigures } from "../history/turn-record.js";

export const TRIGGERS: Record<Checkpoint["trigger"], string> = {
  ahead: "in the background, as the view neared its limit",
  threshold: "while a turn waited, as the view had reached its limit",
  overflow: "after the upstream had refused a request as too long",
  bytes: "as the history had passed maxActiveTranscriptBytes",
  manual: "on request",
  upgrade: "in the background, to replace a digest",
};

const FAILURES: Record<string, string> = {
  late: "no summary had come when the turn could wait no longer",
  slow: "the model's last summary had taken too long, so the turn did not wait",
  busy: "too many summaries were under way",
  unsteady: "the client keeps changing its earlier messages, so a summary would not be used again",
  failed: "no model gave one",
  overflow: "the call was too long for the model",
  "rate limit": "the model's rate limit was reached",
  TimeoutError: "the call timed out",
  overthought: "reasoning took all of the room for the answer",
  empty: "the answer was empty",
  "cut-off": "the answer was cut off",
  oversized: "the answer was longer than what it summarised",
  unstructured: "the answer lacked the headings",
  "no-summary": "the answer was no summary",
  imitation: "the answer carried the conversation on",
};

export function failureText(cause: string): string {
  const status = /^status (\d+)$/.exec(cause)?.[1];
  return FAILURES[cause] ?? (status ? `the upstream answered with status ${status}` : `the call failed (${cause})`);
}

const DEGRADATIONS: Record<string, string> = {
  digest: "extracts stood in for a summary",
  clipped: "messages were cut short to fit",
  instructions: "instructions outgrew their room",
  store: "the store was failing",
  engine: "the context engine failed",
};

export const degradationText = (cause: string) => DEGRADATIONS[cause] ?? cause;

const ACTIONS: Record<string, string> = {
  none: "nothing was folded",
  pruned: "nothing was folded, and old tool results were cut short",
  reused: "an earlier fold was used again",
  compacted: "the view moved to a new checkpoint",
  recovered: "the upstream refused it, and then took less",
};

/** The headers call a turn `none` that was only pruned. */
export const actionOf = ({ action, sent, received }: TurnFigures) =>
  action === "none" && sent < received ? "pruned" : action;

export const actionText = (action: string) => ACTIONS[action] ?? "";

export const TRANSCRIPTS_OFF = "Messages are not stored while pleat.transcripts is off";
