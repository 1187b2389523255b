import { limitsFor } from "../compaction/summary/routing.js";
import type { Settings } from "../config/settings.js";
import type { EmbeddingModel } from "../recall/meaning/embeddings.js";
import type { Turn } from "../request/turn.js";
import { ownTarget } from "../upstream/target.js";

/** The embedding model that may have this turn's text. */
export function embeddingModelOf({ routes, embeddingModel }: Settings, turn: Turn): EmbeddingModel | undefined {
  const target = ownTarget(routes, turn.call.caller, turn.target, embeddingModel);
  return target && { target, privacy: limitsFor({ fields: turn.request.fields, target: turn.target }, target) };
}
