import { KnownValues } from "./known-values.js";
import type { Content } from "./message.js";
import { namedCredentials, type Span } from "./named-credentials.js";
import { type Origin, withSpans } from "./origins.js";
import { shapedCredentials } from "./shaped-credentials.js";
import { detached } from "./text.js";

const MASK = "[redacted]";

/** Each takes memory. Past this many in one text, the rest of it is masked whole. */
const MOST_PER_TEXT = 20_000;
/** A private key of 8,192 bits is shorter. */
const LONGEST_CREDENTIAL = 8000;
/** What the person or their app wrote for this upstream on purpose. */
const GIVEN: readonly Origin[] = ["person", "quotation", "instruction"];
/** A password such as `postgres` is masked beside its name, but elsewhere it is a word like any other. */
const ORDINARY = /^(?:[A-Z]?[a-z]{1,12}|\d{1,7})$/;

function spansIn(text: string, ...finders: Iterable<Span>[]): Span[] {
  return finders.flatMap((finder) => {
    const spans: Span[] = [];
    for (const span of finder) {
      if (spans.push(spans.length < MOST_PER_TEXT ? span : { ...span, to: text.length }) > MOST_PER_TEXT) break;
    }
    return spans;
  });
}

/** The credentials that a message shows by some sign. Those of a private key are its lines. */
export function credentialsIn({ text, calls }: Content): string[] {
  return [text, ...calls.map((call) => call.arguments)].flatMap((part) =>
    spansIn(part, namedCredentials(part), shapedCredentials(part))
      .slice(0, MOST_PER_TEXT)
      .map(({ from, to }) => part.slice(from, to))
      .flatMap((value) => (/\n|\\n/.test(value) ? (value.match(/(?<!\\)[A-Za-z\d+/=]{32,}/g) ?? []) : [value]))
      .map(detached),
  );
}

/** A value as it is written in JSON and in a URL, and as it reads once taken out of them. */
function spellingsOf(value: string): string[] {
  const plain = value
    .replace(/\\(["\\/])/g, "$1")
    .replace(/%([2-7][\dA-F])/gi, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));
  return [value, plain, JSON.stringify(plain).slice(1, -1), encodeURIComponent(plain.toWellFormed())];
}

/** The credentials of one history. Once a sign has given one away, it is masked where it stands without any too. */
export class Credentials {
  readonly #known = new KnownValues();

  get bytes(): number {
    return this.#known.bytes;
  }

  learn(values: readonly string[]): void {
    for (const value of values)
      if (!ORDINARY.test(value)) for (const spelling of spellingsOf(value)) this.#known.add(spelling);
  }

  /** The text, or only a stretch of it, in which a credential is masked even where the stretch cuts it. */
  mask(whole: string, start = 0, end = whole.length): string {
    const base = Math.max(0, start - LONGEST_CREDENTIAL);
    const text = whole.slice(base, end + LONGEST_CREDENTIAL);
    const spans = spansIn(text, namedCredentials(text), shapedCredentials(text), this.#known.in(text));
    let [masked, done] = ["", start - base];
    for (const { from, to } of spans.sort((a, b) => a.from - b.from)) {
      if (to <= start - base || from >= end - base) continue;
      if (from >= done || masked === "") masked += text.slice(done, Math.max(done, from)) + MASK;
      done = Math.max(done, to);
    }
    return masked + text.slice(done, end - base);
  }

  /** The message with no credential in it. One that has none is given back as it is. */
  masked<T extends Content>(message: T): T {
    const { text, spans } = withSpans(message, (own) => this.mask(own));
    const calls = message.calls.map((call) => ({ ...call, arguments: this.mask(call.arguments) }));
    const reasoning = message.reasoning && this.mask(message.reasoning);
    const sameCalls = calls.every((call, at) => call.arguments === message.calls[at]?.arguments);
    const same = sameCalls && text === message.text && reasoning === message.reasoning;
    return same ? message : { ...message, text, spans, calls, reasoning };
  }

  /** The same, but the person's own words and the instructions stay whole. It is for the turn's own upstream alone. */
  quotable<T extends Content>(message: T): T {
    const masked = this.masked(message);
    if (masked.text === message.text) return masked;
    const { text, spans } = withSpans(message, (own, { origin }) => (GIVEN.includes(origin) ? own : this.mask(own)));
    return { ...masked, text, spans };
  }
}
