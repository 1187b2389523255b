import type { EstimatedTokens, ModelTokens } from "../history/tokens.js";

/** No tokenizer is this far from o200k, so a count outside these ratios is wrong, or of a truncated prompt. */
const LOWEST = 0.5;
const HIGHEST = 8;
/** Below this, a prompt is mostly the chat template. */
const SMALLEST_SAMPLE = 16;
const DECAY = 0.3;

/** How many of a model's tokens one estimated token is, learned from what the upstream reports. */
export class Calibration {
  #estimated = 0;
  #reported = 0;

  /** `doubt` is the weight, in tokens, of the belief that the estimate is right. It keeps small prompts from deciding. */
  ratio(doubt: number): number {
    return this.#estimated === 0 ? 1 : (this.#reported + doubt) / (this.#estimated + doubt);
  }

  /** The size of the evidence, in estimated tokens. */
  get weight(): number {
    return this.#estimated;
  }

  /** Says whether the count was believable. */
  observe(estimated: EstimatedTokens, reported: ModelTokens): boolean {
    if (!believable(estimated, reported)) return false;
    this.#estimated = this.#estimated * DECAY + estimated;
    this.#reported = this.#reported * DECAY + reported;
    return true;
  }

  /** As `observe`, but replaces all earlier evidence. It is for the count in a refusal. */
  correct(estimated: EstimatedTokens, reported: ModelTokens): boolean {
    if (!believable(estimated, reported)) return false;
    [this.#estimated, this.#reported] = [estimated, reported];
    return true;
  }
}

function believable(estimated: EstimatedTokens, reported: ModelTokens): boolean {
  return estimated >= SMALLEST_SAMPLE && reported >= estimated * LOWEST && reported <= estimated * HIGHEST;
}
