import { insideWord, normalised } from "./text.js";

/** Single quotes are left out, since they are also apostrophes. */
const QUOTES = '"“”„‟«»＂「」『』〝〞〟';
const QUOTE = new RegExp(`[${QUOTES}]`);
/** Words that are further apart than this do not count as one place. */
const STRETCH_CHARS = 240;
const MOST_HITS = 500;

export interface Range {
  from: number;
  to: number;
}

/** Words and quoted phrases, each of which a text must hold, in any case. Its methods take text in normal form. */
export class Query {
  /** Its words and phrases. */
  readonly parts: string[];
  readonly #patterns: RegExp[];
  readonly #whole: RegExp;

  constructor(typed: string) {
    const pieces = normalised(typed).text.split(QUOTE);
    const parts = pieces.flatMap((piece, at) => {
      const words = piece.split(/\s+/).filter(Boolean);
      const quoted = at % 2 === 1 && at < pieces.length - 1;
      return quoted && words.length > 0 ? [words.join(" ")] : words;
    });
    this.parts = [...new Set(parts)];
    this.#patterns = this.parts.map((part) => new RegExp(sourceOf(part), "giu"));
    this.#whole = new RegExp(parts.map(sourceOf).join(`[\\s${QUOTES}]+`) || "(?!)", "giu");
  }

  isIn(text: string): boolean {
    return this.#patterns.every((pattern) => text.search(pattern) >= 0);
  }

  /** Where the whole query stands, or else the tightest stretch with the most parts. Nothing if a part is missing. */
  bestIn(text: string): Range | undefined {
    if (!this.isIn(text)) return undefined;
    return placesOf(this.#whole, text).next().value ?? this.#tightestIn(text);
  }

  /** The places of the whole query, or else those of its parts. They are in order, and do not overlap. */
  hitsIn(text: string): Range[] {
    const whole = firstOf(placesOf(this.#whole, text), MOST_HITS);
    if (whole.length > 0) return whole;
    const each = Math.ceil(MOST_HITS / this.#patterns.length);
    const places = this.#patterns.flatMap((pattern) => firstOf(placesOf(pattern, text), each));
    // A common word may have used up its share before the best place.
    const best = this.#tightestIn(text);
    for (const pattern of this.#patterns) {
      if (!best) break;
      for (const { from, to } of placesOf(pattern, text.slice(best.from, best.to)))
        places.push({ from: best.from + from, to: best.from + to });
    }
    return merged(places);
  }

  /** Goes through the places of all parts in order, and keeps only the latest of each. */
  #tightestIn(text: string): Range | undefined {
    const cursors = this.#patterns.map((pattern) => {
      const places = placesOf(pattern, text);
      return { places, next: places.next().value, latest: undefined as Range | undefined };
    });
    let best: (Range & { parts: number }) | undefined;
    for (;;) {
      let first: (typeof cursors)[number] | undefined;
      for (const cursor of cursors)
        if (cursor.next && (!first?.next || cursor.next.from < first.next.from)) first = cursor;
      const place = first?.next;
      if (!first || !place) return best;
      first.latest = place;
      first.next = first.places.next().value;
      let [from, to, parts] = [place.from, place.to, 0];
      for (const { latest } of cursors) {
        if (!latest || place.from - latest.from > STRETCH_CHARS) continue;
        from = Math.min(from, latest.from);
        to = Math.max(to, latest.to);
        parts++;
      }
      // Of words that all stand alone, the longest says most.
      const better = best && (parts === 1 ? to - from > best.to - best.from : to - from < best.to - best.from);
      if (!best || parts > best.parts || (parts === best.parts && better)) best = { from, to, parts };
    }
  }
}

function sourceOf(part: string): string {
  return part
    .replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&")
    .replace(/['’]/g, "['’]")
    .replaceAll(" ", "\\s+");
}

/** Those that start a word. Only where there is none, those inside words. */
function* placesOf(pattern: RegExp, text: string): Generator<Range, undefined> {
  let found = false;
  for (const inside of [false, true]) {
    for (let at = 0; ; ) {
      pattern.lastIndex = at;
      const match = pattern.exec(text);
      if (!match) break;
      at = pattern.lastIndex;
      if (!inside && insideWord(text, match.index)) continue;
      found = true;
      yield { from: match.index, to: at };
    }
    if (found) return;
  }
}

function firstOf(places: Iterable<Range>, most: number): Range[] {
  const first: Range[] = [];
  for (const place of places) if (first.push(place) === most) break;
  return first;
}

function merged(ranges: Range[]): Range[] {
  const apart: Range[] = [];
  for (const range of ranges.sort((a, b) => a.from - b.from)) {
    const last = apart.at(-1);
    if (last && range.from < last.to) last.to = Math.max(last.to, range.to);
    else apart.push(range);
  }
  return apart;
}
