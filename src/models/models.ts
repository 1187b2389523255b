import { LRUCache } from "lru-cache";
import type { Provider } from "../../providers/provider.js";
import { tenantKey } from "../caches.js";
import type { ModelSettings, Settings } from "../config/settings.js";
import { isLoopback } from "../config/urls.js";
import { scaled } from "../heap.js";
import { countedText, type History } from "../history/message.js";
import { sliceText } from "../history/text.js";
import { type Count, countOne, type EstimatedTokens, type ModelTokens } from "../history/tokens.js";
import type { UpstreamClient } from "../upstream/client.js";
import type { Target } from "../upstream/target.js";
import { catalogueWindow } from "./catalogue.js";
import { type FoundWindow, UpstreamDiscovery } from "./discovery.js";
import { ModelProfile } from "./profile.js";

export interface ModelLimits {
  provider: Provider;
  window: ModelTokens;
  source: "setting" | "learned" | "discovered" | "catalogue" | "guessed" | "default";
  /** The model's tokens per estimated token. */
  ratio: number;
  /** It would cut an oversized prompt without a word. */
  silent: boolean;
  /** It has refused a request for its prompt and output cap together. */
  countsOutput: boolean;
  maxTokens: ModelTokens | undefined;
  acceptedCap: ModelTokens | undefined;
  /** How many images one request may hold, where a refusal has shown it. */
  mostImages: number | undefined;
}

type Refusal = { limit?: ModelTokens; promptTokens?: ModelTokens; countsOutput?: boolean };

const DEFAULT_WINDOW = 128_000;
const SMALLEST_WINDOW = 128;
/** A guessed window is forgotten sooner than a stated one. */
const GUESS_MINUTES = 10;
const MOST_SAMPLE_BYTES = 4000;

/** Nothing but a guess stands behind the window. */
export const isGuessed = ({ source }: ModelLimits) => source === "guessed" || source === "default";

export function modelSettings({ upstream, model }: Pick<Target, "upstream" | "model">): ModelSettings {
  return upstream.models.get(model) ?? upstream.modelDefaults;
}

/** Each model's window and token ratio, from the best evidence there is. */
export class Models {
  readonly #profiles = new LRUCache<string, ModelProfile>({
    max: scaled(20_000),
    memoMethod: () => new ModelProfile(),
  });
  readonly #discovery: UpstreamDiscovery;

  constructor(
    private readonly client: UpstreamClient,
    private readonly count: Count,
    private readonly settings: Pick<Settings, "contextWindow" | "contextTokens">,
  ) {
    this.#discovery = new UpstreamDiscovery(client);
  }

  /** Kept apart by account, since limits differ by key and one caller must not mislead another. */
  profile({ account, upstream, api, prefix, model }: Target): ModelProfile {
    return this.#profiles.memo(tenantKey(account, `${upstream.baseUrl} ${api.id} ${prefix} ${model}`));
  }

  provider(target: Target): Promise<Provider> {
    return this.#discovery.provider(target);
  }

  /** With a `history`, a model that would truncate it unseen is first asked to count a sample. */
  async limits(target: Target, history?: History): Promise<ModelLimits> {
    const provider = await this.#discovery.provider(target);
    const { window: listed, maxTokens } = modelSettings(target);
    const configured = this.settings.contextWindow ?? listed;
    const needsServer = configured === undefined || (provider.selfHosted && provider.truncatesSilently);
    const found = needsServer ? await this.#discovery.window(target, provider) : {};
    const cutsAt = found.stated && provider.truncatesSilently?.(found.stated) ? found.stated : undefined;

    let [window, source] = this.#choose(target, provider, configured, found);
    // No error will correct a setting above the window of a server that truncates.
    if (cutsAt && cutsAt < window) [window, source] = [cutsAt, "discovered"];
    if (this.settings.contextTokens && this.settings.contextTokens < window)
      [window, source] = [this.settings.contextTokens, "setting"];
    if (cutsAt && history) await this.#measure(target, provider, history, window);

    const silent = cutsAt !== undefined && window > cutsAt * 0.9;
    const { calibration, countsOutput, acceptedCap, mostImages } = this.profile(target);
    const ratio = calibration.ratio(window / 200);
    const learned = { countsOutput, acceptedCap: acceptedCap.get(), mostImages: mostImages.get() };
    return { provider, window, source, ratio, silent, maxTokens, ...learned };
  }

  /** Takes the `usage` of an answered request. */
  observe(target: Target, limits: ModelLimits, estimated: EstimatedTokens, reported: ModelTokens | undefined): void {
    // A server that truncates cannot have read more than its window.
    if (reported === undefined || (limits.silent && reported > limits.window)) return;
    this.profile(target).calibration.observe({ estimated, reported }, limits.silent);
  }

  /** Takes a refusal's figures, and says whether its count of the prompt was believable. */
  learnFrom(target: Target, { limit, promptTokens, countsOutput }: Refusal, estimated: EstimatedTokens): boolean {
    const profile = this.profile(target);
    if (limit && limit >= SMALLEST_WINDOW) profile.learnedWindow.set(limit);
    profile.countsOutput ||= countsOutput ?? false;
    return promptTokens !== undefined && profile.calibration.correct({ estimated, reported: promptTokens });
  }

  /** Takes a window that no error stated, but under which a retry went through. */
  guess(target: Target, window: ModelTokens): void {
    this.profile(target).learnedWindow.set(Math.floor(window), GUESS_MINUTES);
  }

  #choose(
    target: Target,
    provider: Provider,
    configured: number | undefined,
    found: FoundWindow,
  ): [number, ModelLimits["source"]] {
    const profile = this.profile(target);
    // What was learned under one window that a request asked for says nothing about the next.
    const learned = target.loading?.window && found.stated ? undefined : profile.learnedWindow.get();
    if (configured && !(learned && learned < configured)) return [configured, "setting"];
    if (learned) return [learned, "learned"];
    if (found.stated) return [found.stated, "discovered"];
    if (found.guess) return [found.guess, "guessed"];
    profile.catalogued ??= { window: isLocal(target) ? undefined : catalogueWindow(target.model, provider.id) };
    return profile.catalogued.window ? [profile.catalogued.window, "catalogue"] : [DEFAULT_WINDOW, "default"];
  }

  /** A text has at most as many tokens as bytes, so the sample is safe, and a small history needs none. */
  async #measure(target: Target, provider: Provider, history: History, window: number): Promise<void> {
    const profile = this.profile(target);
    const sampleBytes = Math.min(window / 2, MOST_SAMPLE_BYTES);
    if (profile.calibration.weight >= sampleBytes / 10 || (history.at(-1)?.to ?? 0) < window / 4) return;
    profile.measuring ??= (async () => {
      const newest = history.slice(-40).map(countedText).join("\n");
      const sample = sliceText(newest, newest.length - (sampleBytes * newest.length) / Buffer.byteLength(newest));
      const reported = await provider.measure?.(this.client.probe(target), target.model, sample, target.loading);
      if (reported) profile.calibration.correct({ estimated: await countOne(this.count, sample), reported });
    })();
    await profile.measuring;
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
