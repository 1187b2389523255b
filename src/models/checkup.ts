import type { Settings, Upstream } from "../config/settings.js";
import { asList, asObject, asText } from "../json/values.js";
import { count } from "../tokens/counter.js";
import { UpstreamClient } from "../upstream/client.js";
import { targetFor } from "../upstream/target.js";
import { UpstreamDiscovery } from "./discovery.js";
import { type ModelLimits, Models } from "./models.js";

export interface Checkup {
  id: string;
  baseUrl: string;
  provider: string;
  answers: boolean;
  verdict: string;
  models: { model: string; window: number; source: ModelLimits["source"] }[];
}

/** Asking for a window can make a local server load the model, so only the first few that it lists are asked about. */
const MOST_LISTED = 3;

/** Asks an upstream whether it is there, and for the windows of these models, or else of some that it lists. */
export async function examine(settings: Settings, upstream: Upstream, named: readonly string[]): Promise<Checkup> {
  const client = new UpstreamClient();
  const nobody = { account: "", headers: {}, bringsKey: false };
  const target = (model: string) => targetFor(settings.routes, { upstream, model }, nobody);
  try {
    let status: number | undefined;
    const listing = await client.probe(target(""), (heard) => {
      status = heard;
    })("models");
    const listed = asList(asObject(listing).data).map((entry) => asText(asObject(entry).id));
    const known = new Models(client, count, settings);
    const models: Checkup["models"] = [];
    for (const model of named.length > 0 ? named : listed.slice(0, MOST_LISTED)) {
      const { window, source } = await known.limits(target(model));
      models.push({ model, window, source });
    }
    const provider = (await new UpstreamDiscovery(client).provider(target(""))).id;
    return { id: upstream.id, baseUrl: upstream.baseUrl, provider, ...verdictOn(status, upstream), models };
  } finally {
    await client.close();
  }
}

function verdictOn(status: number | undefined, { apiKey }: Upstream): Pick<Checkup, "answers" | "verdict"> {
  if (status === undefined)
    return { answers: false, verdict: "does not answer. Check that it is running and that the URL is right" };
  if (status >= 500) return { answers: false, verdict: `answers with a ${status}` };
  if (status === 401 || status === 403)
    return apiKey
      ? { answers: false, verdict: "refuses the configured key" }
      : { answers: true, verdict: "answers, and wants the caller's key" };
  return { answers: true, verdict: status < 300 ? "answers" : `answers, but gives a ${status} for its list of models` };
}
