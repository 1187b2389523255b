// Where a program would have sent its calls without Pleat.
import { type Api, apis } from "../../providers/apis.js";
import { readVia, ticketIn } from "../clients/inside/ticket.js";
import { firstText, type Variables } from "../clients/launch.js";
import type { Inherited } from "../config/load.js";

export function inheritedFrom(env: Variables): Inherited {
  const entries = apis.flatMap((api) => {
    const value = pastOuterRun(env, api, firstText(env[api.variable])?.trim());
    return value ? [[api.id, { value, source: api.variable }]] : [];
  });
  return Object.fromEntries(entries);
}

/** A run inside another goes straight to that one's upstream, so that nothing is folded or stored twice. */
export function pastOuterRun(env: Variables, api: Api, url: string | undefined): string | undefined {
  const outer = ticketIn(env);
  if (!outer || !url || !`${url}/`.startsWith(`${outer.origin}/`)) return url;
  return (!outer.overridden && readVia(outer, url)?.address) || outer.upstreams[api.id];
}
