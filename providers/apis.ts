// The families of routes that Pleat serves. Each has its own SDKs, and its own provider where none is configured.
import { anthropic } from "./anthropic.js";
import { withPath } from "./base-url.js";
import { providerAt } from "./index.js";
import { ollama } from "./ollama.js";
import { openai } from "./openai.js";
import type { Provider } from "./provider.js";

export interface Api {
  /** Its key under `pleat.upstreams`. */
  id: "openai" | "anthropic" | "ollama";
  usual: Provider;
  /** The environment variable from which its SDKs take their address. */
  variable: string;
  /** What that variable holds for a Pleat at `origin`. */
  clientUrl(origin: string): string;
  /** The base URL that such a value stands for. */
  baseUrl(clientUrl: string): string;
  /** A header that its SDKs send with every request, and no others do, with the value for Pleat's own calls. */
  marker?: { header: string; value: string };
  /** Routes that its clients call without that header, although they lie below another family's root. */
  strays?: readonly string[];
  /** The header that takes the bare key, where it is not `authorization: Bearer`. */
  keyHeader?: string;
  /** Its routes are below `/<root>`. The `shared` ones leave the server as it is, and the `controls` change its models. */
  own?: { root: string; shared: RegExp; controls: RegExp };
  /** Whether this hosted provider is known not to have its routes. */
  missingAt?(provider: Provider): boolean;
  /** A server that answers on these routes, and is not recognised, is taken to behave as the usual one. */
  imitated?: true;
}

/** Ollama's clients take a host alone, a port alone, or a URL. The port is 11434 unless a scheme is given. */
function ollamaUrl(value: string): string {
  const [, host = "", path = ""] = value.includes("://") ? [] : (/^([^/]*)(.*)$/.exec(value) ?? []);
  const address = /^[^[]*:.*:/.test(host) ? `[${host}]` : host.replace(/^(?=:|$)/, "127.0.0.1");
  const url = value.includes("://") ? value : `http://${address}${/:\d+$/.test(address) ? "" : ":11434"}${path}`;
  return withPath(url, (own) => `${own.replace(/\/(?:api|v1)$/, "")}/v1`);
}

export const openAiApi: Api = {
  id: "openai",
  usual: openai,
  variable: "OPENAI_BASE_URL",
  clientUrl: (origin) => `${origin}/v1`,
  baseUrl: (url) => url,
};

export const anthropicApi: Api = {
  id: "anthropic",
  usual: anthropic,
  variable: "ANTHROPIC_BASE_URL",
  clientUrl: (origin) => origin,
  baseUrl: (url) => withPath(url, (path) => `${path.replace(/\/v1(?:\/messages)?$/, "")}/v1`),
  marker: { header: "anthropic-version", value: "2023-06-01" },
  strays: ["api/hello"],
  keyHeader: "x-api-key",
  missingAt: (provider) => provider === openai,
};

export const ollamaApi: Api = {
  id: "ollama",
  usual: ollama,
  variable: "OLLAMA_HOST",
  clientUrl: (origin) => origin,
  baseUrl: ollamaUrl,
  own: {
    root: "api",
    shared: /^(?:chat|generate|embed|embeddings|show|tags|ps|version)$/,
    controls: /^(?:pull|push|create|copy|delete|blobs\/.*)$/,
  },
  missingAt: () => true,
  imitated: true,
};

export const apis: readonly Api[] = [openAiApi, anthropicApi, ollamaApi];

/** Whether the server at `baseUrl` may have these routes. */
export function maySpeak(baseUrl: string, { missingAt }: Api): boolean {
  const hosted = missingAt && providerAt(baseUrl);
  return !(hosted && missingAt(hosted));
}
