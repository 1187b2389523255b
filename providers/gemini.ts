import { z } from "zod";
import { ask, count } from "./answers.js";
import { withPath } from "./base-url.js";
import { patches } from "./media.js";
import type { Provider } from "./provider.js";

const modelInfo = z.object({ inputTokenLimit: count });

export const gemini: Provider = {
  id: "gemini",
  aliases: ["google"],
  catalogueId: "google",
  baseUrl: "https://generativelanguage.googleapis.com/v1beta/openai",
  keyVariable: "GEMINI_API_KEY",
  keyShape: /^AIza/,
  privacyFields: [],
  hosts: /^generativelanguage\.googleapis\.com$/,
  native: {
    apis: ["google-generative-ai"],
    compatibleUrl: (url) =>
      withPath(url, (path) => `${path.replace(/(?:\/v1(?:beta)?(?:\/openai)?)?$/, "")}/v1beta/openai`),
  },
  async window(probe, model, key) {
    // Only the native route states the limit. It would take a bearer value for an OAuth token.
    const headers = key ? { "x-goog-api-key": key, authorization: "" } : undefined;
    const path = `../models/${encodeURIComponent(model.replace(/^models\//, ""))}`;
    return (await ask(probe, modelInfo, path, { headers }))?.inputTokenLimit;
  },
  modelWindows: [
    [/^gemini-2-5-flash-image/, 32_768],
    [/^gemini-3-pro-image/, 65_536],
    [/^gemini-3-1-flash-image/, 131_072],
    [/^gemini-(?:2-[05]|3(?:-\d)?)-(?:pro|flash)\b(?!.*(?:image|tts|live|audio))/, 1_048_576],
    [/^gemini-(?:4-(?:argon|carbon)|(?:pro|flash|flash-lite)-latest)\b/, 1_048_576],
  ],
  mediaCosts: [
    { models: /gemini-[12]\./i, image: (picture) => 258 * patches(picture, 768, 16), page: 258 },
    { models: /gemini/i, image: () => 1120, page: 560 },
  ],
  overflow: { wordings: [/cannot truncate to (?<limit>\d+), required (?<input>\d+)/] },
};
