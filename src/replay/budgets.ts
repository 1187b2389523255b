import { InputError } from "../errors.js";
import { tokensOf } from "./meter.js";
import type { Recording } from "./recording.js";

/** The smallest that the setting takes. */
const LEAST = 1024;
const MOST_BUDGETS = 12;
const SHARES = [1 / 2, 3 / 8, 1 / 4, 1 / 8];

/** Reads the value of `--budgets`. */
export function budgetsIn(list: string, window: number): number[] {
  const words = list.split(",").map((word) => word.trim());
  // "16,000" would otherwise be read as two budgets.
  if (!words.every((word) => /^[1-9]\d{0,8}$/.test(word)))
    throw new InputError("--budgets must be whole numbers of tokens with commas between them, such as 16000,32000.");
  if (words.length > MOST_BUDGETS)
    throw new InputError(`--budgets has ${words.length} budgets, and a sweep takes at most ${MOST_BUDGETS}.`);
  return words.map((word) => checkedBudget(Number(word), window));
}

export function checkedBudget(budget: number, window: number): number {
  if (budget < LEAST) throw new InputError(`A budget of ${budget} is too small. The least is ${LEAST} tokens.`);
  if (budget < window) return budget;
  throw new InputError(
    `A budget of ${budget} changes nothing in a window of ${window} tokens. Give a smaller one, or a larger --context-window.`,
  );
}

/** Shares of the window, or of the conversation where that is smaller, since a budget that it never reaches shows nothing. */
export function usualBudgets({ tools, system, history }: Recording, window: number): number[] {
  const size = tokensOf([...(tools ? [tools] : []), ...system, ...history]);
  const most = Math.min(window, size);
  const step = window % 1000 === 0 ? 1000 : 1024;
  if (most >= LEAST * 2) return SHARES.map((share) => Math.max(LEAST, Math.round((most * share) / step) * step));
  const what = size < window ? "conversation" : "window";
  throw new InputError(`A ${what} of ${most} tokens is too small to sweep, since the least budget is ${LEAST}.`);
}
