import type { ModelRef, Routes } from "../config/settings.js";
import { ApiError } from "../errors.js";
import { configuredModel, holdsSecret, type Target, targetFor } from "../upstream/target.js";
import type { ClientCall, Turn } from "./turn.js";

export function permittedTarget(
  routes: Routes,
  ref: ModelRef,
  { caller, place }: Pick<ClientCall, "caller" | "place">,
): Target {
  if (caller.trusted || !holdsSecret(ref.upstream)) return targetFor(routes, ref, caller, place);
  throw new ApiError(
    401,
    "invalid_api_key",
    "This model runs on the operator's provider key, so it needs a Pleat key. Ask the operator for one.",
  );
}

/** The models for a turn's summary, in order, and for its memory flush. */
export function helpersOf({ services, call, target }: Turn): { summarisers: Target[]; flusher: Target } {
  const { routes, compaction } = services.settings;
  const permitted = (name: ModelRef | string | undefined): Target[] => {
    const ref = name === undefined ? undefined : configuredModel(routes, target.upstream, name);
    if (!ref || (!call.caller.trusted && holdsSecret(ref.upstream))) return [];
    if (ref.upstream === target.upstream && ref.model === target.model) return [target];
    const sameUpstream = ref.upstream === target.upstream;
    const prefix = target.prefix.replace(/(?<=deployments\/)[^/]+/, () => encodeURIComponent(ref.model));
    return [
      targetFor(routes, ref, call.caller, sameUpstream ? { prefix, query: target.query } : { prefix: "", query: "" }),
    ];
  };
  const exact = permitted(compaction.model);
  const chain = compaction.model === undefined ? routes.fallbacks.flatMap(permitted) : [];
  return {
    summarisers: exact.length > 0 ? exact : [...new Set([target, ...chain])],
    flusher: permitted(compaction.memoryFlush?.model)[0] ?? target,
  };
}
