import { type Api, anthropicApi, apis, maySpeak, ollamaApi } from "../../providers/apis.js";
import { defaultProvider, providerAt, providerForApi, providerNamed, providers } from "../../providers/index.js";
import type { Provider } from "../../providers/provider.js";
import { keyName, type Reporter } from "./error.js";
import type { Block } from "./schema/models.js";
import type { Routes, Upstream } from "./settings.js";
import { nearest } from "./spelling.js";
import { baseUrlOf, sameUrl } from "./urls.js";
import type { Variables } from "./variables.js";

/** The base URL for all routes, and those for one family of them. */
export type UpstreamUrls = Partial<Record<Api["id"] | "all", string | undefined>>;

/** OpenClaw's names for OpenAI's two wire formats. */
const COMPATIBLE_API = /^openai-(completions|responses)$/;

/** One object for each upstream that the config names, since upstreams are compared by identity. */
export class Upstreams {
  readonly default: Upstream;
  readonly homes: Routes["homes"];
  readonly assumed: Routes["assumed"];
  readonly configured = new Map<string, Upstream>();
  readonly blocks = new Map<Upstream, Block>();
  /** The lower-case ids of blocks that have no URL. */
  readonly hostless = new Set<string>();
  /** The default upstream is a URL that matches no block. */
  readonly bare: boolean;
  private readonly writtenUrls = new Map<Upstream, string>();
  private readonly blockless = new Map<Provider, Upstream>();

  constructor(
    blocks: Record<string, Block>,
    { urls, provider }: { urls: UpstreamUrls; provider: { id: string; key: string } | undefined },
    private readonly variables: Variables,
    private readonly report: Reporter,
  ) {
    for (const [id, block] of Object.entries(blocks)) this.addBlock(id, block);
    const { id, key } = provider ?? { id: defaultProvider.id, key: "" };
    const general = urls.all ? this.at(urls.all, id, "default") : this.find(id);
    if (!general) throw report.error(key, `${this.whyMissing(id)} Or give --upstream`);
    this.default = urls.openai ? this.at(urls.openai, id, "default") : general;
    this.bare = Boolean(urls.openai ?? urls.all) && !this.blocks.has(this.default);
    // Unless the file gives a key, the default upstream gets the caller's, whatever the environment holds.
    if (this.blocks.get(this.default)?.apiKey === undefined) this.default.apiKey = undefined;

    // A block that moves OpenAI's routes elsewhere is a gateway, whose callers' keys must not go to other providers.
    const isGateway = !sameUrl(general.baseUrl, defaultProvider.baseUrl ?? "");
    const follows = (api: Api) => {
      const hasBlock = this.block(api.usual.id) !== undefined;
      // Who gave one URL for everything has allowed no other host. Requests that it cannot take are refused.
      if (!maySpeak(general.baseUrl, api)) return urls.all !== undefined && !hasBlock;
      return Boolean(urls.all ?? provider) || (isGateway && !hasBlock);
    };
    const homeOf = (api: Api): Upstream => {
      const { id: name, usual, baseUrl } = api;
      const url = urls[name];
      if (url) return this.withCallersKey(this.at(url, usual.id, name));
      if (!follows(api)) return this.withCallersKey(this.find(usual.id) ?? general);
      // Servers that offer these routes beside OpenAI's often have them below such a path, and name it without `/v1`.
      const moved = general.baseUrl.endsWith(`/${name}`) && { baseUrl: baseUrl(general.baseUrl) };
      return this.withCallersKey(moved ? this.variantOf(general, moved) : general);
    };
    this.homes = { openai: this.default, anthropic: homeOf(anthropicApi), ollama: homeOf(ollamaApi) };
    const isAssumed = (api: Api) => !urls[api.id] && !follows(api) && !this.block(api.usual.id);
    this.assumed = apis.filter(isAssumed).map((api) => api.id);
  }

  get all(): Set<Upstream> {
    return new Set([...Object.values(this.homes), ...this.configured.values(), ...this.blockless.values()]);
  }

  block(id: string): Upstream | undefined {
    const provider = providerNamed(id.toLowerCase());
    const underOtherName = [...this.configured].find(([other]) => provider && providerNamed(other) === provider);
    return this.configured.get(id.toLowerCase()) ?? underOtherName?.[1];
  }

  find(id: string): Upstream | undefined {
    const provider = providerNamed(id.toLowerCase());
    const block = this.block(id);
    if (block || !provider) return block;
    if (this.isDefault(provider)) return this.default;
    if (provider.baseUrl && !this.blockless.has(provider)) {
      const upstream = plainUpstream(provider.id, provider.baseUrl, provider);
      this.blockless.set(provider, { ...upstream, apiKey: this.usualKey(provider) });
    }
    return this.blockless.get(provider);
  }

  /** Whole sentences, to follow a key's name. */
  whyMissing(id: string): string {
    if (id.includes("/")) return "is neither a model nor provider/model-id. Complete the name.";
    const remedy = `Give ${keyName(["models", "providers", id])} a baseUrl.`;
    if (providerNamed(id.toLowerCase()) || this.hostless.has(id.toLowerCase()))
      return `names the provider "${id}", which has no usual URL. ${remedy}`;
    const meant = nearest(id, [...this.configured.keys(), ...providers.map((provider) => provider.id)]);
    return `names the unknown provider "${id}". ${meant ? `Did you mean ${meant}? ` : ""}${remedy}`;
  }

  private isDefault(provider: Provider): boolean {
    // It is still unset while the constructor looks for it.
    const url: string | undefined = this.default?.baseUrl;
    if (!url) return false;
    return providerAt(url) === provider || (provider.baseUrl !== undefined && sameUrl(provider.baseUrl, url));
  }

  private at(url: string, preferred: string, id: string): Upstream {
    return this.blockAt(url, preferred) ?? plainUpstream(id, url, providerAt(url));
  }

  /** A key from the environment is for requests that name the provider. Those that only come by its routes bring their own. */
  private withCallersKey(upstream: Upstream): Upstream {
    const fromEnvironment = upstream.apiKey !== undefined && this.blocks.get(upstream)?.apiKey === undefined;
    return fromEnvironment ? this.variantOf(upstream, { apiKey: undefined }) : upstream;
  }

  private variantOf(upstream: Upstream, changes: Partial<Upstream>): Upstream {
    const [variant, block] = [{ ...upstream, ...changes }, this.blocks.get(upstream)];
    if (block) this.blocks.set(variant, block);
    return variant;
  }

  /** Two blocks may share a URL with different keys, so the primary model's comes first. */
  private blockAt(url: string, preferred: string): Upstream | undefined {
    return [this.block(preferred), ...this.configured.values()].find(
      (block) => block && (sameUrl(block.baseUrl, url) || sameUrl(this.writtenUrls.get(block) ?? block.baseUrl, url)),
    );
  }

  private usualKey(provider: Provider | undefined): string | undefined {
    return provider?.keyVariable ? this.variables.get(provider.keyVariable)?.trim() : undefined;
  }

  private addBlock(id: string, block: Block): void {
    const key = keyName(["models", "providers", id]);
    if (this.configured.has(id.toLowerCase())) throw this.report.error(key, "is there twice: ids ignore case");
    const named = providerNamed(id.toLowerCase());
    const fail = (problem: string) => this.report.error(`${key}.baseUrl`, problem);
    const written = block.baseUrl && baseUrlOf(block.baseUrl, fail);
    const native = block.api && !COMPATIBLE_API.test(block.api) ? block.api : undefined;
    const speaker = native ? providerForApi(native) : undefined;
    // With no `api`, OpenClaw speaks a known provider's native one.
    const mapping = (block.api ? speaker : named)?.native;
    const baseUrl = written ? (mapping?.compatibleUrl(written) ?? written) : named?.baseUrl;
    if (!baseUrl) {
      this.hostless.add(id.toLowerCase());
      this.report.warn(
        `${key}.baseUrl`,
        "is missing and has no usual value, so requests for this provider are refused",
      );
      return;
    }
    if (native && !mapping) {
      this.report.warn(`${key}.api`, `is "${native}", which Pleat cannot map, so baseUrl must be OpenAI-compatible`);
    }

    const headers = Object.entries(block.headers ?? {}).filter(([, value]) => value !== "");
    const upstream: Upstream = {
      ...plainUpstream(id, baseUrl, providerAt(baseUrl) ?? named ?? speaker),
      // By id only: a third party that speaks a provider's API must not get that provider's key.
      apiKey: block.apiKey ?? this.usualKey(named),
      headers: Object.fromEntries(headers.map(([name, value]) => [name.toLowerCase(), value])),
      timeoutMs: block.timeoutSeconds && block.timeoutSeconds * 1000,
    };
    this.configured.set(id.toLowerCase(), upstream);
    this.blocks.set(upstream, block);
    if (written) this.writtenUrls.set(upstream, written);
  }
}

function plainUpstream(id: string, baseUrl: string, provider: Provider | undefined): Upstream {
  const unset = { apiKey: undefined, timeoutMs: undefined };
  return { id, baseUrl, provider, ...unset, headers: {}, modelDefaults: {}, models: new Map() };
}
