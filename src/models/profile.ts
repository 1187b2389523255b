import type { Dialect } from "../dialects/dialect.js";
import type { ModelTokens } from "../history/tokens.js";
import { Calibration } from "./calibration.js";
import type { FollowUpQuirks, ModelQuirks } from "./quirks.js";

const MINUTE_MS = 60_000;

class Expiring<T> {
  #held: { value: T; until: number } | undefined;

  constructor(private readonly minutes: number) {}

  get(): T | undefined {
    return this.#held && this.#held.until > Date.now() ? this.#held.value : undefined;
  }

  set(value: T, minutes = this.minutes): void {
    this.#held = { value, until: Date.now() + minutes * MINUTE_MS };
  }
}

/** All that Pleat has learned about one model, for one account. Providers change, so most of it expires. */
export class ModelProfile {
  readonly calibration = new Calibration();
  readonly learnedWindow = new Expiring<ModelTokens>(60);
  /** An output cap that it took after refusing a larger one, with no word of its window. */
  readonly acceptedCap = new Expiring<ModelTokens>(10);
  /** How many images one request may hold. */
  readonly mostImages = new Expiring<number>(60);
  readonly quirks = new Expiring<ModelQuirks>(60);
  /** Its summary lacked the headings even when told so. Asking it twice only doubles the cost. */
  readonly ignoresHeadings = new Expiring<true>(60);
  readonly followUps = new Expiring<FollowUpQuirks>(60);
  /** Its last summary took longer than a turn may wait, so turns take a digest until one comes in time. */
  readonly tooSlow = new Expiring<boolean>(60);
  /** After failed compactions, background work skips a growing number of turns. */
  readonly backoff = new Expiring<{ failures: number; turnsToSkip: number }>(10);
  /** The dialects on which it refused to compact on its own side. */
  readonly refusedHints = new Expiring<Dialect[]>(24 * 60);
  /** It has refused a request for its prompt and output cap together. */
  countsOutput = false;
  /** The catalogue is asked once, and the server is asked to count a sample once. */
  catalogued?: { window: ModelTokens | undefined };
  measuring?: Promise<void>;
}
