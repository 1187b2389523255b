import { z } from "zod";
import { ask, count } from "./answers.js";
import { withPath } from "./base-url.js";
import { patches } from "./media.js";
import type { Provider } from "./provider.js";

const modelInfo = z.object({ max_input_tokens: count });

export const anthropic: Provider = {
  id: "anthropic",
  baseUrl: "https://api.anthropic.com/v1",
  keyVariable: "ANTHROPIC_API_KEY",
  keyShape: /^sk-ant-/,
  hosts: /^api\.anthropic\.com$/,
  native: {
    apis: ["anthropic-messages"],
    compatibleUrl: (url) => withPath(url, (path) => `${path.replace(/\/v1$/, "")}/v1`),
  },
  async window(probe, model, key) {
    // This is a native route, so it takes the native headers.
    const headers = { "anthropic-version": "2023-06-01", ...(key && { "x-api-key": key }) };
    return (await ask(probe, modelInfo, `models/${encodeURIComponent(model)}`, { headers }))?.max_input_tokens;
  },
  modelWindows: [[/^claude-(?:fable|opus|sonnet|haiku)-5\b/, 1_000_000]],
  cachesByMarks: /claude/i,
  boundReasoningFormats: ["anthropic-claude-v1"],
  staleReasoning: /bound to a different conversation|invalid .?signature.? in .?thinking|for citation index/i,
  mediaCosts: [
    // Until 4.7, images were scaled down further.
    {
      models: /claude-3|claude.*[-_]4(?:[-.][0-6])?(?:$|[-@:](?:\d{8}|\D))/i,
      image: (picture) => patches(picture, 28, 1568),
      page: 3000,
    },
    { models: /claude/i, image: (picture) => patches(picture, 28, 4784), page: 3000 },
  ],
};
