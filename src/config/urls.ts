import { providerAt } from "../../providers/index.js";
import type { ConfigError } from "./error.js";

/** Checks a base URL and trims its end. A problem never quotes the URL, which may hold a password. */
export function baseUrlOf(text: string, fail: (problem: string) => ConfigError): string {
  if (!/^https?:\/\//i.test(text)) throw fail("must start with http:// or https://, as in http://localhost:8000/v1");
  if (!URL.canParse(text)) throw fail("must be a valid URL, such as http://localhost:8000/v1");
  const url = new URL(text);
  if (url.username || url.password) {
    throw fail("must not hold a user name or password. Use apiKey or headers in a block of models.providers");
  }
  if (url.search || url.hash) throw fail("must not have a query string or fragment. Clients send their own query");
  // People paste the endpoint from a curl example.
  return url.origin + url.pathname.replace(/(\/chat\/completions|\/responses)?\/*$/, "");
}

/** Gives a bare origin the path that its server most likely has. */
export function withUsualPath(baseUrl: string): string {
  const { pathname, origin } = new URL(baseUrl);
  if (pathname !== "/") return baseUrl;
  const provider = providerAt(baseUrl);
  // The origin is kept, since a provider's other hosts are other regions or accounts.
  if (provider?.baseUrl) return origin + new URL(provider.baseUrl).pathname.replace(/\/$/, "");
  return provider?.native?.compatibleUrl(baseUrl) ?? `${baseUrl}/v1`;
}

export function sameUrl(a: string, b: string): boolean {
  const plain = (url: string) => withUsualPath(url).replace(/(?<=^https?:\/\/)localhost(?=[:/])/, "127.0.0.1");
  return plain(a) === plain(b);
}

export function isLoopback(host: string): boolean {
  return /^(?:localhost|.+\.localhost|(?:::ffff:)?127(?:\.\d{1,3}){3}|\[?::1\]?)$/i.test(host);
}

/** Whether a call to this origin stays on this machine. As a destination, the unspecified address does too. */
export function isThisMachine(origin: string): boolean {
  const host = new URL(origin).hostname.replace(/\.$/, "");
  return isLoopback(host) || /^(?:0\.0\.0\.0|\[::\]|\[::ffff:7f[\da-f]{2}:[\da-f]+\])$/.test(host);
}
