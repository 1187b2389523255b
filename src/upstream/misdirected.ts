import type { Api } from "../../providers/apis.js";
import { providers } from "../../providers/index.js";
import type { Upstream } from "../config/settings.js";
import { ApiError } from "../errors.js";
import { type HeaderMap, single } from "./headers.js";

/**
 * Stops a key whose shape shows it to be one provider's on its way to another. A gateway or a local server that the
 * user has chosen may take any key, so only a hosted provider with keys of its own, or an `assumed` one, counts.
 */
export function refuseMisdirected(headers: HeaderMap, { provider, baseUrl }: Upstream, api: Api, assumed: boolean) {
  if (!assumed && !provider?.keyShape) return;
  const keys = [headers.authorization, headers["x-api-key"]].map((value) => single(value)?.replace(/^Bearer +/i, ""));
  const owner = providers.find((other) => other !== provider && keys.some((key) => key && other.keyShape?.test(key)));
  const host = owner && new URL(baseUrl).hostname;
  if (!host || !(assumed || provider?.hosts?.test(host))) return;
  throw new ApiError(
    401,
    "misdirected_key",
    `This key looks like one for ${owner.id}, but this route leads to ${host}, so Pleat did not send it. Choose the upstream with --upstream, or with pleat.upstreams.${api.id}.`,
  );
}
