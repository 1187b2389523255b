import type { EstimatedTokens, ModelTokens } from "../history/tokens.js";

/** One prompt's size, by Pleat's count and by the upstream's. */
export type Sample = { estimated: EstimatedTokens; reported: ModelTokens };

/** No tokenizer is this far from o200k, so a count outside these ratios is wrong, or of a truncated prompt. */
const LOWEST = 0.5;
const HIGHEST = 8;
/** Below this, a prompt is mostly the chat template. */
const SMALLEST_SAMPLE = 16;
/** With less evidence than this, the template may still be most of it. */
const SETTLED_WEIGHT = 200;
/** Two ratios agree within this factor. Before there is evidence, any up to `HIGHEST_USUAL` agrees. */
const TOLERANCE = 1.25;
const HIGHEST_USUAL = 1.5;
/** A new sample displaces its own size in older evidence, but leaves this share of it. */
const KEPT_SHARE = 0.3;
const SHORTEST_RUN = 3;
/** Too low a ratio loses text where no refusal will correct it. */
const RUN_TO_LOWER_SILENT = 6;
const LONGEST_RUN = HIGHEST + 1;

const ratioOf = ({ estimated, reported }: Sample) => reported / estimated;
const agree = (a: number, b: number) => a <= b * TOLERANCE && b <= a * TOLERANCE;

/**
 * How many of a model's tokens one estimated token is, learned from what the upstream reports. A count may include
 * the provider's own search, or leave out what was cached or cut. So one that disagrees with the evidence is set
 * aside, until a run of them shows a tokenizer at work.
 */
export class Calibration {
  #evidence: Sample = { estimated: 0, reported: 0 };
  #outliers: Sample[] = [];

  /** `doubt` is the weight, in tokens, of the belief that the estimate is right. It keeps small prompts from deciding. */
  ratio(doubt: number): number {
    const { estimated, reported } = this.#evidence;
    return estimated === 0 ? 1 : (reported + doubt) / (estimated + doubt);
  }

  /** The size of the evidence, in estimated tokens. */
  get weight(): number {
    return this.#evidence.estimated;
  }

  /** Takes a reply's count. A `silent` server truncates unseen, so there a higher count is believed at once. */
  observe(sample: Sample, silent: boolean): void {
    if (!believable(sample)) return;
    const settled = this.weight >= SETTLED_WEIGHT;
    const factor = ratioOf(sample) / (settled ? ratioOf(this.#evidence) : 1);
    const highest = silent ? Infinity : settled ? TOLERANCE : HIGHEST_USUAL;
    if (factor >= 1 / TOLERANCE && factor <= highest) this.#add(sample);
    // The more that a count claims, the longer the run that must bear it out.
    else if (factor > 1) this.#setAside(sample, Math.min(Math.ceil(factor) + 1, LONGEST_RUN));
    else this.#setAside(sample, silent ? RUN_TO_LOWER_SILENT : SHORTEST_RUN);
  }

  /** Replaces all evidence with a count of the prompt alone, such as a refusal's. Says whether it was believable. */
  correct(sample: Sample): boolean {
    if (!believable(sample)) return false;
    [this.#evidence, this.#outliers] = [sample, []];
    return true;
  }

  #add(sample: Sample): void {
    const { estimated, reported } = this.#evidence;
    const kept = Math.max(KEPT_SHARE, 1 - sample.estimated / estimated);
    this.correct({ estimated: estimated * kept + sample.estimated, reported: reported * kept + sample.reported });
  }

  #setAside(sample: Sample, runNeeded: number): void {
    this.#outliers = [...this.#outliers, sample].slice(-LONGEST_RUN);
    if (this.#outliers.length >= runNeeded && proportional(this.#outliers.slice(-runNeeded))) this.correct(sample);
  }
}

function believable(sample: Sample): boolean {
  return sample.estimated >= SMALLEST_SAMPLE && ratioOf(sample) >= LOWEST && ratioOf(sample) <= HIGHEST;
}

/** A tokenizer's counts grow in step with the prompts. A search adds a lump, and a truncated count stands still. */
function proportional(run: readonly Sample[]): boolean {
  const least = run.reduce((a, b) => (b.estimated < a.estimated ? b : a));
  const most = run.reduce((a, b) => (b.estimated > a.estimated ? b : a));
  const growth = (most.reported - least.reported) / (most.estimated - least.estimated);
  return run.every((sample) => agree(ratioOf(sample), growth));
}
