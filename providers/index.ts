import { anthropic } from "./anthropic.js";
import { azure } from "./azure.js";
import { bedrock } from "./bedrock.js";
import { deepseek } from "./deepseek.js";
import { gemini } from "./gemini.js";
import { generic } from "./generic.js";
import { groq } from "./groq.js";
import { llamaCpp } from "./llama-cpp.js";
import { lmstudio } from "./lmstudio.js";
import { type MediaCost, patches } from "./media.js";
import { mistral } from "./mistral.js";
import { ollama } from "./ollama.js";
import { openai } from "./openai.js";
import { openrouter } from "./openrouter.js";
import type { Provider } from "./provider.js";
import { vllm } from "./vllm.js";
import { xai } from "./xai.js";

/** Of several that recognise a server, the first wins. Ollama is late because others imitate its routes. */
export const providers: readonly Provider[] = [
  openai,
  azure,
  anthropic,
  gemini,
  bedrock,
  openrouter,
  groq,
  mistral,
  deepseek,
  xai,
  vllm,
  lmstudio,
  llamaCpp,
  ollama,
  generic,
];

export const defaultProvider = openai;
export const genericProvider = generic;

export const boundReasoningFormats: readonly string[] = providers.flatMap(
  (provider) => provider.boundReasoningFormats ?? [],
);

/** Every known way to turn reasoning off, for a server that has ignored the usual one. The last is Alibaba's. */
export const reasoningSwitches: Readonly<Record<string, unknown>> = Object.assign(
  {},
  ...providers.map(({ reasoningOff }) => reasoningOff),
  { enable_thinking: false },
);

export const isStaleReasoning = (refusal: string) =>
  providers.some(({ staleReasoning }) => staleReasoning?.test(refusal));

export const cachesByMarks = (model: string) => providers.some((provider) => provider.cachesByMarks?.test(model));

const MEDIA_COSTS = providers.flatMap(({ mediaCosts }) => mediaCosts ?? []);
/** Most open vision models read an image in squares of about this size. */
const USUAL_MEDIA_COST: Omit<MediaCost, "models"> = {
  image: (picture) => (picture.size ? patches(picture, 28, 4784) : picture.detail === "low" ? 85 : 1105),
  page: 2500,
};

export const mediaCostOf = (model: string) => MEDIA_COSTS.find(({ models }) => models.test(model)) ?? USUAL_MEDIA_COST;

export function providerNamed(id: string): Provider | undefined {
  const name = id.toLowerCase();
  return providers.find((provider) => provider.id === name || provider.aliases?.includes(name));
}

/** Hosted services only: a port says nothing about the server behind it. */
export function providerAt(baseUrl: string): Provider | undefined {
  if (!URL.canParse(baseUrl)) return undefined;
  const { hostname } = new URL(baseUrl);
  return providers.find((provider) => provider.hosts?.test(hostname));
}

/** The provider behind one of OpenClaw's native `api` values. */
export function providerForApi(api: string): Provider | undefined {
  return providers.find((provider) => provider.native?.apis.includes(api));
}
