import { withPath } from "./base-url.js";
import type { Provider } from "./provider.js";

/** Each resource has its own host, and `model` names a deployment, which the catalogue may not know. */
export const azure: Provider = {
  id: "azure",
  aliases: ["azure-openai", "azure-openai-responses"],
  keyVariable: "AZURE_OPENAI_API_KEY",
  keyHeader: "api-key",
  hosts: /\.(?:openai|cognitiveservices|services\.ai)\.azure\.(?:com|us|cn)$/,
  native: {
    apis: ["azure-openai-responses"],
    compatibleUrl: (url) =>
      withPath(url, (path) =>
        path.includes("/openai/deployments/") ? path : `${path.replace(/(?:\/openai)?(?:\/v1)?$/, "")}/openai/v1`,
      ),
  },
  paths: {
    root: "openai",
    split(root, rest) {
      const [middle = ""] = /^(?:v1\/)?(?:deployments\/[^/]+\/)?/.exec(rest) ?? [];
      const prefix = root === "openai" || middle.startsWith("deployments/") ? `/openai/${middle}` : middle;
      return prefix ? { prefix, path: rest.slice(middle.length) } : undefined;
    },
    withModel: (prefix, model) => prefix.replace(/(?<=deployments\/)[^/]+/, () => encodeURIComponent(model)),
  },
  outputCapField: "max_completion_tokens",
};
