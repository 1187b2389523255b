// What a refusal says about when to call again, and with how much.
import type { ModelTokens } from "../../history/tokens.js";
import { readErrorBody } from "../../upstream/failure/body.js";
import { type HeaderMap, single } from "../../upstream/headers.js";

type Refusal = { status: number; headers: HeaderMap; text: string };

const LONGEST_DELAY_MS = 3_600_000;
const UNIT_MS: Record<string, number> = {
  ms: 1,
  mi: 60_000,
  m: 60_000,
  s: 1000,
  se: 1000,
  h: 3_600_000,
  ho: 3_600_000,
};
const SPAN = /(\d[\d.]{0,20}) ?(ms|milliseconds?|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?)?)(?![a-z])/g;
const ADVICE = new RegExp(`(?:try again|retry) (?:in|after) (?:${SPAN.source} ?){1,3}`);
/** Google's `RetryInfo`. */
const RETRY_INFO = /"retryDelay\\?" ?: ?\\?"([\d.]{1,20})s/;
const QUOTA_HEADER = /ratelimit-(?:limit-tokens|(?:input-)?tokens-limit)/;
const QUOTA = /(\d+) (?:\w+ )?(?:tokens? ?(?:per|\/)|tpm\b)|\blimit(?:ed)?(?: of| is| to|:)? (\d+)/;
/** A smaller figure counts requests. */
const SMALLEST_QUOTA = 500;
const BLIND_SHARE = 0.6;

const proseOf = (text: string) => readErrorBody(text).messages.join(". ");

/** How many milliseconds the upstream asks for, in a header or else in words. */
export function retryDelay({ headers, text }: Refusal): number | undefined {
  const header = (name: string) => single(headers[name])?.trim() || undefined;
  const after = header("retry-after");
  // A date is by the upstream's clock.
  const now = Date.parse(header("date") ?? "") || Date.now();
  const spans = [...(ADVICE.exec(proseOf(text))?.[0] ?? "").matchAll(SPAN)].map(
    ([, figure, unit = ""]) => Number(figure) * (unit.startsWith("milli") ? 1 : (UNIT_MS[unit.slice(0, 2)] ?? 0)),
  );
  const delay = [
    Number(header("retry-after-ms")),
    Number(after) * 1000,
    Date.parse(after ?? "") - now,
    Number(RETRY_INFO.exec(text)?.[1]) * 1000,
    spans.length > 0 ? spans.reduce((sum, span) => sum + span) : Number.NaN,
  ].find(Number.isFinite);
  return delay === undefined ? undefined : Math.min(Math.max(delay, 0), LONGEST_DELAY_MS);
}

/** The share of a call of `size` that a limit on tokens would let through, where no waiting lets all of it through. */
export function shareAllowed({ status, headers, text }: Refusal, size: ModelTokens): number | undefined {
  const prose = proseOf(text);
  const [, rate, limit] = (/token|tpm\b/.test(prose) && QUOTA.exec(prose)) || [];
  const stated = Object.keys(headers).flatMap((name) => (QUOTA_HEADER.test(name) ? Number(single(headers[name])) : []));
  const quota = Number(rate ?? limit ?? Math.min(...stated));
  const requested = Number(/\brequested:? ~?(\d+)/.exec(prose)?.[1] ?? size);
  if (quota >= SMALLEST_QUOTA && requested > quota) return (0.9 * quota) / Math.max(requested, size);
  return status === 413 || /too (?:large|big)/.test(prose) ? BLIND_SHARE : undefined;
}
