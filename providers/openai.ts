import { type Picture, patches, tiles } from "./media.js";
import type { Provider } from "./provider.js";

/** `usual` is the most patches where the request leaves the detail to the model. */
const patched = (usual: number) => (picture: Picture) => {
  const most = picture.detail === "low" ? 256 : picture.detail === "high" ? 2500 : usual;
  return 1.2 * patches(picture, 32, picture.detail === "original" ? Math.max(most, 10_000) : most);
};

/** Its model list has no limits, so windows come from the catalogue. */
export const openai: Provider = {
  id: "openai",
  baseUrl: "https://api.openai.com/v1",
  keyVariable: "OPENAI_API_KEY",
  keyShape: /^sk-(?:proj|svcacct|admin)-/,
  hosts: /(?:^|\.)api\.openai\.com$/,
  // Reasoning models refuse `max_tokens`.
  outputCapField: "max_completion_tokens",
  // Its default, but for accounts with zero data retention.
  cacheMinutes: 24 * 60,
  mediaCosts: [
    {
      models: /gpt-(?:4\.1|5(?:\.4)?)-(?:mini|nano)|\bo4-mini/i,
      image: (picture) => 1.72 * patches(picture, 32, 1536),
      page: 2500,
    },
    { models: /gpt-5\.[234]\b/i, image: patched(2500), page: 2500 },
    { models: /gpt-5\.5\b/i, image: patched(10_000), page: 2500 },
    { models: /gpt-(?:5\.[6-9]|[6-9])/i, image: patched(30_000), page: 2500 },
    {
      models: /gpt-[45]|\bo[13]\b/i,
      image: (picture) => 85 + (picture.detail === "low" ? 0 : 170 * tiles(picture)),
      page: 1500,
    },
  ],
  modelWindows: [
    [/^(?:gpt-(?:5-(?:\d-)?)?chat|chat-latest)\b/, 128_000],
    [/^gpt-4-1\b/, 1_047_576],
    [/^gpt-(?:5-[45](?:-pro|-fast|-\d{4}.*)?|(?:5-6|6(?:-\d)?)-(?:astra|sol|terra|luna)\b.*)$/, 922_000],
  ],
  // The published window includes 128,000 tokens that only output may use.
  inputLimits: { models: /(?:^|[/.])(?:gpt|codex)-/, byWindow: { 400000: 272_000, 1050000: 922_000 } },
};
