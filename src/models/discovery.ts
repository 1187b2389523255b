import { LRUCache } from "lru-cache";
import { genericProvider, providers } from "../../providers/index.js";
import type { Probe, Provider } from "../../providers/provider.js";
import { shortHash } from "../history/identity.js";
import type { UpstreamClient } from "../upstream/client.js";
import type { Target } from "../upstream/target.js";

const KNOWN_MS = 600_000;
/** A server on the user's own machine is restarted with another window at a whim. */
const SELF_HOSTED_MS = 15_000;
/** A server that is starting, or has not got the model yet. */
const UNSURE_MS = 1000;

/** A window that the server has `stated`, or else its provider's `guess`. */
export type FoundWindow = { stated?: number | undefined; guess?: number };

/** Asks upstreams what they are and which windows they have. Only the first request waits for an answer. */
export class UpstreamDiscovery {
  readonly #providers = new LRUCache<string, Provider, Target>({
    max: 10_000,
    ttl: KNOWN_MS,
    ignoreFetchAbort: true,
    fetchMethod: async (_key, _stale, { context, options }) => {
      const statuses: number[] = [];
      const provider = await recognise(this.client.probe(context, (status) => statuses.push(status)));
      const sure = provider !== genericProvider || (statuses.length > 0 && !statuses.includes(503));
      options.ttl = sure ? KNOWN_MS : UNSURE_MS;
      return provider;
    },
  });

  readonly #windows = new LRUCache<string, FoundWindow, [Target, Provider]>({
    max: 10_000,
    ttl: KNOWN_MS,
    ignoreFetchAbort: true,
    fetchMethod: async (_key, _stale, { context: [target, provider], options }) => {
      const statuses: number[] = [];
      // A caller on the provider's own routes has sent its credential as the provider wants it.
      const bearer = target.api.keyHeader ? undefined : /^Bearer (.+)/i.exec(String(target.headers.authorization));
      const key = target.upstream.apiKey ?? bearer?.[1];
      const window = await provider.window?.(
        this.client.probe(target, (status) => statuses.push(status)),
        target.model,
        key,
        target.loading,
      );
      const found: FoundWindow = typeof window === "object" ? window : { stated: window };
      const answered = statuses.filter((status) => status < 300).length;
      // A guess that follows a failed question may soon give way to a fact.
      const sure = answered > 0 && (!found.guess || answered === statuses.length);
      options.ttl = !provider.selfHosted ? KNOWN_MS : sure ? SELF_HOSTED_MS : UNSURE_MS;
      return found;
    },
  });

  constructor(private readonly client: UpstreamClient) {}

  async provider(target: Target): Promise<Provider> {
    const found = await this.#recognised(target);
    return found === genericProvider && target.api.imitated ? target.api.usual : found;
  }

  async #recognised(target: Target): Promise<Provider> {
    if (target.upstream.provider) return target.upstream.provider;
    const key = keyOf(target);
    // A server that was down is asked again before anything is sent to it: it may be one that truncates.
    const allowStale = (this.#providers.peek(key, { allowStale: true }) ?? genericProvider) !== genericProvider;
    return (await this.#providers.fetch(key, { context: target, allowStale })) ?? genericProvider;
  }

  async window(target: Target, provider: Provider): Promise<FoundWindow> {
    const options = { context: [target, provider] as [Target, Provider], allowStale: !provider.selfHosted };
    const loaded = target.loading ? shortHash(JSON.stringify(target.loading.members)) : "";
    const key = `${keyOf(target)} ${provider.id} ${loaded} ${target.model}`;
    const found = provider.window && (await this.#windows.fetch(key, options));
    return found ?? {};
  }
}

/** What an upstream tells may depend on the caller's key. */
function keyOf({ upstream, account }: Target): string {
  return `${upstream.apiKey === undefined ? account : ""}\n${upstream.baseUrl}`;
}

/** Tells which server an upstream is from its answers to a few GET requests, each made once. */
export async function recognise(probe: Probe): Promise<Provider> {
  const answers = new Map<string, Promise<unknown>>();
  const askOnce: Probe = (path) => {
    const answer = answers.get(path) ?? probe(path).catch(() => undefined);
    answers.set(path, answer);
    return answer;
  };
  const matches = await Promise.all(providers.map((provider) => provider.recognise?.(askOnce)));
  return providers.find((_, index) => matches[index]) ?? genericProvider;
}
