import { coreText } from "../../history/core.js";
import { Credentials, credentialsIn } from "../../history/credentials.js";
import type { CountedHistory, CountedMessage } from "../../history/message.js";
import { paced } from "../../pace.js";
import { memoised } from "../ledger/memo.js";

/** A history without its credentials. They go before anything is shortened, since half of one is no longer recognised. */
export interface Masking {
  /** With none at all: for models and plugins, wherever they run, and for the list of identifiers. */
  masked: CountedHistory;
  /** With those that the person gave, in their own words: for what a checkpoint quotes. */
  quotable: CountedHistory;
  mask(text: string): string;
}

const shownIn = memoised(credentialsIn, (value) => 40 + value.length);

/** Only the text that a checkpoint at `cut` may hold is given back, but all of it may give a credential away. `others` are known from elsewhere. */
export async function maskingOf(
  history: CountedHistory,
  cut: number,
  frames: readonly string[],
  others: readonly string[] = [],
): Promise<Masking> {
  const credentials = new Credentials();
  credentials.learn(others);
  await paced(history, (message) => credentials.learn(shownIn(message)));
  const masked: CountedMessage[] = [];
  const quotable: CountedMessage[] = [];
  await paced(coreText(history, cut, frames), (message) => {
    const mayHold = credentials.bytes > 0 || message.reasoning || shownIn(message).length > 0;
    const hidden = mayHold ? credentials.masked(message) : message;
    masked.push(hidden);
    quotable.push(hidden === message ? message : credentials.quotable(message));
  });
  return { masked, quotable, mask: (text) => credentials.mask(text) };
}
