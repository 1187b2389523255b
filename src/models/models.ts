import { LRUCache } from "lru-cache";
import type { Provider } from "../../providers/provider.js";
import type { ModelSettings, Settings } from "../config/settings.js";
import { isLoopback } from "../config/urls.js";
import { countedText, type History } from "../history/message.js";
import { sliceText } from "../history/text.js";
import { type Count, countOne } from "../tokens/counter.js";
import type { UpstreamClient } from "../upstream/client.js";
import { modelKey, type Target } from "../upstream/target.js";
import { Calibration } from "./calibration.js";
import { catalogueWindow } from "./catalogue.js";
import { UpstreamDiscovery } from "./discovery.js";

export interface ModelLimits {
  provider: Provider;
  window: number;
  source: "setting" | "learned" | "discovered" | "catalogue" | "default";
  /** The model's tokens per estimated token. */
  ratio: number;
  /** It would cut an oversized prompt without a word. */
  silent: boolean;
  /** It has refused a request for its prompt and output cap together. */
  countsOutput: boolean;
  maxTokens: number | undefined;
}

interface Knowledge {
  calibration: Calibration;
  learned: { window: number; until: number } | undefined;
  countsOutput: boolean;
  /** The window that the catalogue gives, looked up once. */
  listed?: { window: number | undefined };
  measuring?: Promise<void>;
}

const DEFAULT_WINDOW = 128_000;
const SMALLEST_WINDOW = 128;
/** Providers lower their limits for a while under load, so nothing learned is kept for good. */
const STATED_MS = 3_600_000;
const GUESSED_MS = 600_000;
const MOST_SAMPLE_BYTES = 4000;

export function modelSettings({ upstream, model }: Pick<Target, "upstream" | "model">): ModelSettings {
  return upstream.models.get(model) ?? upstream.modelDefaults;
}

/** Each model's window and token ratio, from the best evidence there is. */
export class Models {
  readonly #knowledge = new LRUCache<string, Knowledge>({ max: 20_000 });
  readonly #discovery: UpstreamDiscovery;

  constructor(
    private readonly client: UpstreamClient,
    private readonly count: Count,
    private readonly settings: Pick<Settings, "contextWindow" | "contextTokens">,
  ) {
    this.#discovery = new UpstreamDiscovery(client);
  }

  /** With a `history`, a model that would truncate it unseen is first asked to count a sample. */
  async limits(target: Target, history?: History): Promise<ModelLimits> {
    const known = this.#known(target);
    const provider = await this.#discovery.provider(target);
    const configured = this.settings.contextWindow ?? modelSettings(target).window;
    const needsServer = configured === undefined || (provider.selfHosted && provider.truncatesSilently);
    const found = needsServer ? await this.#discovery.window(target, provider) : { window: undefined, sure: false };
    const truncates = found.window !== undefined && found.sure && (provider.truncatesSilently?.(found.window) ?? false);

    let [window, source] = this.#choose(target, known, provider, configured, found.window);
    // No error will correct a setting above the window of a server that truncates.
    if (truncates && found.window && found.window < window) [window, source] = [found.window, "discovered"];
    if (this.settings.contextTokens && this.settings.contextTokens < window)
      [window, source] = [this.settings.contextTokens, "setting"];
    if (truncates && history) await this.#measure(target, known, provider, history, window);

    const silent = truncates && window > (found.window ?? 0) * 0.9;
    const ratio = known.calibration.ratio(window / 200);
    return {
      provider,
      window,
      source,
      ratio,
      silent,
      countsOutput: known.countsOutput,
      maxTokens: modelSettings(target).maxTokens,
    };
  }

  /** Takes the `usage` of an answered request. A count that may be of a truncated prompt is ignored. */
  observe(target: Target, limits: ModelLimits, estimated: number, reported: number | undefined): void {
    if (reported === undefined) return;
    const expected = estimated * limits.ratio;
    const cut = reported < expected * 0.7 && (limits.silent || limits.source === "default") && expected > 2000;
    const impossible = reported > limits.window && limits.source !== "default" && limits.source !== "catalogue";
    if (!cut && !impossible) this.#known(target).calibration.observe(estimated, reported);
  }

  /** Takes a refusal's figures, and says whether its count of the prompt was believable. */
  learnFrom(
    target: Target,
    refusal: { limit?: number; promptTokens?: number; countsOutput?: boolean },
    estimated: number,
  ): boolean {
    const known = this.#known(target);
    const { limit, promptTokens, countsOutput } = refusal;
    if (limit && limit >= SMALLEST_WINDOW) known.learned = { window: limit, until: Date.now() + STATED_MS };
    known.countsOutput ||= countsOutput ?? false;
    return promptTokens !== undefined && known.calibration.correct(estimated, promptTokens);
  }

  /** Takes a window that no error stated, but under which a retry went through. */
  guess(target: Target, window: number): void {
    this.#known(target).learned = { window: Math.floor(window), until: Date.now() + GUESSED_MS };
  }

  #known(target: Target): Knowledge {
    const key = modelKey(target);
    const known = this.#knowledge.get(key) ?? {
      calibration: new Calibration(),
      learned: undefined,
      countsOutput: false,
    };
    if (!this.#knowledge.has(key)) this.#knowledge.set(key, known);
    return known;
  }

  #choose(
    target: Target,
    known: Knowledge,
    provider: Provider,
    configured?: number,
    found?: number,
  ): [number, ModelLimits["source"]] {
    const learned = known.learned && known.learned.until > Date.now() ? known.learned.window : undefined;
    if (configured && !(learned && learned < configured)) return [configured, "setting"];
    if (learned) return [learned, "learned"];
    if (found) return [found, "discovered"];
    known.listed ??= { window: isLocal(target) ? undefined : catalogueWindow(target.model, provider.id) };
    return known.listed.window ? [known.listed.window, "catalogue"] : [DEFAULT_WINDOW, "default"];
  }

  /** A text has at most as many tokens as bytes, so the sample is safe, and a small history needs none. */
  async #measure(
    target: Target,
    known: Knowledge,
    provider: Provider,
    history: History,
    window: number,
  ): Promise<void> {
    const sampleBytes = Math.min(window / 2, MOST_SAMPLE_BYTES);
    if (known.calibration.weight >= sampleBytes / 10 || (history.at(-1)?.to ?? 0) < window / 4) return;
    known.measuring ??= (async () => {
      const newest = history.slice(-40).map(countedText).join("\n");
      const sample = sliceText(newest, newest.length - (sampleBytes * newest.length) / Buffer.byteLength(newest));
      const reported = await provider.measure?.(this.client.probe(target), target.model, sample);
      if (reported) known.calibration.observe(await countOne(this.count, sample), reported);
    })();
    await known.measuring;
  }
}

/** A model's published window says nothing about how somebody's own server loaded it. */
function isLocal({ upstream }: Target): boolean {
  const { hostname } = new URL(upstream.baseUrl);
  const nearby =
    isLoopback(hostname) ||
    /^(?:10\.|192\.168\.|172\.(?:1[6-9]|2\d|3[01])\.|[^.]+$)|\.(?:local|lan|internal)$/.test(hostname);
  return nearby && !upstream.provider?.hosts;
}
