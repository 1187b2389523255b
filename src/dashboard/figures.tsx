import type { Child } from "hono/jsx";

const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const AND = new Intl.ListFormat("en-GB");

export const short = (count: number) => SHORT.format(count).replace("-", "−");
export const exact = (count: number) => Math.round(count).toLocaleString("en");
export const percent = (share: number | undefined) =>
  share === undefined ? "–" : `${Math.round(share * 100)}%`.replace("-", "−");
export const counted = (count: number, thing: string) =>
  `${exact(count)} ${thing}${Math.round(count) === 1 ? "" : "s"}`;
export const listed = (things: readonly string[]) => AND.format(things);

/** A query that has quotation marks of its own gets no more. */
export const quoted = (query: string) => (/["“]/.test(query) ? query : `“${query}”`);

/** The messages at the places from `from` to before `to`, as people number them. */
export const numbers = (from: number, to: number) => (to - from > 1 ? `#${from + 1} to #${to}` : `#${to}`);

export function money(dollars: number): string {
  const amount = Math.abs(dollars).toFixed(dollars !== 0 && Math.abs(dollars) < 0.1 ? 3 : 2);
  return `${dollars < 0 && Number(amount) > 0 ? "−" : ""}$${amount}`;
}

export function Moment({ at, seconds }: { at: number; seconds?: boolean }) {
  const iso = new Date(at).toISOString();
  return <time datetime={iso}>{iso.slice(0, seconds ? 19 : 16).replace("T", " ")} UTC</time>;
}

/** Short facts on one line. */
export function Facts({ of }: { of: readonly Child[] }) {
  return (
    <div class="soft">
      {of.filter(Boolean).map((fact, at) => (
        <>
          {at > 0 && " · "}
          {fact}
        </>
      ))}
    </div>
  );
}

export function Fill({ sent, window }: { sent: number; window: number }) {
  return (
    <>
      <svg class="fill" width="64" height="8" aria-hidden="true">
        <rect width={`${Math.min(100, (sent / window) * 100)}%`} height="8" />
      </svg>
      {percent(sent / window)}
    </>
  );
}

export function Tile({ name, value, children }: { name: string; value: string; children?: Child }) {
  return (
    <div class="card">
      <dt class="soft">{name}</dt>
      <dd>
        <strong>{value}</strong>
        <span class="soft">{children}</span>
      </dd>
    </div>
  );
}
