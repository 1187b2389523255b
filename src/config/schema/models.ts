import { z } from "zod";
import { address, headerName, ignored, name, notes, positive, seconds, secret } from "./values.js";

const relayed = "requests are relayed as the client sent them";
const perProvider = "it is set for a whole provider, so give this model a provider block of its own";
const price = z.number().min(0);

export const params = z
  .object({
    responsesServerCompaction: z.boolean().optional().describe("Ask the provider to compact on its side as well."),
    responsesCompactThreshold: positive
      .optional()
      .describe("The tokens at which the provider compacts. Unset, 70% of the window."),
  })
  .meta(notes({ unknownKeys: "warn", unknownReason: relayed }))
  .optional();

const model = z
  .object({
    id: name.describe("The model's name at the provider."),
    contextWindow: positive.optional().describe("Its window, in tokens."),
    contextTokens: positive.optional().describe("The window to work within. It beats `contextWindow`."),
    maxTokens: positive.optional().describe("The most tokens that it can write."),
    cost: z
      .object({
        input: price.default(0).describe("Dollars per million input tokens."),
        output: price.default(0).describe("Dollars per million output tokens."),
        cacheRead: price.optional().describe("Dollars per million cached input tokens. Unset, the input price."),
        cacheWrite: price
          .optional()
          .describe("Dollars per million tokens written to the cache. Unset or 0, the input price."),
      })
      .optional(),
    params,
    baseUrl: ignored(perProvider),
    api: ignored(perProvider),
    headers: ignored(perProvider),
    compat: ignored(relayed),
  })
  .meta(notes({ unknownKeys: "warn", descriptive: ["name", "reasoning", "input"] }));

const block = z
  .object({
    baseUrl: address.optional().describe("The provider's base URL. A known provider may leave it out."),
    apiKey: secret.optional().describe("The key that Pleat sends, in place of the caller's."),
    api: name.optional().describe("The API at `baseUrl`. A native one is mapped to its OpenAI-compatible endpoint."),
    headers: z
      .record(headerName, secret.describe("A header added to every request."))
      .meta(notes({ expected: "an object of header names and values" }))
      .optional(),
    timeoutSeconds: seconds.optional().describe("The longest silence to wait through. Unset, as long as the client."),
    contextWindow: positive.optional().describe("The window of models that give none."),
    contextTokens: positive.optional().describe("The window to work within, for models that give no smaller one."),
    maxTokens: positive.optional().describe("The output cap of models that give none."),
    params,
    models: z.array(model).optional(),
    auth: ignored("Pleat authenticates with `apiKey` and `headers` only", "api-key"),
    authHeader: ignored("the key goes in the header that the provider's compatible endpoint takes", false),
    request: ignored("Pleat has no transport settings for a single provider"),
    injectNumCtxForOpenAICompat: ignored(relayed, false),
  })
  .meta(notes({ unknownKeys: "warn" }));

export const models = z
  .object({
    mode: ignored("the built-in providers are always known", "merge"),
    providers: z.record(z.string(), block).default({}),
  })
  .prefault({});

export type Block = z.output<typeof block>;
export type Params = z.output<typeof params>;
