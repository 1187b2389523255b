// A request's privacy fields are addressed to its own upstream. This decides what that means for other models.
import { asObject, type JsonObject } from "../../json/values.js";
import type { Target } from "../../upstream/target.js";
import type { CompactionRequest } from "../request.js";

type Sender = Pick<CompactionRequest, "fields" | "target">;

/** They say who is asking or ask not to store, and exclude no host. */
const NO_LIMITS = ["store", "user", "safety_identifier", "session_id"];

const originOf = ({ upstream }: Target) => new URL(upstream.baseUrl).origin;

/** Another host gets only what it is known to understand: it would refuse the rest, which may also hold ids and keys. */
export function routingFor({ fields: { routing = {} }, target: own }: Sender, target: Target): JsonObject {
  if (originOf(target) === originOf(own)) return routing;
  const understood = target.upstream.provider?.privacyFields ?? ["store"];
  return Object.fromEntries(Object.entries(routing).filter(([name]) => understood.includes(name)));
}

const isLimit = ([name, value]: [string, unknown]) =>
  !NO_LIMITS.includes(name) && !(name === "metadata" && Object.keys(asObject(value)).join() === "user_id");

/** Whether a call to `target` would carry every limit that the request sets. */
export function keepsLimits(request: Sender, target: Target): boolean {
  const carried = routingFor(request, target);
  return Object.entries(request.fields.routing ?? {}).every((field) => field[0] in carried || !isLimit(field));
}

/** Only the limits, for a route that does not know the other fields of a chat. */
export function limitsFor(request: Sender, target: Target): JsonObject {
  return Object.fromEntries(Object.entries(routingFor(request, target)).filter(isLimit));
}
