import type { Settings, Upstream } from "../../config/settings.js";
import { causeOf } from "../../errors.js";
import { UpstreamClient } from "../../upstream/client.js";
import { configuredModel, targetFor } from "../../upstream/target.js";
import { embedOnce, NoVectors, PROBE } from "./embeddings.js";

type Verdict = { answers: boolean; verdict: string };

/** Has the embedding model embed one word. A bare name is tried on the default upstream. */
export async function examineEmbeddings({ routes, embeddingModel }: Settings) {
  if (!embeddingModel) return undefined;
  const ref = configuredModel(routes, routes.default, embeddingModel);
  const target = targetFor(routes, ref, { account: "", headers: {}, bringsKey: false });
  const client = new UpstreamClient();
  const verdict = await embedOnce(client, { target, privacy: {} }, [PROBE], new AbortController().signal).then(
    ({ vectors: [vector] }): Verdict => ({ answers: true, verdict: `answers, with ${vector?.length} dimensions` }),
    (error: unknown) => verdictOn(error, ref.upstream, Object.values(routes.homes).includes(ref.upstream)),
  );
  await client.close();
  return { model: ref.model, baseUrl: ref.upstream.baseUrl, ...verdict };
}

/** Only a home gets a caller's key. */
function verdictOn(error: unknown, { apiKey }: Upstream, isHome: boolean): Verdict {
  const failing = (verdict: string) => ({ answers: false, verdict });
  if (!(error instanceof NoVectors))
    return failing(`does not answer (${causeOf(error)}). Check that it is running and that the URL is right`);
  if (error.status < 300) return failing("answers with something other than embeddings");
  if (error.status !== 401 && error.status !== 403)
    return failing(`answers with a ${error.status}. Check that it has this model, and serves embeddings`);
  if (apiKey) return failing("refuses the configured key");
  return isHome
    ? { answers: true, verdict: "answers, and wants the caller's key" }
    : failing("wants a key. Give its provider an apiKey");
}
