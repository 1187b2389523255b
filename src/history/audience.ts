// A summary from the provider's cache has read the system text, tools, scaffolding and reasoning, which are no part of a
// history's core. So it serves the conversation that it was made for, and elsewhere only requests that present all that.
import type { Checkpoint } from "./checkpoint.js";
import { reaches } from "./core.js";
import { shortHash } from "./identity.js";
import type { History } from "./message.js";

/** What a request presents. `preamble` names what stands before its history, and is empty where nothing does. */
export interface Presented {
  history: History;
  preamble: string;
}

/** Names all that a model reads up to `cut`. `undefined` where that is the core alone. */
export function promptHash({ history, preamble }: Presented, cut: number): string | undefined {
  const { hash, core } = history[cut - 1] ?? {};
  const beside = [preamble, ...history.slice(0, cut).map(({ reasoning }) => reasoning ?? "")];
  return core === hash && !beside.some(Boolean) ? undefined : shortHash(JSON.stringify([hash, beside]));
}

/** Whether a request presents all that the summary has read. The checkpoint must be fitted to its history. */
export const presentsAll = (presented: Presented, { readPrompt, cut }: Checkpoint) =>
  readPrompt === undefined || readPrompt === promptHash(presented, cut);

/** Without an id, whoever shares a conversation's opening passes for it, so its key is not enough. */
export const isOwn = (key: string, history: History, { readFor, readAt }: Checkpoint) =>
  readFor === key && (!readAt || reaches(history, readAt));
