export type HeaderMap = Record<string, string | string[] | undefined>;

/** RFC 9110 section 7.6.1: these describe one connection, not the message. */
const HOP_BY_HOP = new Set([
  "connection",
  "keep-alive",
  "proxy-connection",
  "proxy-authenticate",
  "proxy-authorization",
  "te",
  "trailer",
  "transfer-encoding",
  "upgrade",
]);
/** Set anew for the upstream's connection. `expect` was answered on arrival. */
const RECOMPUTED = new Set(["host", "content-length", "expect"]);
/** Whatever names or vouches for the caller, gateways' own schemes included. */
const CREDENTIAL = /auth|(?<!idempotency-)key|token|secret|cookie|^openai-(?:organization|project)$/;

export function single(value: HeaderMap[string]): string | undefined {
  return Array.isArray(value) ? value[0] : value;
}

function passing(headers: HeaderMap, drop: (name: string) => boolean): HeaderMap {
  const named = String(headers.connection ?? "").toLowerCase();
  const own = named === "" || named === "keep-alive" ? [] : named.split(/\s*,\s*/);
  const kept: HeaderMap = {};
  for (const name of Object.keys(headers)) {
    if (!HOP_BY_HOP.has(name) && !own.includes(name) && !name.startsWith("x-pleat-") && !drop(name))
      kept[name] = headers[name];
  }
  return kept;
}

export function requestHeaders(headers: HeaderMap, withCredentials: boolean): HeaderMap {
  return passing(headers, (name) => RECOMPUTED.has(name) || (!withCredentials && CREDENTIAL.test(name)));
}

/** Who may call from a browser is Pleat's decision, and `alt-svc` would send clients to a port that is not Pleat's. */
export function responseHeaders(headers: HeaderMap): HeaderMap {
  return passing(headers, (name) => name.startsWith("access-control-") || name === "alt-svc");
}

/** For a call of Pleat's own: the caller's headers, less those that describe its own request. */
export function ownCallHeaders(headers: HeaderMap): HeaderMap {
  return passing(headers, (name) =>
    /^(?:content-|accept|idempotency-key|x-stainless-|x-request-id|x-client-request-id)/.test(name),
  );
}
